#include "node/drivers/docker/container_spec.h"

#include "base/file.h"
#include "base/hash.h"
#include "model/capabilities.h"
#include "node/drivers/docker/container.h"
#include "node/drivers/docker/image_name.h"
#include "node/drivers/process_driver.h"

#include <ctype.h>
#include <fnmatch.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOMAD_LABEL "com.hashicorp.nomad."

enum {
    CFS_PERIOD_MAX = 1000000,
};

static const char *const protocols[] = {"tcp", "udp"};

void spec_add_text(struct json_writer *json, const char *key, const char *text)
{
    if (!text_is_empty(text))
        json_string(json_key(json, key), text);
}

void spec_add_list(struct json_writer *json, const char *key, const struct strlist *list)
{
    if (list->len > 0)
        json_write(json_key(json, key), &type_strlist, list);
}

void spec_add_map(struct json_writer *json, const char *key, const struct strmap *map)
{
    if (map->len > 0)
        json_write(json_key(json, key), &type_strmap, map);
}

char *container_name(const struct run_id *id)
{
    char *name = text_format("%s-%s", id->task, id->alloc_id);
    bool changed = false;
    for (char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("_.-", *at))) {
            *at = at == name ? 'x' : '_';
            changed = true;
        }
    }
    /* Two tasks' names may differ only in what was replaced. */
    if (changed)
        text_replace(&name, text_format("%s-%08x", name, (unsigned)hash_add_text(0, id->task)));
    return name;
}

/* The task's own port of that label comes before the group's. */
static const struct run_port *find_port(const struct run_request *request, const char *label)
{
    for (size_t i = request->port_count; i > 0; i--)
        if (text_equal(request->ports[i - 1].label, label))
            return &request->ports[i - 1];
    return NULL;
}

static int64_t inner_port(const struct docker_config *config, const struct run_port *port)
{
    const int64_t *mapped = map_find(&config->port_map, port->label);
    return mapped ? *mapped : port->to > 0 ? port->to : port->value;
}

/* Those that `ports` lists or, without it, the task's own and those that port_map names. */
static bool is_published(const struct docker_config *config, const struct run_request *request,
                         const struct run_port *port)
{
    if (find_port(request, port->label) != port)
        return false;
    return config->ports.len > 0 ? strlist_has(&config->ports, port->label)
                                 : port->of_task || map_find(&config->port_map, port->label);
}

void container_port_map(const struct run_request *request, const struct docker_config *config,
                        struct driver_network *network)
{
    vec_each (mapped, &config->port_map)
        *map_put(&network->port_map, mapped->key) = mapped->value;
    for (size_t i = 0; i < request->port_count; i++)
        if (is_published(config, request, &request->ports[i]))
            *map_put(&network->port_map, request->ports[i].label) = inner_port(config, &request->ports[i]);
}

static bool joins_group_network(const struct spec_builder *spec)
{
    return text_is_empty(spec->config->network_mode) &&
           !text_is_empty(spec->request->network.pause_container);
}

static void add_bindings(const struct spec_builder *spec, int64_t inner)
{
    const struct run_request *request = spec->request;
    json_begin_array(spec->json);
    for (const struct run_port *port = request->ports; port < request->ports + request->port_count; port++) {
        if (!is_published(spec->config, request, port) || inner_port(spec->config, port) != inner)
            continue;
        AUTO(free_text) char *number = text_format("%lld", (long long)port->value);
        json_begin_object(spec->json);
        spec_add_text(spec->json, "HostIp", port->host_ip);
        spec_add_text(spec->json, "HostPort", number);
        json_end_object(spec->json);
    }
    json_end_array(spec->json);
}

/* The group's namespace has its ports mapped already. */
static void add_ports(const struct spec_builder *spec, const char *key, bool with_bindings)
{
    AUTO(strlist_clear) struct strlist written = {0};
    json_begin_object(json_key(spec->json, key));
    for (size_t i = 0; !joins_group_network(spec) && i < spec->request->port_count * ARRAY_LEN(protocols);
         i++) {
        const struct run_port *port = &spec->request->ports[i / ARRAY_LEN(protocols)];
        int64_t inner = inner_port(spec->config, port);
        AUTO(free_text)
        char *name = text_format("%lld/%s", (long long)inner, protocols[i % ARRAY_LEN(protocols)]);
        if (!is_published(spec->config, spec->request, port) || strlist_has(&written, name))
            continue;
        strlist_add(&written, name);
        json_key(spec->json, name);
        if (with_bindings)
            add_bindings(spec, inner);
        else
            json_raw(spec->json, "{}", 2);
    }
    json_end_object(spec->json);
}

static void add_environment(const struct spec_builder *spec)
{
    AUTO(strmap_clear) struct strmap env = {0};
    if (spec->request->env)
        strmap_set_all(&env, spec->request->env);
    vec_each (mapped, &spec->config->port_map) {
        AUTO(free_text) char *name = text_format("NOMAD_PORT_%s", mapped->key);
        for (char *at = name; *at; at++)
            *at = (char)(isalnum((unsigned char)*at) || *at == '.' ? *at : '_');
        strmap_setf(&env, name, "%lld", (long long)mapped->value);
    }
    AUTO(strlist_clear) struct strlist list = {0};
    environment_to_list(&env, &list);
    spec_add_list(spec->json, "Env", &list);
}

static void add_labels(const struct spec_builder *spec, const char *run_key)
{
    const struct run_request *request = spec->request;
    const char *const extras[][2] = {
        {"job_name", request->job_name},           {"job_id", request->job_id},
        {"parent_job_id", request->parent_job_id}, {"task_group_name", request->group_name},
        {"task_name", request->id.task},           {"namespace", request->namespace},
        {"node_name", driver_host.node_name},      {"node_id", driver_host.node_id},
    };
    AUTO(strmap_clear) struct strmap labels = {0};
    strmap_set_all(&labels, &spec->config->labels);
    vec_each (pattern, &spec->plugin->extra_labels) {
        for (size_t i = 0; i < ARRAY_LEN(extras); i++) {
            AUTO(free_text) char *name = text_format(NOMAD_LABEL "%s", extras[i][0]);
            if (!text_is_empty(extras[i][1]) && fnmatch(text_or_empty(*pattern), extras[i][0], 0) == 0)
                strmap_set(&labels, name, extras[i][1]);
        }
    }
    strmap_set(&labels, NOMAD_LABEL "alloc_id", request->id.alloc_id);
    strmap_set(&labels, LABEL_NODE, driver_host.node_id);
    strmap_set(&labels, LABEL_RUN, run_key);
    spec_add_map(spec->json, "Labels", &labels);
}

static void add_process(const struct spec_builder *spec)
{
    const struct docker_config *config = spec->config;
    struct json_writer *json = spec->json;
    AUTO(strlist_clear) struct strlist command = {0};
    if (!text_is_empty(config->command))
        strlist_add(&command, config->command);
    strlist_add_all(&command, &config->args);
    spec_add_text(json, "Image", image_reference(config->image));
    spec_add_list(json, "Cmd", &command);
    spec_add_list(json, "Entrypoint", &config->entrypoint);
    spec_add_text(json, "User", spec->request->user);
    spec_add_text(json, "WorkingDir", config->work_dir);
    spec_add_text(json, "StopSignal", spec->request->kill_signal);
    spec_add_text(json, "Hostname", config->hostname);
    spec_add_text(json, "MacAddress", config->mac_address);
    json_bool(json_key(json, "Tty"), config->tty);
    json_bool(json_key(json, "OpenStdin"), config->interactive);
    if (config->healthchecks.disable)
        json_raw(json_key(json, "Healthcheck"), "{\"Test\":[\"NONE\"]}", strlen("{\"Test\":[\"NONE\"]}"));
    add_environment(spec);
}

static int add_resources(const struct spec_builder *spec, struct error *err)
{
    const struct docker_config *config = spec->config;
    const __typeof__(spec->request->resources) *resources = &spec->request->resources;
    struct json_writer *json = spec->json;
    int64_t ceiling = MAX(config->memory_hard_limit, resources->memory_max_mb);
    int64_t memory = megabytes(ceiling > 0 ? ceiling : resources->memory_mb);
    json_int(json_key(json, "Memory"), memory);
    json_int(json_key(json, "MemorySwap"), memory);
    json_int(json_key(json, "MemoryReservation"),
             ceiling > 0 ? MIN(megabytes(resources->memory_mb), memory) : 0);
    json_int(json_key(json, "ShmSize"), config->shm_size);
    json_int(json_key(json, "CpuShares"), MIN(MAX(resources->cpu_mhz, 2), 262144));
    spec_add_text(json, "CpusetCpus", text_or(config->cpuset_cpus, resources->cores));

    if (config->cpu_cfs_period < 0 || config->cpu_cfs_period > CFS_PERIOD_MAX)
        return error_of_kind(err, ERROR_INVALID, "cpu_cfs_period must be between 1 and %d", CFS_PERIOD_MAX);
    if (config->cpu_hard_limit && driver_host.cpu_mhz > 0) {
        double cores =
            (double)resources->cpu_mhz / (double)driver_host.cpu_mhz * (double)sysconf(_SC_NPROCESSORS_ONLN);
        json_int(json_key(json, "CpuPeriod"), config->cpu_cfs_period);
        json_int(json_key(json, "CpuQuota"), MAX((int64_t)(cores * (double)config->cpu_cfs_period), 1000));
    }

    int64_t allowed = spec->plugin->pids_limit;
    if (allowed > 0 && config->pids_limit > allowed)
        return error_of_kind(err, ERROR_INVALID,
                             "pids_limit cannot be greater than the node's, which is %lld",
                             (long long)allowed);
    if (config->pids_limit > 0 || allowed > 0)
        json_int(json_key(json, "PidsLimit"), config->pids_limit > 0 ? config->pids_limit : allowed);
    return 0;
}

static int add_ulimits(const struct spec_builder *spec, struct error *err)
{
    json_begin_array(json_key(spec->json, "Ulimits"));
    vec_each (limit, &spec->config->ulimit) {
        AUTO(strlist_clear) struct strlist parts = {0};
        strlist_split(&parts, limit->value, ':');
        int64_t soft, hard;
        if (parts.len < 1 || parts.len > 2 || !text_to_int(parts.items[0], &soft) ||
            !text_to_int(parts.items[parts.len - 1], &hard))
            return error_of_kind(err, ERROR_INVALID, "ulimit %s must be a number, or soft:hard, not \"%s\"",
                                 limit->key, text_or_empty(limit->value));
        json_begin_object(spec->json);
        spec_add_text(spec->json, "Name", limit->key);
        json_int(json_key(spec->json, "Soft"), soft);
        json_int(json_key(spec->json, "Hard"), hard);
        json_end_object(spec->json);
    }
    json_end_array(spec->json);
    return 0;
}

/* As changes to Docker's own default, which is Nomad's and NET_RAW. */
static int add_capabilities(const struct spec_builder *spec, struct error *err)
{
    uint64_t wanted, usual = capabilities_default() | UINT64_C(1) << CAP_NET_RAW;
    if (capabilities_resolve(usual, &spec->plugin->allow_caps, &spec->config->cap_add,
                             &spec->config->cap_drop, &wanted, err) < 0)
        return -1;
    AUTO(strlist_clear) struct strlist added = {0};
    AUTO(strlist_clear) struct strlist dropped = {0};
    if (wanted == capabilities_all())
        strlist_add(&added, "ALL"); /* An older engine does not know all the names. */
    else
        capabilities_name(wanted & ~usual, &added);
    capabilities_name(usual & ~wanted, &dropped);
    spec_add_list(spec->json, "CapAdd", &added);
    spec_add_list(spec->json, "CapDrop", &dropped);
    return 0;
}

static bool read_seccomp_profile(const char *path, struct buf *text)
{
    struct stat file;
    AUTO(value_clear) struct value profile = {0};
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file_read(path, 1 << 20, text, NULL) == 0 &&
           json_decode(&type_value, buf_text(text), text->len, 0, &profile, NULL) == 0 &&
           value_get(&profile, "defaultAction");
}

/* The engine wants a seccomp profile itself, where the docker command and Nomad take its path. */
static int add_security_options(const struct spec_builder *spec, struct error *err)
{
    AUTO(strlist_clear) struct strlist options = {0};
    vec_each (option, &spec->config->security_opt) {
        const char *path = text_or(text_after(*option, "seccomp="), text_after(*option, "seccomp:"));
        if (!path || text_equal(path, "unconfined") || *path == '{') {
            strlist_add(&options, *option);
            continue;
        }
        AUTO(buf_clear) struct buf text = {0};
        if (!read_seccomp_profile(path, &text))
            return error_of_kind(err, ERROR_INVALID,
                                 "security_opt: \"%s\" on this node is not a seccomp profile", path);
        vec_push(&options, text_format("seccomp=%s", text.data));
    }
    spec_add_list(spec->json, "SecurityOpt", &options);
    return 0;
}

static int add_privileges(const struct spec_builder *spec, struct error *err)
{
    const struct docker_config *config = spec->config;
    const char *const modes[][3] = {{"IpcMode", "ipc_mode", config->ipc_mode},
                                    {"PidMode", "pid_mode", config->pid_mode},
                                    {"UTSMode", "uts_mode", config->uts_mode}};
    if (config->privileged && !spec->plugin->allow_privileged)
        return error_of_kind(
            err, ERROR_INVALID,
            "Docker privileged mode is disabled on this node (see allow_privileged in its plugin block)");
    for (size_t i = 0; i < ARRAY_LEN(modes); i++) {
        const char *mode = modes[i][2];
        if ((text_equal(mode, "host") || text_starts_with(mode, "container:")) &&
            !spec->plugin->allow_privileged)
            return error_of_kind(err, ERROR_INVALID,
                                 "%s = \"%s\" needs allow_privileged in the node's plugin block", modes[i][1],
                                 mode);
        spec_add_text(spec->json, modes[i][0], mode);
    }
    if (!text_is_empty(config->runtime) && !strlist_has(&spec->plugin->allow_runtimes, config->runtime))
        return error_of_kind(
            err, ERROR_INVALID,
            "requested runtime \"%s\" is not allowed (see allow_runtimes in the node's plugin block)",
            config->runtime);
    json_bool(json_key(spec->json, "Privileged"), config->privileged);
    spec_add_text(spec->json, "UsernsMode", config->userns_mode);
    spec_add_text(spec->json, "Runtime", config->runtime);
    spec_add_text(spec->json, "Isolation", config->isolation);
    spec_add_list(spec->json, "GroupAdd", &config->group_add);
    return add_capabilities(spec, err) < 0 ? -1 : add_security_options(spec, err);
}

static void add_logging(const struct spec_builder *spec)
{
    const struct docker_logging *logging = &spec->config->logging;
    if (type_is_empty(&type_docker_logging, logging))
        logging = &spec->plugin->logging;
    const char *type = text_or(logging->type, text_or(logging->driver, "json-file"));
    AUTO(strmap_clear) struct strmap options = {0};
    strmap_set_all(&options, &logging->config);
    if (text_equal(type, "json-file") && options.len == 0) {
        /* The engine's log is all that holds a task's output while the agent is away or behind, and it
         * spends 70 bytes on each line. Nomad's 2 MB would lose lines in any burst. */
        bool is_collected = !spec->request->logs.disabled && !spec->plugin->disable_log_collection;
        strmap_set(&options, "max-size", is_collected ? "50m" : "2m");
        strmap_set(&options, "max-file", "2");
    }
    json_begin_object(json_key(spec->json, "LogConfig"));
    spec_add_text(spec->json, "Type", type);
    spec_add_map(spec->json, "Config", &options);
    json_end_object(spec->json);
}

static int add_host_network(const struct spec_builder *spec, struct error *err)
{
    const struct docker_config *config = spec->config;
    vec_each (label, &config->ports)
        if (!find_port(spec->request, *label))
            return error_of_kind(err, ERROR_INVALID, "Port \"%s\" not found, check network block",
                                 text_or_empty(*label));
    add_ports(spec, "PortBindings", true);
    if (!joins_group_network(spec)) {
        spec_add_text(spec->json, "NetworkMode", config->network_mode);
        spec_add_list(spec->json, "ExtraHosts", &config->extra_hosts);
        spec_add_list(spec->json, "Dns", &config->dns_servers);
        spec_add_list(spec->json, "DnsSearch", &config->dns_search_domains);
        spec_add_list(spec->json, "DnsOptions", &config->dns_options);
        return 0;
    }
    if (config->dns_servers.len || config->dns_search_domains.len || config->dns_options.len ||
        !text_is_empty(config->hostname))
        return error_of_kind(err, ERROR_INVALID,
                             "in a group's own network, set hostname and dns in the group's network block, "
                             "not in the task's config");
    AUTO(free_text) char *mode = text_format("container:%s", spec->request->network.pause_container);
    spec_add_text(spec->json, "NetworkMode", mode);
    return 0;
}

static int add_host_config(const struct spec_builder *spec, struct error *err)
{
    json_begin_object(json_key(spec->json, "HostConfig"));
    if (add_resources(spec, err) < 0 || add_ulimits(spec, err) < 0 || add_privileges(spec, err) < 0 ||
        add_host_network(spec, err) < 0 || spec_add_storage(spec, err) < 0)
        return -1;
    add_logging(spec);
    if (spec->config->init)
        json_bool(json_key(spec->json, "Init"), true);
    json_bool(json_key(spec->json, "ReadonlyRootfs"), spec->config->readonly_rootfs);
    spec_add_map(spec->json, "Sysctls", &spec->config->sysctl);
    spec_add_map(spec->json, "StorageOpt", &spec->config->storage_opt);
    json_end_object(spec->json);
    return 0;
}

static void add_endpoint(const struct spec_builder *spec)
{
    const struct docker_config *config = spec->config;
    struct json_writer *json = spec->json;
    if (config->network_aliases.len == 0 && text_is_empty(config->ipv4_address) &&
        text_is_empty(config->ipv6_address))
        return;
    json_begin_object(json_key(json, "NetworkingConfig"));
    json_begin_object(json_key(json, "EndpointsConfig"));
    json_begin_object(json_key(json, text_or(config->network_mode, "default")));
    spec_add_list(json, "Aliases", &config->network_aliases);
    json_begin_object(json_key(json, "IPAMConfig"));
    spec_add_text(json, "IPv4Address", config->ipv4_address);
    spec_add_text(json, "IPv6Address", config->ipv6_address);
    for (int depth = 0; depth < 4; depth++)
        json_end_object(json);
}

char *container_spec(const struct run_request *request, const struct docker_config *config,
                     const char *run_key, struct error *err)
{
    AUTO(buf_clear) struct buf body = {0};
    struct spec_builder spec = {&(struct json_writer){.out = &body}, request, config,
                                &driver_host.plugins.docker};
    json_begin_object(spec.json);
    add_process(&spec);
    add_labels(&spec, run_key);
    add_ports(&spec, "ExposedPorts", false);
    add_endpoint(&spec);
    if (add_host_config(&spec, err) < 0)
        return NULL;
    json_end_object(spec.json);
    return buf_take(&body);
}
