/* From a run's request to what the keeper is told to launch. */
#include "node/drivers/process_driver.h"

#include "base/helper_program.h"
#include "model/capabilities.h"
#include "node/drivers/network_files.h"

#include <libgen.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/utsname.h>

enum {
    LAUNCH_MAX_BYTES = 2 << 20
};

static const char *const default_root[] = {
    "/bin", "/etc", "/lib", "/lib32", "/lib64", "/run/resolvconf", "/run/systemd/resolve", "/sbin", "/usr",
};

static void clear_process_config(struct process_config *config)
{
    type_clear(&type_exec_config, config);
}

void environment_to_list(const struct strmap *env, struct strlist *list)
{
    if (!env)
        return;
    vec_each (variable, env)
        vec_push(list, text_format("%s=%s", variable->key, text_or_empty(variable->value)));
}

static struct keeper_bind *add_bind(struct keeper_launch *launch, const char *source, const char *target,
                                    bool read_only)
{
    struct keeper_bind *bind = vec_add(&launch->binds);
    *bind =
        (struct keeper_bind){.source = text_dup(source), .target = text_dup(target), .read_only = read_only};
    return bind;
}

static void hide_if_within(struct keeper_launch *launch, const char *folder, const char *source,
                           const char *target)
{
    const char *below = text_after(folder, source);
    if (below && (*below == '/' || !*below || text_ends_with(source, "/"))) {
        AUTO(free_text) char *hidden = text_format("%s/%s", target, below);
        add_bind(launch, NULL, hidden, true);
    }
}

/* Other allocations, and the agent's own files, must not come along with it. */
static void add_host_folder(const struct run_request *request, struct keeper_launch *launch,
                            const char *source, const char *target)
{
    AUTO(free_text) char *own = text_dup(request->alloc_dir);
    add_bind(launch, source, target, true)->optional = true;
    hide_if_within(launch, dirname(own), source, target);
    hide_if_within(launch, driver_host.data_dir, source, target);
}

static int plan_root(const struct run_request *request, struct keeper_launch *launch, struct error *err)
{
    vec_each (folder, &driver_host.chroot_env)
        add_host_folder(request, launch, folder->key, text_or(folder->value, folder->key));
    for (size_t i = 0; driver_host.chroot_env.len == 0 && i < ARRAY_LEN(default_root); i++)
        add_host_folder(request, launch, default_root[i], default_root[i]);
    AUTO(free_text) char *shared = text_format("%s/alloc", request->alloc_dir);
    add_bind(launch, shared, "/alloc", false);

    AUTO(free_text) char *hosts = NULL;
    AUTO(free_text) char *resolver = NULL;
    /* The task keeps the machine's name, and programs look their own name up. */
    struct utsname machine = {0};
    uname(&machine);
    AUTO(free_text)
    char *own = text_format("%s:%s", machine.nodename, text_or_empty(request->network.address));
    if (network_write_hosts(request, &(struct strlist){&own, 1}, &hosts, err) < 0 ||
        network_write_resolver(request, &resolver, err) < 0)
        return -1;
    if (hosts)
        add_bind(launch, hosts, "/etc/hosts", true);
    if (resolver)
        add_bind(launch, resolver, "/etc/resolv.conf", true);

    for (const struct run_mount *mount = request->mounts;
         mount && mount < request->mounts + request->mount_count; mount++)
        add_bind(launch, mount->host_path, mount->task_path, mount->read_only)->propagation =
            text_equal(mount->propagation, "bidirectional")  ? BIND_BIDIRECTIONAL
            : text_equal(mount->propagation, "host-to-task") ? BIND_HOST_TO_TASK
                                                             : BIND_PRIVATE;
    return 0;
}

static int plan_isolation(const struct run_request *request, const struct process_config *config,
                          struct keeper_launch *launch, struct error *err)
{
    const struct exec_plugin *plugin = &driver_host.plugins.exec;
    struct keeper_place *place = &launch->place;
    if (namespace_mode_check("pid_mode", config->pid_mode, err) < 0 ||
        namespace_mode_check("ipc_mode", config->ipc_mode, err) < 0 ||
        capabilities_resolve(capabilities_default(), &plugin->allow_caps, &config->cap_add, &config->cap_drop,
                             &place->capabilities, err) < 0 ||
        capabilities_parse(&config->cap_add, &place->ambient, err) < 0)
        return -1;
    /* With the whole default set, which has setuid and dac_override, any user would be as good as root. */
    place->ambient = (place->ambient | UINT64_C(1) << CAP_NET_BIND_SERVICE) & place->capabilities;
    place->isolated = true;
    place->private_pid = text_equal(text_or(config->pid_mode, plugin->default_pid_mode), "private");
    place->private_ipc = text_equal(text_or(config->ipc_mode, plugin->default_ipc_mode), "private");
    launch->no_pivot_root = plugin->no_pivot_root;
    launch->limits = (struct keeper_limits){
        .cgroup_parent = text_dup(driver_host.cgroup_parent),
        .cpu_shares = request->resources.cpu_mhz,
        .memory_bytes = megabytes(request->resources.memory_mb),
        .memory_max_bytes = megabytes(request->resources.memory_max_mb),
        .pids = plugin->pids_limit,
        .cores = text_dup(request->resources.cores),
    };
    return plan_root(request, launch, err);
}

/* The kernel takes no more by default, and much more would not fit a message to the keeper. */
static int check_size(const struct keeper_launch *launch, struct error *err)
{
    size_t total = 0;
    vec_each (argument, &launch->argv)
        total += strlen(text_or_empty(*argument));
    vec_each (variable, &launch->env)
        total += strlen(*variable);
    if (total > LAUNCH_MAX_BYTES)
        return error_of_kind(err, ERROR_INVALID,
                             "the task's arguments and environment are larger than the limit of %d bytes",
                             LAUNCH_MAX_BYTES);
    return 0;
}

static int decode_config(const struct run_request *request, struct process_config *config, struct error *err)
{
    if (text_equal(request->driver, "exec"))
        return driver_config_decode(&type_exec_config, request->config, config, err);
    if (request->mount_count > 0)
        return error_of_kind(err, ERROR_INVALID, "the %s driver cannot mount volumes", request->driver);
    if (text_equal(request->driver, "raw_exec") && !driver_host.plugins.raw_exec.enabled)
        return error_of_kind(err, ERROR_INVALID, "raw_exec is disabled on this node");
    if (text_equal(request->driver, "raw_exec"))
        return driver_config_decode(&type_raw_exec_config, request->config, config, err);
    if (!text_equal(request->driver, "muster-proxy"))
        return error_of_kind(err, ERROR_INVALID, "muster has no driver \"%s\"", request->driver);
    if (driver_config_decode(&type_proxy_config, request->config, config, err) < 0)
        return -1;
    config->command = helper_program_path("muster-proxy", err);
    return config->command ? 0 : -1;
}

/* The proxy runs on the host even where raw_exec is off, so no job may give it a variable such as LD_PRELOAD,
 * or point it at another allocation's certificate. */
static void plan_proxy(const struct run_request *request, struct keeper_launch *launch)
{
    strlist_add(&launch->argv, request->alloc_dir);
    strlist_add(&launch->argv, request->id.task);
    static const char *const kept[] = {"ASAN_OPTIONS", "UBSAN_OPTIONS"};
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        if (getenv(kept[i]))
            vec_push(&launch->env, text_format("%s=%s", kept[i], getenv(kept[i])));
}

int process_launch_plan(const struct run_request *request, struct keeper_launch *launch, struct error *err)
{
    AUTO(clear_process_config) struct process_config config = {0};
    if (decode_config(request, &config, err) < 0)
        return -1;
    if (!text_is_empty(config.work_dir) && *config.work_dir != '/')
        return error_of_kind(err, ERROR_INVALID, "work_dir \"%s\" must be an absolute path", config.work_dir);

    strlist_add(&launch->argv, config.command);
    if (text_equal(request->driver, "muster-proxy")) {
        plan_proxy(request, launch);
    } else {
        strlist_add_all(&launch->argv, &config.args);
        environment_to_list(request->env, &launch->env);
    }
    if (check_size(launch, err) < 0)
        return -1;
    launch->user = text_dup(request->user);
    launch->place.root = text_dup(request->task_dir);
    launch->place.work_dir = text_dup(config.work_dir);
    launch->place.network_namespace = text_dup(request->network.namespace_path);
    return text_equal(request->driver, "exec") ? plan_isolation(request, &config, launch, err) : 0;
}
