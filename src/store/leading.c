/* A store's changes of role: leading, following, and having its content replaced. */
#include "store/internal.h"
#include "store/load.h"
#include "store/sharing.h"

#include <assert.h>

bool store_is_loaded(const struct store *store)
{
    return store->is_loaded;
}

bool store_is_leading(const struct store *store)
{
    return store->is_writable && (store->lease_end == NANOS_NEVER || clock_monotonic() < store->lease_end);
}

static void set_running(struct store_duty *duty, bool running)
{
    void (*change)(struct store_duty *) = running ? duty->start : duty->stop;
    bool differs = duty->is_running != running;
    duty->is_running = running;
    if (differs && change)
        change(duty);
}

void store_add_duty(struct store *store, struct store_duty *duty)
{
    list_append(&store->duties, &duty->link);
    set_running(duty, store->is_writable);
}

void store_remove_duty(struct store_duty *duty)
{
    set_running(duty, false);
    link_remove(&duty->link);
}

static void start_writing(struct store *store)
{
    store->is_writable = true;
    list_each (duty, &store->duties, struct store_duty, link)
        set_running(duty, true);
}

static void stop_writing(struct store *store, const struct error *why)
{
    store->is_writable = false;
    store_fail_writes(store, why);
    store_fail_writes(store, why); /* What the callbacks tried next. */
    for (struct link *at = store->duties.ring.previous; at && at != &store->duties.ring; at = at->previous)
        set_running(CONTAINER_OF(at, struct store_duty, link), false);
    /* The next leader counts on from the last durable batch, and not from those taken back. */
    state_set_index(store->pending, NULL, state_index(store->durable));
}

int store_absorb(struct store *store, const struct raw_records *records, bool is_everything, uint64_t index,
                 struct error *err)
{
    assert(!store->is_writable);
    AUTO(batch_clear)
    struct batch batch = {.base = store->durable, .index = MAX(index, 1), .is_reload = is_everything};
    if (is_everything)
        strlist_clear(&store->damaged);
    if (store_load_changes(store->backend->name, records, is_everything, store->pending, &batch,
                           &store->damaged, err) < 0)
        return error_wrap(err, "%s", store->backend->name);
    state_set_index(store->pending, NULL, batch.index);
    if (is_everything) /* A record may have come and gone unseen. */
        state_set_index(store->durable, NULL, batch.index);
    if (store->is_loaded) {
        store_apply_durable(store, &batch);
        if (state_index(store->durable) < batch.index)
            state_set_index(store->durable, NULL, batch.index);
        return 0;
    }
    batch_apply(&batch, store->durable);
    store->is_loaded = true;
    list_each (observer, &store->observers, struct store_observer, link)
        if (observer->loaded)
            observer->loaded(observer);
    return 0;
}

void store_lead(struct store *store, nanos lease_end)
{
    store->lease_end = lease_end;
    if (!store->is_writable && !store->replacement.index)
        start_writing(store);
}

static void end_replacing(struct store *store, const struct error *err)
{
    struct replacement ended = store->replacement;
    store->replacement = (struct replacement){0};
    raw_records_clear(&ended.records);
    if (store->lease_end)
        start_writing(store);
    if (ended.callback.done)
        ended.callback.done(ended.callback.context, ended.index, err);
}

void store_follow(struct store *store, const struct error *why)
{
    store->lease_end = 0;
    store->failing = false;
    stop_writing(store, why);
    if (store->replacement.index)
        end_replacing(store, why);
}

static void on_replaced(void *context, const struct error *err)
{
    struct store *store = context;
    struct error problem;
    if (!err &&
        store_absorb(store, &store->replacement.records, true, store->replacement.index, &problem) < 0)
        err = &problem;
    end_replacing(store, err);
}

void store_begin_replacing(struct store *store)
{
    struct replacement *replacement = &store->replacement;
    replacement->is_wanted = false;
    stop_writing(store, &(struct error){ERROR_UNAVAILABLE, .message = "a snapshot is being restored"});
    store->backend->ops->replace(store->backend, &replacement->records, replacement->index, on_replaced,
                                 store);
}

int store_replace(struct store *store, struct raw_records *records, uint64_t index, store_done_fn *done,
                  void *context, struct error *err)
{
    if (store->replacement.index)
        return error_of_kind(err, ERROR_CONFLICT, "another snapshot is being restored");
    assert(store->is_writable && index > state_index(store->pending));
    store->replacement = (struct replacement){index, true, *records, {done, context}};
    *records = (struct raw_records){0};
    store_flush_soon(store);
    return 0;
}
