#include "store/internal.h"

#include "base/log.h"
#include "store/load.h"

#include <assert.h>

struct store *store_open(struct backend *backend, const struct table *const *tables, struct error *err)
{
    struct store *store = NEW(struct store);
    *store = (struct store){.backend = backend, .pending = state_new(tables), .durable = state_new(tables)};
    if (store_is_shared(store))
        return store;
    store->is_loaded = store->is_writable = true;
    store->lease_end = NANOS_NEVER;
    if (store_load(backend, store->pending, store->durable, &store->damaged, err) == 0)
        return store;
    error_wrap(err, "%s", backend->name);
    store_close(store);
    return NULL;
}

const struct state *store_pending(const struct store *store)
{
    return store->pending;
}

const struct state *store_durable(const struct store *store)
{
    return store->durable;
}

bool store_is_failing(const struct store *store)
{
    return store->failing;
}

size_t store_backlog(const struct store *store)
{
    size_t changes = 0;
    vec_each (batch, &store->writing.batches)
        changes += batch->changes.len;
    vec_each (batch, &store->queued.batches)
        changes += batch->changes.len;
    return changes;
}

const struct strlist *store_damaged(const struct store *store)
{
    return &store->damaged;
}

void store_discard_damaged(struct store *store, const char *key)
{
    const struct table *table = state_table_of_key(store->pending, key);
    if (table && store_load_has(store->pending, table, key))
        return;
    log_info("store", "%s: the damaged record \"%s\" is not needed any more, and is deleted",
             store->backend->name, key);
    AUTO(batch_clear) struct batch batch = batch_start(store->pending);
    /* Any table will do for a key that is itself damaged, since no record of it changes. */
    batch_delete_damaged(&batch, table ? table : state_table_at(store->pending, 0), key);
    store_commit(store, &batch, NULL, NULL, NULL);
}

void store_observe(struct store *store, struct store_observer *observer)
{
    list_append(&store->observers, &observer->link);
}

void store_unobserve(struct store_observer *observer)
{
    link_remove(&observer->link);
}

/* A topic is a table, or an index of it with the first parts of a key. */
static void topic_name(const struct table *table, int index, struct key key, struct buf *out)
{
    buf_truncate(out, 0);
    buf_add_int(out, key.count > 0 ? index : BY_KEY);
    key.number = 0;
    table_key_text(table, key, out);
}

void store_watch(struct store *store, struct waiter *waiter, const struct table *table, int index,
                 struct key key)
{
    AUTO(buf_clear) struct buf name = {0};
    topic_name(table, index, key, &name);
    waiter_watch(waiter, &store->topics, name.data);

    struct watched kind = {table, key.count > 0 ? index : BY_KEY, key.count};
    vec_each (known, &store->watched)
        if (known->table == table && known->index == kind.index && known->parts == kind.parts)
            return;
    vec_push(&store->watched, kind);
}

static void wake_topic(struct store *store, const struct watched *kind, const void *record, struct buf *name)
{
    struct key key = record ? kind->table->keys[kind->index](record) : NO_KEY;
    if (!record || key.count < kind->parts)
        return;
    key.count = kind->parts;
    topic_name(kind->table, kind->index, key, name);
    topics_wake(&store->topics, name->data);
}

static void wake_watchers(struct store *store, const struct change *change)
{
    AUTO(buf_clear) struct buf name = {0};
    vec_each (kind, &store->watched) {
        if (kind->table == change->table && topics_are_watched(&store->topics)) {
            wake_topic(store, kind, change->before, &name);
            wake_topic(store, kind, change->after, &name);
        }
    }
}

static void apply_pending(struct store *store, const struct batch *batch)
{
    if (batch->changes.len == 0)
        return;
    batch_apply(batch, store->pending);
    list_each (observer, &store->observers, struct store_observer, link)
        if (observer->pending)
            observer->pending(observer, batch);
}

void store_apply_durable(struct store *store, const struct batch *batch)
{
    batch_apply(batch, store->durable);
    vec_each (change, &batch->changes)
        wake_watchers(store, change);
    list_each (observer, &store->observers, struct store_observer, link)
        if (observer->durable)
            observer->durable(observer, batch);
}

static void move_queued(struct store *store, size_t count)
{
    struct round rest = {0};
    for (size_t i = 0; i < store->queued.batches.len; i++) {
        struct round *to = i < count ? &store->writing : &rest;
        vec_push(&to->batches, store->queued.batches.items[i]);
        vec_push(&to->callbacks, store->queued.callbacks.items[i]);
    }
    vec_clear(&store->queued.batches);
    vec_clear(&store->queued.callbacks);
    store->queued = rest;
}

/* Later batches were decided on top of the failed ones, so they go too. */
static void take_back(struct store *store)
{
    struct round *round = &store->writing;
    move_queued(store, store->queued.batches.len);
    for (size_t i = round->batches.len; i-- > 0;) {
        batch_reverse(&round->batches.items[i]);
        apply_pending(store, &round->batches.items[i]);
    }
}

static void flush(struct deferred *deferred);

static const struct error not_leading = {ERROR_UNAVAILABLE, .message = "this server is not the leader"};

static void finish_round(struct store *store, const struct error *err)
{
    struct round *round = &store->writing;
    for (size_t i = 0; i < round->batches.len; i++) {
        struct batch *batch = &round->batches.items[i];
        if (!err && batch->changes.len > 0)
            store_apply_durable(store, batch);
        const struct callback *callback = &round->callbacks.items[i];
        if (callback->done)
            callback->done(callback->context, state_index(store->durable),
                           callback->is_refused ? &not_leading : err);
        batch_clear(batch);
    }
    vec_clear(&round->batches);
    vec_clear(&round->callbacks);
    if (store->queued.batches.len > 0 || store->replacement.is_wanted)
        defer(&store->flush, flush);
}

void store_fail_writes(struct store *store, const struct error *err)
{
    take_back(store);
    finish_round(store, err);
}

static void on_written(void *context, const struct error *err)
{
    struct store *store = context;
    if (err && !store->failing)
        log_error("store", "%s", err->message);
    else if (!err && store->failing)
        log_info("store", "%s: writes work again", store->backend->name);
    store->failing = err != NULL;
    store->counts.failures += store->failing;
    timing_add(&store->counts.writes, clock_monotonic() - store->counts.write_began);
    if (err)
        store_fail_writes(store, err);
    else
        finish_round(store, NULL);
}

/* A shared back end takes no more at once than one batch may hold. */
static size_t count_next_round(const struct store *store)
{
    size_t records = 0, bytes = 0, count = 0;
    vec_each (batch, &store->queued.batches) {
        records += batch->changes.len;
        bytes += batch->bytes;
        if (store_is_shared(store) && (records > BATCH_MAX_RECORDS || bytes > BATCH_MAX_BYTES))
            break;
        count++;
    }
    return count;
}

static void flush(struct deferred *deferred)
{
    struct store *store = CONTAINER_OF(deferred, struct store, flush);
    if (store->writing.batches.len > 0)
        return;
    if (store->replacement.is_wanted)
        store_begin_replacing(store);
    move_queued(store, count_next_round(store));
    vec_each (batch, &store->writing.batches) {
        if (batch->changes.len > 0) {
            store->counts.write_began = clock_monotonic();
            store->backend->ops->write(store->backend, store->writing.batches.items,
                                       store->writing.batches.len, on_written, store);
            return;
        }
    }
    /* Nothing is written, but what was decided holds only if nobody else has led since. */
    if (clock_monotonic() < store->lease_end)
        finish_round(store, NULL);
    else
        store_fail_writes(store, &not_leading);
}

void store_flush_soon(struct store *store)
{
    defer(&store->flush, flush);
}

int store_commit(struct store *store, struct batch *batch, store_done_fn *done, void *context,
                 struct error *err)
{
    assert(batch->changes.len == 0 || batch->index == state_index(store->pending) + 1);
    if (batch->changes.len > BATCH_MAX_RECORDS || batch_size(batch) > BATCH_MAX_BYTES) {
        error_of_kind(err, ERROR_TOO_LARGE,
                      "a write of %zu records and %zu bytes is past the limit of %d and %d",
                      batch->changes.len, batch_size(batch), BATCH_MAX_RECORDS, BATCH_MAX_BYTES);
        batch_clear(batch);
        return -1;
    }
    if (!store->is_writable)
        batch_clear(batch);
    dict_clear(&batch->positions);
    batch_pack(batch);
    vec_push(&store->queued.batches, *batch);
    vec_push(&store->queued.callbacks, (struct callback){done, context, !store->is_writable});
    apply_pending(store, batch);
    *batch = batch_start(store->pending);

    /* Behind whatever the observers deferred, so that it shares this sync. */
    defer(&store->flush, flush);
    return 0;
}

static void forget_in(struct round *round, const void *context)
{
    vec_each (callback, &round->callbacks)
        if (!context || callback->context == context)
            callback->done = NULL;
}

void store_forget(struct store *store, const void *context)
{
    if (!context)
        return;
    forget_in(&store->writing, context);
    forget_in(&store->queued, context);
    if (store->replacement.callback.context == context)
        store->replacement.callback.done = NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    list_each (observer, &store->observers, struct store_observer, link)
        store_unobserve(observer);
    list_each (duty, &store->duties, struct store_duty, link)
        link_remove(&duty->link);
    forget_in(&store->writing, NULL);
    forget_in(&store->queued, NULL);
    store->replacement.callback.done = NULL;
    while (store->writing.batches.len > 0 || store->queued.batches.len > 0 || store->replacement.index)
        loop_turn();
    defer_cancel(&store->flush);
    topics_wake_all(&store->topics);
    store->backend->ops->close(store->backend);
    state_free(store->pending);
    state_free(store->durable);
    strlist_clear(&store->damaged);
    vec_clear(&store->watched);
    free(store);
}
