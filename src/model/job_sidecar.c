#include "model/job_sidecar.h"

#include "base/hash.h"
#include "model/job_tables.h"

#include <inttypes.h>

enum {
    SIDECAR_CPU = 250,
    SIDECAR_MEMORY_MB = 128,
    SIDECAR_LOG_FILES = 2,
    SIDECAR_LOG_FILE_MB = 2,
};

static void add_mapped_port(struct task_group *group, const char *label)
{
    if (group->networks.len && !networks_find_port(&group->networks, label))
        vec_push(&group->networks.items[0].dynamic_ports, (struct port){.label = text_dup(label), .to = -1});
}

static struct task *find_task_of_kind(struct task_group *group, const char *kind)
{
    vec_each (task, &group->tasks)
        if (text_equal(task->kind, kind))
            return task;
    return NULL;
}

static struct task *add_sidecar_task(struct task_group *group, const char *service, const char *kind)
{
    char *name = text_format(CONNECT_PROXY_PREFIX "%s", service);
    if (group_find_task(group, name))
        text_replace(&name, text_format("%s-%06" PRIx64, name, hash_add_text(0, kind) & 0xffffff));

    struct task *task = vec_add(&group->tasks);
    fields_mark_unset(&type_task, task);
    task->name = name;
    task->kind = text_dup(kind);
    task->shutdown_delay = 5 * SECOND;
    task->lifecycle = NEW(struct task_lifecycle);
    *task->lifecycle = (struct task_lifecycle){HOOK_PRESTART, .sidecar = true};
    task->resources =
        type_dup(&type_resources, &(struct resources){.cpu = SIDECAR_CPU, .memory_mb = SIDECAR_MEMORY_MB});
    task->logs = type_dup(&type_log_config, &(struct log_config){.max_files = SIDECAR_LOG_FILES,
                                                                 .max_file_size_mb = SIDECAR_LOG_FILE_MB,
                                                                 .enabled = true});
    return task;
}

/* The driver and its config describe Envoy, so they stay behind; job_validate warns of that. */
static void apply_overrides(struct task *task, const struct sidecar_task *overrides)
{
    if (!text_is_empty(overrides->name))
        text_set(&task->name, overrides->name);
    if (!text_is_empty(overrides->user))
        text_set(&task->user, overrides->user);
    if (!text_is_empty(overrides->kill_signal))
        text_set(&task->kill_signal, overrides->kill_signal);
    strmap_set_all(&task->env, &overrides->env);
    strmap_set_all(&task->meta, &overrides->meta);
    type_copy(POINTER_TO(&type_resources), &task->resources, &overrides->resources);
    type_copy(POINTER_TO(&type_log_config), &task->logs, &overrides->logs);
    task->shutdown_delay = overrides->shutdown_delay;
    task->kill_timeout = overrides->kill_timeout;
    field_mark_given(&type_task, task, &task->kill_timeout);
}

static void ensure_sidecar(struct task_group *group, const struct service *service)
{
    AUTO(free_text) char *kind = text_format(CONNECT_PROXY_KIND "%s", service->name);
    struct task *task = find_task_of_kind(group, kind);
    if (!task)
        task = add_sidecar_task(group, service->name, kind);
    /* A job that was read back from Nomad already has the task, as an Envoy container. */
    text_set(&task->driver, CONNECT_PROXY_DRIVER);
    value_clear(&task->config);
    type_clear(LIST_OF(&type_constraint), &task->constraints);
    if (service->connect->sidecar_task)
        apply_overrides(task, service->connect->sidecar_task);

    AUTO(free_text) char *label = text_format(CONNECT_PROXY_PREFIX "%s", service->name);
    add_mapped_port(group, text_or(service->connect->sidecar_service->port, label));
}

static void mark_native_task(struct task_group *group, const struct service *service)
{
    vec_each (task, &group->tasks)
        if (text_is_empty(service->task_name) ? group->tasks.len == 1
                                              : text_equal(task->name, service->task_name))
            text_replace(&task->kind, text_format(CONNECT_NATIVE_KIND "%s", service->name));
}

/* Where the service listens inside the group's network, or 0. */
static int64_t local_port(const struct task_group *group, const struct service *service)
{
    const struct port *port = networks_find_port(&group->networks, service->port_label);
    int64_t number = 0;
    if (port)
        return port->to > 0 ? port->to : port->value;
    text_to_int(text_or_empty(service->port_label), &number);
    return number;
}

static void add_exposed_path(struct sidecar_service *sidecar, const struct expose_path *path)
{
    if (!sidecar->proxy)
        sidecar->proxy = NEW(struct sidecar_proxy);
    if (!sidecar->proxy->expose)
        sidecar->proxy->expose = NEW(struct expose_config);
    struct expose_paths *paths = &sidecar->proxy->expose->paths;
    vec_each (known, paths)
        if (type_equal(&type_expose_path, known, path))
            return;
    type_copy(&type_expose_path, vec_add(paths), path);
}

/* The label of a port made for a check depends on nothing that an edit in place may change. */
static void expose_checks(struct task_group *group, struct service *service)
{
    size_t unlabelled = 0;
    vec_each (check, &service->checks) {
        enum service_check_kind kind = service_check_kind(check);
        if (!check->expose || (kind != SERVICE_CHECK_HTTP && kind != SERVICE_CHECK_GRPC))
            continue;
        if (text_is_empty(check->port_label)) {
            do
                text_replace(&check->port_label, text_format("svc_%s_ck_%zu", service->name, unlabelled++));
            while (networks_find_port(&group->networks, check->port_label));
            add_mapped_port(group, check->port_label);
        }
        if (text_starts_with(check->path, "/"))
            add_exposed_path(service->connect->sidecar_service,
                             &(struct expose_path){check->path, check->protocol, local_port(group, service),
                                                   check->port_label});
    }
}

static void adopt_old_spellings(struct sidecar_proxy *proxy)
{
    if (!proxy->expose)
        proxy->expose = TAKE(proxy->old_expose);
    type_free(&type_expose_config, TAKE(proxy->old_expose));
    if (!proxy->expose)
        return;
    const struct type *paths = LIST_OF(&type_expose_path);
    if (proxy->expose->paths.len == 0)
        type_copy(paths, &proxy->expose->paths, &proxy->expose->old_paths);
    type_clear(paths, &proxy->expose->old_paths);
}

void group_add_sidecars(struct task_group *group)
{
    vec_each (service, &group->services) {
        if (service_sidecar(service)) {
            if (service->connect->sidecar_service->proxy)
                adopt_old_spellings(service->connect->sidecar_service->proxy);
            ensure_sidecar(group, service);
        } else if (service->connect && service->connect->native) {
            mark_native_task(group, service);
        }
    }
    vec_each (service, &group->services)
        if (service_sidecar(service))
            expose_checks(group, service);
}
