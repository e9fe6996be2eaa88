/* A wanted entry on this node: its registry, its note in the store, and what its user is told. */
#include "base/log.h"
#include "node/registry/services_private.h"
#include "store/store.h"

#define SAVE_RETRY_DELAY SECOND

/* ---- Notes ---- */

const struct registry_note *notes_find(const struct node_services *services, const char *id)
{
    return state_get(store_pending(services->options.store), &registry_notes_table, KEY(id));
}

static void fill_note(const struct service_entry *entry, struct registry_note *note)
{
    note->foreign_check = text_dup(entry->memo.foreign_check);
    note->is_in_outage = entry->memo.is_in_outage;
    if (!entry->registry->kind->traits.is_faithful)
        type_copy(&type_registry_echo, &note->echo, reconciler_echo(entry->registry->reconciler, note->id));
    vec_each (each, &entry->checks) {
        const struct entry_check *check = *each;
        *map_put(&note->checks, check->check->id) = (struct check_note){
            .run = check->role->run,
            .state = check->runner.machine.state,
            .unhealthy_since = check->watch.unhealthy_since,
            .changed_at = check->changed_at,
            .output = text_dup(entry_check_output(check)),
        };
    }
}

static void save_note(struct node_services *services, struct batch *batch, const char *id)
{
    const struct registry_note *before = notes_find(services, id);
    const struct service_entry *entry = dict_get(&services->entries, id);
    if (!entry && !text_equal(id, NOTE_OF_CHOICE)) {
        if (before)
            batch_delete(batch, &registry_notes_table, before);
        return;
    }
    AUTO(unref_record) struct registry_note *note = record_new(&type_registry_note);
    note->id = text_dup(id);
    if (entry)
        fill_note(entry, note);
    else
        note->uses_consul = services->choice == CHOICE_CONSUL;
    if (!before || !type_equal(&type_registry_note, before, note))
        batch_put(batch, &registry_notes_table, TAKE(note));
}

void notes_touch_all(struct node_services *services)
{
    cursor_each (note, struct registry_note,
                 state_all(store_pending(services->options.store), &registry_notes_table))
        notes_touch(services, note->id);
    dict_each (entry, &services->entries, struct service_entry)
        notes_touch(services, entry->wanted.registration.id);
    if (services->choice != CHOICE_UNKNOWN)
        notes_touch(services, NOTE_OF_CHOICE);
}

static void on_retry_due(struct timer *timer)
{
    struct node_services *services = CONTAINER_OF(timer, struct node_services, save_retry);
    if (services->is_restored) /* Otherwise that is still to come, and touches them all. */
        notes_touch_all(services);
}

static void on_saved(void *context, UNUSED uint64_t index, const struct error *err)
{
    struct node_services *services = context;
    if (err && !timer_is_set(&services->save_retry))
        timer_set_after(&services->save_retry, SAVE_RETRY_DELAY, on_retry_due);
}

void notes_save(struct node_services *services)
{
    defer_cancel(&services->save);
    struct store *store = services->options.store;
    size_t position = 0;
    const char *id;
    for (bool has_more = services->unsaved.len > 0; has_more;) {
        AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
        while (!batch_is_full(&batch) && (has_more = dict_next(&services->unsaved, &position, &id)))
            save_note(services, &batch, id);
        struct error err;
        if (store_commit(store, &batch, on_saved, services, &err) < 0)
            log_warn("registry", "the state of checks cannot be saved: %s", err.message);
    }
    dict_clear(&services->unsaved);
}

static void on_save(struct deferred *save)
{
    notes_save(CONTAINER_OF(save, struct node_services, save));
}

void notes_touch(struct node_services *services, const char *id)
{
    dict_put(&services->unsaved, id, services);
    defer(&services->save, on_save);
}

/* ---- What the reconciler sees ---- */

static void on_wrote(void *owner, enum write_reason reason, const struct drift *drift)
{
    const struct service_entry *entry = owner;
    const char *id = entry->wanted.registration.id, *where = entry->registry->kind->name;
    reasons_wrote(owner, reason, drift);
    if (reason == WRITE_REPAIR)
        log_info("registry", "repaired %s in %s: %s", id, where, drift->description);
    else
        log_debug("registry", "%s %s in %s", reason == WRITE_NEW ? "registered" : "updated", id, where);
}

static void on_echoed(void *owner)
{
    const struct service_entry *entry = owner;
    reasons_echoed(owner);
    notes_touch(entry->handle->services, entry->wanted.registration.id);
}

static void on_listed(void *owner, const struct registration *service, const struct registration *sidecar,
                      nanos began)
{
    reasons_listed(owner, service);
    entry_checks_join(owner, service, sidecar);
    entry_checks_observe(owner, service, sidecar, began);
}

static void on_troubled(void *owner, const char *trouble)
{
    const struct service_entry *entry = owner;
    AUTO(free_text)
    char *message = text_format("Service \"%s\" in %s %s", entry->wanted.registration.name,
                                entry->registry->kind->name, trouble);
    log_warn("registry", "allocation %s: %s", entry->handle->allocation_id, message);
    handle_add_event(entry->handle, entry->wanted.task, message);
}

static void on_changed(void *context, const char *allocation_id)
{
    const struct node_services *services = ((struct registry *)context)->context;
    struct allocation_services *handle = dict_get(&services->handles, allocation_id);
    if (handle)
        handle_changed(handle);
}

/* Tells the allocation, once, if Consul is out. */
static void entry_mention_outage(struct service_entry *entry)
{
    const struct node_services *services = entry->handle->services;
    const char *cause = reconciler_outage(entry->registry->reconciler);
    if (!cause || entry->registry != services->consul || entry->handle->knows_of_outage)
        return;
    entry->handle->knows_of_outage = true;
    AUTO(free_text)
    char *message =
        text_format("Consul at %s cannot be used: %s. The task runs on, and its services are registered when "
                    "Consul is back",
                    services->options.consul_config->address, cause);
    handle_add_event(entry->handle, entry->wanted.task, message);
}

static void on_outage(void *context, const char *cause)
{
    struct registry *registry = context;
    struct node_services *services = registry->context;
    const char *address = services->options.consul_config->address;
    if (registry != services->consul) /* The node has its own word on unreachable servers. */
        log_debug("registry", "the built-in catalog: %s", text_or(cause, "it answers again"));
    else if (cause)
        log_error("registry", "Consul at %s cannot be used: %s. Tasks run on; trying again", address, cause);
    else
        log_info("registry", "Consul at %s answers again", address);

    dict_each (handle, &services->handles, struct allocation_services) {
        handle_changed(handle);
        if (registry != services->consul)
            continue;
        handle->knows_of_outage = false;
        list_each (entry, &handle->entries, struct service_entry, link) {
            entry_mention_outage(entry);
            reasons_outage(entry, cause);
            if (cause)
                entry_checks_observe(entry, NULL, NULL, clock_monotonic());
        }
    }
}

const struct reconciler_observer entry_observer = {on_wrote,   on_echoed, on_listed,       on_troubled,
                                                   on_changed, on_outage, reasons_refused, reasons_held_back};

/* ---- Life ---- */

static struct registry *registry_for(const struct node_services *services, const struct wanted_entry *wanted)
{
    bool is_builtin = wanted->provider == PROVIDER_NOMAD || services->choice == CHOICE_BUILTIN;
    return is_builtin ? services->builtin : services->consul;
}

static void enter_registry(struct service_entry *entry, const struct registry_note *note)
{
    entry->registry = registry_for(entry->handle->services, &entry->wanted);
    reasons_entered(entry, note);
    entry_checks_bind(entry, true, note);
    reconciler_want(registry_steer(entry->registry), &entry->wanted.registration, entry,
                    note ? &note->echo : NULL);
    entry_mention_outage(entry);
}

static void leave_registry(struct service_entry *entry)
{
    reconciler_drop(registry_steer(entry->registry), entry->wanted.registration.id);
    entry_checks_free(entry);
    notes_touch(entry->handle->services, entry->wanted.registration.id);
}

void entry_add(struct allocation_services *handle, struct wanted_entry *wanted)
{
    struct node_services *services = handle->services;
    struct service_entry *entry = NEW(struct service_entry);
    entry->wanted = *wanted;
    *wanted = (struct wanted_entry){0};
    entry->handle = handle;
    const char *id = entry->wanted.registration.id;
    list_append(&handle->entries, &entry->link);
    dict_put(&services->entries, id, entry);
    /* A note that is about to be deleted is of an entry that has just been withdrawn. */
    enter_registry(entry, dict_get(&services->unsaved, id) ? NULL : notes_find(services, id));
}

void entry_update(struct service_entry *entry, struct wanted_entry *wanted)
{
    if (registry_for(entry->handle->services, wanted) != entry->registry) {
        struct allocation_services *handle = entry->handle;
        reasons_withdrawn(entry, "its provider was changed");
        entry_withdraw(entry);
        entry_add(handle, wanted);
        return;
    }
    struct wanted_entry before = entry->wanted;
    entry->wanted = *wanted;
    *wanted = (struct wanted_entry){0};
    reasons_edited(entry, &before.registration);
    entry_checks_bind(entry, false, NULL);
    reconciler_want(registry_steer(entry->registry), &entry->wanted.registration, entry, NULL);
    wanted_entry_clear(&before);
}

void entry_follow_choice(struct service_entry *entry)
{
    if (registry_for(entry->handle->services, &entry->wanted) == entry->registry)
        return;
    vec_each (check, &entry->checks)
        (*check)->check->status = (*check)->initial_status;
    leave_registry(entry);
    enter_registry(entry, NULL);
}

void entry_withdraw(struct service_entry *entry)
{
    leave_registry(entry);
    entry_free(entry);
}

void entry_free(struct service_entry *entry)
{
    entry_checks_free(entry);
    dict_remove(&entry->handle->services->entries, entry->wanted.registration.id);
    link_remove(&entry->link);
    entry_memo_clear(&entry->memo);
    wanted_entry_clear(&entry->wanted);
    free(entry);
}
