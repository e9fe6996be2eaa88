#include "node/registry/services_private.h"

#include "base/log.h"
#include "store/store.h"

#define EVENT_TYPE "Registry"

/* ---- The node ---- */

static void open_consul(struct node_services *services)
{
    services->consul = consul_registry_new(services->options.consul, services->options.consul_config);
    services->consul->listed = entry_checks_review_awaited;
    registry_open(services->consul, services->options.node_id, &entry_observer, services);
}

struct node_services *services_new(const struct services_options *options)
{
    struct node_services *services = NEW(struct node_services);
    services->options = *options;
    open_consul(services);
    services->builtin = builtin_registry_new(options->servers);
    registry_open(services->builtin, options->node_id, &entry_observer, services);

    const struct registry_note *note = notes_find(services, NOTE_OF_CHOICE);
    if (note)
        services->choice = note->uses_consul ? CHOICE_CONSUL : CHOICE_BUILTIN;
    return services;
}

static void handle_free(struct allocation_services *handle)
{
    list_each (entry, &handle->entries, struct service_entry, link)
        entry_free(entry);
    mesh_leave(handle);
    dict_remove(&handle->services->handles, handle->allocation_id);
    defer_cancel(&handle->hooks_turn);
    vec_each (event, &handle->events) {
        free(event->task);
        free(event->message);
    }
    vec_clear(&handle->events);
    strmap_clear(&handle->problems);
    free(handle->allocation_id);
    free(handle);
}

void services_free(struct node_services *services)
{
    if (!services)
        return;
    notes_save(services);
    store_forget(services->options.store, services);
    timer_stop(&services->save_retry);
    registry_close(services->consul);
    registry_close(services->builtin);
    dict_each (handle, &services->handles, struct allocation_services)
        handle_free(handle);
    dict_clear(&services->handles);
    dict_clear(&services->entries);
    free(services);
}

static void start_consul_if_due(struct node_services *services)
{
    if (services->is_restored && services->choice == CHOICE_CONSUL)
        reconciler_start(registry_steer(services->consul));
}

bool services_use_consul(const struct node_services *services)
{
    return services->choice == CHOICE_CONSUL;
}

void services_joined(struct node_services *services, bool use_consul)
{
    /* The servers may have dropped entries while this node was away. */
    reconciler_refresh(registry_steer(services->builtin));

    enum registry_choice before = services->choice;
    services->choice = use_consul ? CHOICE_CONSUL : CHOICE_BUILTIN;
    if (services->choice == before)
        return;
    notes_touch(services, NOTE_OF_CHOICE);
    dict_each (entry, &services->entries, struct service_entry)
        entry_follow_choice(entry);
    start_consul_if_due(services);
    if (before != CHOICE_CONSUL)
        return;

    log_warn("registry",
             "the servers now use the built-in catalog; entries that this node made in Consul stay "
             "there until they are deregistered by hand");
    registry_close(services->consul);
    open_consul(services);
}

void services_restored(struct node_services *services)
{
    services->is_restored = true;
    notes_touch_all(services);
    reconciler_start(registry_steer(services->builtin));
    start_consul_if_due(services);
}

/* ---- Hooks ---- */

static struct entry_check *find_due_restart(const struct allocation_services *handle)
{
    list_each (entry, &handle->entries, struct service_entry, link)
        vec_each (check, &entry->checks)
            if ((*check)->restart_is_due)
                return *check;
    return NULL;
}

static void on_hooks_turn(struct deferred *turn)
{
    struct allocation_services *handle = CONTAINER_OF(turn, struct allocation_services, hooks_turn);
    struct entry_check *check = find_due_restart(handle);
    if (check) {
        check->restart_is_due = false;
        AUTO(free_text) char *task = text_dup(check->role->task);
        AUTO(free_text) char *reason = text_format("healthcheck: check \"%s\" unhealthy", check->check->name);
        defer(turn, on_hooks_turn);
        handle->hooks->restart(handle->owner, task, reason);
    } else if (handle->events.len) {
        AUTO(free_text) char *task = handle->events.items[0].task;
        AUTO(free_text) char *message = handle->events.items[0].message;
        vec_remove(&handle->events, 0);
        defer(turn, on_hooks_turn);
        handle->hooks->event(handle->owner, task, EVENT_TYPE, message);
    } else if (handle->has_changed) {
        handle->has_changed = false;
        handle->hooks->changed(handle->owner);
    }
}

void handle_changed(struct allocation_services *handle)
{
    handle->has_changed = true;
    defer(&handle->hooks_turn, on_hooks_turn);
}

void handle_add_event(struct allocation_services *handle, const char *task, const char *message)
{
    *vec_add(&handle->events) = (struct queued_event){text_dup(task), text_dup(message)};
    defer(&handle->hooks_turn, on_hooks_turn);
}

/* ---- One allocation ---- */

struct allocation_services *services_add(struct node_services *services, const char *allocation_id,
                                         const struct services_hooks *hooks, void *owner)
{
    struct allocation_services *handle = NEW(struct allocation_services);
    *handle = (struct allocation_services){services, text_dup(allocation_id), hooks, owner};
    dict_put(&services->handles, allocation_id, handle);
    return handle;
}

void services_remove(struct allocation_services *handle)
{
    if (!handle)
        return;
    list_each (entry, &handle->entries, struct service_entry, link) {
        reasons_withdrawn(entry, "its allocation had ended");
        entry_withdraw(entry);
    }
    handle_free(handle);
}

static void report_problems(struct allocation_services *handle, const struct wanted_entries *wanted)
{
    AUTO(strmap_clear) struct strmap known = handle->problems;
    handle->problems = (struct strmap){0};
    vec_each (problem, &wanted->problems)
        strmap_set(&handle->problems, problem->message, text_or_empty(problem->service));
    vec_each (former, &known)
        if (!strmap_get(&handle->problems, former->key))
            reasons_invalid(handle, former->value, NULL, NULL);
    vec_each (problem, &wanted->problems) {
        if (strmap_get(&known, problem->message))
            continue;
        reasons_invalid(handle, problem->service, problem->task, problem->message);
        log_warn("registry", "allocation %s: %s", handle->allocation_id, problem->message);
        handle_add_event(handle, problem->task, problem->message);
    }
}

static bool is_wanted(const struct wanted_entries *wanted, const char *id)
{
    vec_each (entry, &wanted->entries)
        if (text_equal(entry->registration.id, id))
            return true;
    return false;
}

void services_show(struct allocation_services *handle, const struct allocation_view *view)
{
    AUTO(wanted_entries_clear) struct wanted_entries wanted = {0};
    registration_derive(view, &wanted);
    report_problems(handle, &wanted);
    mesh_follow(handle, view);
    list_each (entry, &handle->entries, struct service_entry, link)
        if (!is_wanted(&wanted, entry->wanted.registration.id))
            reasons_withdrawn(entry, reasons_for_withdrawal(entry, view));
    services_want(handle, &wanted);
}

void services_want(struct allocation_services *handle, struct wanted_entries *wanted)
{
    list_each (entry, &handle->entries, struct service_entry, link)
        if (!is_wanted(wanted, entry->wanted.registration.id))
            entry_withdraw(entry);
    vec_each (next, &wanted->entries) {
        struct service_entry *entry = dict_get(&handle->services->entries, next->registration.id);
        if (entry)
            entry_update(entry, next);
        else
            entry_add(handle, next);
    }
}

bool services_withdrawn(const struct allocation_services *handle)
{
    const struct node_services *services = handle->services;
    return reconciler_has_withdrawn(services->builtin->reconciler, handle->allocation_id) &&
           (services->choice != CHOICE_CONSUL ||
            reconciler_has_withdrawn(services->consul->reconciler, handle->allocation_id));
}

void services_checks(const struct allocation_services *handle, struct check_reports *out)
{
    nanos now = clock_monotonic();
    list_each (entry, &handle->entries, struct service_entry, link)
        vec_each (each, &entry->checks) {
            const struct entry_check *check = *each;
            const struct check_state *state = &check->runner.machine.state;
            *vec_add(out) = (struct check_report){
                .id = check->check->id,
                .name = check->check->name,
                .service = entry->wanted.registration.name,
                .task = entry->wanted.task,
                .status = state->status,
                .is_evidence = state->is_evidence,
                .is_starting = check_is_starting(state, check->role, now),
                .is_acceptable = check_is_acceptable(state, check->role),
                .is_readiness = check->role->on_update == ON_UPDATE_IGNORE,
                .output = entry_check_output(check),
                .definition = &check->check->definition,
                .status_code = check->status_code,
                .changed_at = check->changed_at,
            };
        }
}

bool services_healthy(const struct allocation_services *handle)
{
    list_each (entry, &handle->entries, struct service_entry, link) {
        if (!reconciler_holds(entry->registry->reconciler, entry->wanted.registration.id))
            return false;
        vec_each (check, &entry->checks)
            if (!check_is_acceptable(&(*check)->runner.machine.state, (*check)->role))
                return false;
    }
    return handle->problems.len == 0;
}

void services_await_health(struct allocation_services *handle, bool awaited)
{
    handle->is_awaited = awaited;
    list_each (entry, &handle->entries, struct service_entry, link)
        vec_each (check, &entry->checks)
            entry_check_await(*check);
}
