#include "node/task_request.h"

#include "node/allocation_runner.h"

#include <inttypes.h>

/* A request, and all that it points at. */
struct draft {
    struct run_request request;
    struct task_env env;
    struct value config;
    VEC(struct run_port) ports;
    VEC(struct run_mount) mounts;
    struct dns_config dns;
    struct strlist texts;
};

static void draft_clear(struct draft *draft)
{
    task_env_clear(&draft->env);
    value_clear(&draft->config);
    vec_clear(&draft->ports);
    vec_clear(&draft->mounts);
    type_clear(&type_dns_config, &draft->dns);
    strlist_clear(&draft->texts);
}

static const char *keep(struct draft *draft, char *text)
{
    vec_push(&draft->texts, text);
    return text;
}

static const char *expand(struct draft *draft, const char *text)
{
    return keep(draft, task_env_expand(&draft->env, text));
}

static void add_ports(struct draft *draft, const struct allocation *allocation, const char *owner)
{
    vec_each (port, &allocation->resources.shared.ports)
        if (text_equal(port->task, owner))
            vec_push(&draft->ports,
                     (struct run_port){port->label, port->host_ip, port->value, port->to, owner != NULL});
    draft->request.ports = draft->ports.items;
    draft->request.port_count = draft->ports.len;
}

static void add_resources(struct draft *draft, const struct allocation *allocation, const struct task *spec)
{
    const struct allocated_task *given = map_find(&allocation->resources.tasks, spec->name);
    if (!given)
        return;
    draft->request.resources.cpu_mhz = given->cpu.shares;
    draft->request.resources.memory_mb = given->memory.mb;
    draft->request.resources.memory_max_mb = given->memory.max_mb;
    struct buf cores = {0};
    vec_each (core, &given->cpu.cores)
        buf_printf(&cores, "%s%" PRId64, cores.len ? "," : "", *core);
    if (cores.len)
        draft->request.resources.cores = keep(draft, buf_take(&cores));
}

/* What both starting and finding a run need. It is usable even after an error. */
static int describe(struct draft *draft, const struct task_runner *task, struct error *err)
{
    const struct allocation_runner *runner = task->allocation;
    const struct allocation *allocation = runner->state->allocation;
    const struct task *spec = task_runner_task(task);
    draft->env = task_runner_env(task, false);
    draft->config = value_copy(&spec->config);
    draft->request = (struct run_request){
        .id = {allocation->id, spec->name, task_runner_machine(task)->run},
        .driver = spec->driver,
        .config = &draft->config,
        .env = &draft->env.variables,
        .user = text_or_empty(spec->user),
        .job_id = allocation->job->id,
        .job_name = allocation->job->name,
        .parent_job_id = allocation->job->parent_id,
        .group_name = allocation->task_group,
        .namespace = allocation->job->namespace,
        .alloc_dir = runner->directory,
        .task_dir = keep(draft, task_runner_directory(task)),
        .logs = {spec->logs->disabled, spec->logs->max_files, spec->logs->max_file_size_mb},
        .kill_signal = spec->kill_signal,
    };
    add_resources(draft, allocation, spec);
    add_ports(draft, allocation, NULL);
    add_ports(draft, allocation, spec->name);
    if (task_env_expand_value(&draft->env, &draft->config, err) < 0)
        return error_wrap(err, "config");
    return 0;
}

static int add_mounts(struct draft *draft, const struct task_runner *task, struct error *err)
{
    const struct allocation_runner *runner = task->allocation;
    vec_each (mount, &task_runner_task(task)->volume_mounts) {
        const char *name = expand(draft, mount->volume);
        const struct volume_request *wanted = map_find(&allocation_runner_group(runner)->volumes, name);
        if (!wanted)
            return error_set(err, "volume_mount: the group has no volume \"%s\"", name);
        const char *source = !wanted->per_alloc
                                 ? text_or_empty(wanted->source)
                                 : keep(draft, text_format("%s[%" PRId64 "]", wanted->source,
                                                           allocation_index(runner->state->allocation)));
        const struct node_host_volume *volume = map_find(&runner->node->self->host_volumes, source);
        if (!volume)
            return error_set(err, "volume \"%s\": this node has no host_volume \"%s\"", name, source);
        vec_push(&draft->mounts,
                 (struct run_mount){volume->path, expand(draft, mount->destination),
                                    mount->read_only || wanted->read_only || volume->read_only,
                                    mount->propagation_mode});
    }
    draft->request.mounts = draft->mounts.items;
    draft->request.mount_count = draft->mounts.len;
    return 0;
}

static void expand_all(const struct task_env *env, const struct strlist *texts, struct strlist *out)
{
    vec_each (text, texts)
        vec_push(out, task_env_expand(env, *text));
}

static void add_network(struct draft *draft, const struct allocation_runner *runner)
{
    const struct networks *networks = &allocation_runner_group(runner)->networks;
    const struct network_status *status = runner->state->report.network_status;
    if (!networks->len)
        return;
    draft->request.network.namespace_path = runner->state->network.namespace_path;
    draft->request.network.pause_container = runner->state->network.pause_container;
    draft->request.network.address = status ? status->address : NULL;
    draft->request.network.hostname = keep(draft, allocation_runner_hostname(runner));

    const struct dns_config *dns = networks->items[0].dns;
    if (!dns)
        return;
    expand_all(&draft->env, &dns->servers, &draft->dns.servers);
    expand_all(&draft->env, &dns->searches, &draft->dns.searches);
    expand_all(&draft->env, &dns->options, &draft->dns.options);
    draft->request.network.dns_servers = &draft->dns.servers;
    draft->request.network.dns_searches = &draft->dns.searches;
    draft->request.network.dns_options = &draft->dns.options;
}

static int check_user(const struct node_config *config, const struct task *spec, struct error *err)
{
    if (!text_is_empty(spec->user) &&
        node_option_lists(config, "user.checked_drivers", "exec", spec->driver) &&
        node_option_lists(config, "user.denylist", "root,Administrator", spec->user))
        return error_set(err, "running as user \"%s\" is disallowed by this node's \"user.denylist\"",
                         spec->user);
    return 0;
}

struct run *task_request_start(struct task_runner *task, const struct run_observer *observer,
                               struct error *err)
{
    AUTO(draft_clear) struct draft draft = {0};
    if (check_user(task->allocation->node->options.config, task_runner_task(task), err) < 0 ||
        describe(&draft, task, err) < 0 || add_mounts(&draft, task, err) < 0)
        return NULL;
    add_network(&draft, task->allocation);
    return driver_start(&draft.request, observer, task);
}

struct run *task_request_recover(struct task_runner *task, const struct run_observer *observer)
{
    /* A name that no longer resolves, such as node meta that was removed, must not lose a live task. */
    AUTO(draft_clear) struct draft draft = {0};
    struct error ignored;
    if (describe(&draft, task, &ignored) < 0)
        draft.request.config = &task_runner_task(task)->config;
    return driver_recover(&draft.request, observer, task);
}
