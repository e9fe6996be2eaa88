#include "model/registration_wanted.h"

#include "base/address.h"
#include "model/allocation.h"
#include "model/job.h"
#include "model/registration_address.h"
#include "model/registration_mark.h"
#include "model/registration_sidecar.h"

#include <ctype.h>
#include <string.h>

enum {
    SERVICE_NAME_MAX = 63
};

DEFINE_CLEAR(service_clear, struct service, type_service)

/* One declared service, on its way to becoming an entry. */
struct derivation {
    const struct allocation_view *view;
    const struct task_view *task;   /* NULL for the group's. */
    const struct service *declared; /* As the job has it. */
    struct service *service;        /* Interpolated. */
};

/* ---- When ---- */

static const struct task_view *find_task(const struct allocation_view *view, const char *name)
{
    vec_each (task, &view->tasks)
        if (text_equal(task->task->name, name))
            return task;
    return NULL;
}

/* Whether something that names the task `named`, or with NULL no task, depends on this one. */
static bool stands_for(const struct task_view *named, const struct task_view *task)
{
    return named ? task == named : task_hook(task->task) == HOOK_NONE;
}

static bool is_serving(const struct task_view *task)
{
    return task->running && !task->withdrawn;
}

static bool group_service_is_due(const struct allocation_view *view, const struct service *service)
{
    if (!view->network_ready || view->withdrawn)
        return false;
    const struct task_view *named = find_task(view, service->task_name);
    bool one_has_stopped = false;
    vec_each (task, &view->tasks) {
        if (!stands_for(named, task))
            continue;
        if (is_serving(task))
            return true;
        one_has_stopped |= task->started_at != 0 || task->withdrawn || task->finished;
    }
    return !one_has_stopped;
}

static struct check_role role_for(const struct allocation_view *view, const struct task_view *named)
{
    struct check_role role = {.task = named ? text_dup(named->task->name) : NULL};
    bool one_serves = false, one_is_awaited = false;
    vec_each (task, &view->tasks) {
        if (!stands_for(named, task))
            continue;
        role.run = MAX(role.run, task->started_at);
        one_serves |= is_serving(task);
        one_is_awaited |= !is_serving(task) && !task->finished;
    }
    role.run_is_whole = one_serves && !one_is_awaited;
    return role;
}

/* ---- Checks ---- */

static enum health_kind kind_of(const struct service_check *check)
{
    switch (service_check_kind(check)) {
    case SERVICE_CHECK_HTTP:
        return HEALTH_KIND_HTTP;
    case SERVICE_CHECK_TCP:
        return HEALTH_KIND_TCP;
    case SERVICE_CHECK_SCRIPT:
        return HEALTH_KIND_SCRIPT;
    case SERVICE_CHECK_GRPC:
        return HEALTH_KIND_GRPC;
    case SERVICE_CHECK_UNKNOWN:
        break;
    }
    return HEALTH_KIND_NONE;
}

static int define_target(const struct derivation *from, const struct service_check *check,
                         struct health_definition *out, struct error *err)
{
    bool inherits = check->address_mode == ADDRESS_MODE_AUTO;
    struct address_request request = {
        .view = from->view,
        .task = from->task,
        .address = inherits ? from->service->address : NULL,
        .mode = inherits && text_is_empty(from->service->address) ? ADDRESS_MODE_HOST : check->address_mode,
        .port_label = text_or(check->port_label, from->service->port_label),
    };
    struct service_address address;
    if (registration_resolve_address(&request, &address, err) < 0)
        return -1;
    if (address.port == 0)
        return error_of_kind(err, ERROR_INVALID, "it needs a port");
    out->host = text_dup(text_or(address.host, "127.0.0.1"));
    out->port = address.port;
    return 0;
}

/* Escapes only what cannot stand on a request line, so the app receives the rest as it was written. */
static char *request_path(const char *path)
{
    AUTO(buf_clear) struct buf out = {0};
    if (!text_starts_with(path, "/"))
        buf_add_char(&out, '/');
    for (const unsigned char *at = (const unsigned char *)text_or_empty(path); *at; at++) {
        if (*at <= ' ' || *at >= 0x7f)
            buf_printf(&out, "%%%02X", *at);
        else
            buf_add_char(&out, (char)*at);
    }
    return text_dup(buf_text(&out));
}

static void define_request(const struct service_check *check, struct health_definition *out)
{
    if (out->kind == HEALTH_KIND_HTTP) {
        out->use_tls = text_equal_nocase(check->protocol, "https");
        out->method = text_dup(check->method);
        out->path = request_path(check->path);
        out->body = text_dup(check->body);
        vec_each (header, &check->header)
            strlist_add_all(map_put(&out->headers, header->key), &header->value);
    } else if (out->kind == HEALTH_KIND_GRPC) {
        out->use_tls = check->grpc_use_tls;
        out->grpc_service = text_dup(check->grpc_service);
    }
    /* Also without TLS, since a reply may redirect to it. */
    out->tls_skip_verify = check->tls_skip_verify;
    out->tls_server_name = text_dup(check->tls_server_name);
}

static int define_script(const struct derivation *from, const struct service_check *check, const char *task,
                         struct health_definition *out, struct error *err)
{
    if (!task && from->view->tasks.len == 1)
        task = from->view->tasks.items[0].task->name;
    if (!task)
        return error_of_kind(err, ERROR_INVALID, "it names no task to run in");
    out->task = text_dup(task);

    /* A group's check was expanded without the variables of the task that the script runs in. */
    AUTO(task_env_clear) struct task_env env = {0};
    if (!from->task)
        env = from->view->environment(from->view->context, find_task(from->view, task)->task);
    out->command = from->task ? text_dup(check->command) : task_env_expand(&env, check->command);
    vec_each (arg, &check->args)
        vec_push(&out->args, from->task ? text_dup(*arg) : task_env_expand(&env, *arg));
    return 0;
}

static char *check_id(const struct registration *registration, enum health_kind kind, const char *name)
{
    size_t ordinal = 0;
    vec_each (earlier, &registration->checks)
        ordinal += earlier->definition.kind == kind && text_equal(earlier->name, name);
    return registration_check_id(registration->id, kind, name, ordinal);
}

static int add_check(const struct derivation *from, size_t at, struct wanted_entry *entry, struct error *err)
{
    const struct service_check *declared = &from->service->checks.items[at];
    const struct task_view *named = from->task;
    if (!named)
        named = find_task(from->view, text_or(declared->task_name, from->service->task_name));

    struct check_role *role = vec_add(&entry->roles);
    *role = role_for(from->view, named);
    role->on_update = declared->on_update;
    if (declared->check_restart) {
        role->restart_limit = declared->check_restart->limit;
        role->restart_grace = declared->check_restart->grace;
        role->restart_ignores_warnings = declared->check_restart->ignore_warnings;
    }

    enum health_kind kind = kind_of(declared);
    char *id = check_id(&entry->registration, kind, declared->name);
    struct health_check *check = vec_add(&entry->registration.checks);
    *check = (struct health_check){
        .id = id,
        .name = text_dup(declared->name),
        .definition = {.kind = kind,
                       .interval = declared->interval,
                       .timeout = declared->timeout,
                       .success_before_passing = declared->success_before_passing,
                       .failures_before_critical = declared->failures_before_critical},
    };
    if (!type_parse_text(&type_health_status, text_or(declared->initial_status, "critical"), &check->status))
        return error_of_kind(err, ERROR_INVALID, "\"%s\" is no status", declared->initial_status);

    if (kind == HEALTH_KIND_SCRIPT)
        return define_script(from, named && !from->task ? &from->declared->checks.items[at] : declared,
                             role->task, &check->definition, err);
    define_request(declared, &check->definition);
    return define_target(from, declared, &check->definition, err);
}

/* ---- Services ---- */

static bool name_is_valid(const char *name)
{
    size_t len = strlen(text_or_empty(name));
    if (len == 0 || len > SERVICE_NAME_MAX || name[0] == '-' || name[len - 1] == '-')
        return false;
    for (size_t i = 0; i < len; i++)
        if (!isalnum((unsigned char)name[i]) && name[i] != '-')
            return false;
    return true;
}

static char *unused_id(const struct derivation *from, const struct wanted_entries *so_far)
{
    for (size_t ordinal = 0;; ordinal++) {
        char *id = registration_id(from->view->allocation->id, from->task ? from->task->task->name : NULL,
                                   from->service->name, from->service->port_label, ordinal);
        bool is_taken = false;
        vec_each (entry, &so_far->entries)
            is_taken |= text_equal(entry->registration.id, id);
        if (!is_taken)
            return id;
        free(id);
    }
}

static int add_tagged_addresses(const struct service *service, struct registration *out, struct error *err)
{
    vec_each (tagged, &service->tagged_addresses) {
        char *host;
        uint16_t port = (uint16_t)out->port;
        if (!host_port_split(text_or_empty(tagged->value), &host, &port))
            return error_of_kind(err, ERROR_INVALID, "tagged address \"%s\" is \"%s\", which is no address",
                                 tagged->key, text_or_empty(tagged->value));
        *map_put(&out->tagged_addresses, tagged->key) = (struct tagged_address){host, port};
    }
    return 0;
}

static int describe(const struct derivation *from, struct registration *out, struct error *err)
{
    const struct service *service = from->service;
    if (!name_is_valid(service->name))
        return error_of_kind(err, ERROR_INVALID,
                             "a name has at most 63 letters, digits and inner hyphens, and nothing else");
    struct address_request request = {from->view, from->task, service->address, service->address_mode,
                                      service->port_label};
    struct service_address address;
    if (registration_resolve_address(&request, &address, err) < 0)
        return -1;

    bool canary = from->view->canary;
    out->name = text_dup(service->name);
    out->address = text_dup(address.host);
    out->port = address.port;
    out->enable_tag_override = service->enable_tag_override;
    strlist_add_all(&out->tags, canary && service->canary_tags.len ? &service->canary_tags : &service->tags);
    strmap_set_all(&out->meta, canary && service->canary_meta.len ? &service->canary_meta : &service->meta);
    if (service->connect && service->connect->native) {
        out->connect = NEW(struct registration_connect);
        out->connect->native = true;
    }
    return add_tagged_addresses(service, out, err);
}

static int add_sidecar(const struct derivation *from, struct wanted_entry *entry, struct error *err)
{
    AUTO(free_text) char *usual = text_format(CONNECT_PROXY_PREFIX "%s", from->declared->name);
    const char *label = text_or(service_sidecar(from->service)->port, usual);
    if (registration_add_sidecar(from->view, from->service, label, &entry->registration, err) < 0)
        return -1;
    for (size_t i = 0; i < entry->registration.sidecar->checks.len; i++)
        *vec_add(&entry->roles) = (struct check_role){.on_update = from->service->on_update};
    return 0;
}

static int fill_entry(const struct derivation *from, struct wanted_entry *entry, struct error *err)
{
    if (describe(from, &entry->registration, err) < 0)
        return -1;
    for (size_t i = 0; i < from->service->checks.len; i++)
        if (add_check(from, i, entry, err) < 0)
            return error_wrap(err, "check \"%s\"", text_or_empty(from->service->checks.items[i].name));
    if (service_sidecar(from->service) && add_sidecar(from, entry, err) < 0)
        return -1;

    /* Dashboards and scrape rules pick out an orchestrator's services by this. */
    for (struct registration *part = &entry->registration; part; part = part->sidecar)
        strmap_set(&part->meta, "external-source", "nomad");
    if (entry->provider == PROVIDER_NOMAD)
        strmap_set(&entry->registration.meta, REGISTRATION_PROVIDER_KEY, "nomad");
    registration_mark(&entry->registration, from->view->allocation->node_id, from->view->allocation->id);
    return 0;
}

static void add_entry(const struct derivation *from, struct wanted_entries *out)
{
    const char *task = from->task ? from->task->task->name : NULL;
    struct wanted_entry entry = {
        .registration.id = unused_id(from, out),
        .provider = from->service->provider,
        .task = text_dup(task),
    };
    struct error err;
    if (fill_entry(from, &entry, &err) == 0) {
        vec_push(&out->entries, entry);
        return;
    }
    wanted_entry_clear(&entry);
    *vec_add(&out->problems) = (struct wanted_problem){
        text_dup(task),
        text_format("Service \"%s\" cannot be registered: %s", text_or_empty(from->service->name),
                    err.message),
        text_dup(from->service->name),
    };
}

static void add_declared(const struct allocation_view *view, const struct task_view *task,
                         const struct task_env *env, const struct service *declared,
                         struct wanted_entries *out)
{
    AUTO(service_clear) struct service service = {0};
    type_copy(&type_service, &service, declared);
    task_env_expand_fields(env, &type_service, &service);
    add_entry(&(struct derivation){view, task, declared, &service}, out);
}

static void add_entries(const struct allocation_view *view, const struct task_view *task,
                        const struct services *services, struct wanted_entries *out)
{
    bool needs_env = false;
    vec_each (declared, services)
        needs_env |= task_env_is_needed(&type_service, declared);
    AUTO(task_env_clear) struct task_env env = {0};
    if (needs_env)
        env = view->environment(view->context, task ? task->task : NULL);
    vec_each (declared, services)
        if (task || group_service_is_due(view, declared))
            add_declared(view, task, &env, declared, out);
}

bool registration_derive_for_sidecar(const struct allocation_view *view, const struct task *task,
                                     struct wanted_entries *out)
{
    const char *name = text_after(task->kind, CONNECT_PROXY_KIND);
    const struct task_group *group = job_find_group(view->allocation->job, view->allocation->task_group);
    if (!name || !group)
        return false;
    AUTO(task_env_clear) struct task_env env = view->environment(view->context, NULL);
    vec_each (declared, &group->services)
        if (out->entries.len == 0 && text_equal(declared->name, name) && service_sidecar(declared))
            add_declared(view, NULL, &env, declared, out);
    return out->entries.len > 0;
}

void registration_derive(const struct allocation_view *view, struct wanted_entries *out)
{
    const struct task_group *group = job_find_group(view->allocation->job, view->allocation->task_group);
    if (group)
        add_entries(view, NULL, &group->services, out);
    vec_each (task, &view->tasks)
        if (is_serving(task))
            add_entries(view, task, &task->task->services, out);
}

struct health_check *wanted_entry_check(const struct wanted_entry *entry, size_t at)
{
    const struct health_checks *own = &entry->registration.checks;
    return at < own->len ? &own->items[at] : &entry->registration.sidecar->checks.items[at - own->len];
}

void wanted_entry_clear(struct wanted_entry *entry)
{
    registration_clear(&entry->registration);
    vec_each (role, &entry->roles)
        free(role->task);
    vec_clear(&entry->roles);
    free(TAKE(entry->task));
}

void wanted_entries_clear(struct wanted_entries *wanted)
{
    vec_each (entry, &wanted->entries)
        wanted_entry_clear(entry);
    vec_clear(&wanted->entries);
    vec_each (problem, &wanted->problems) {
        free(problem->task);
        free(problem->message);
        free(problem->service);
    }
    vec_clear(&wanted->problems);
}
