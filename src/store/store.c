#include "store/store.h"

#include "base/log.h"
#include "store/load.h"

#include <assert.h>

struct callback {
    store_done_fn *done;
    void *context;
};

/* Batches that share a sync, and who waits for each. */
struct round {
    VEC(struct batch) batches;
    VEC(struct callback) callbacks;
};

struct store {
    struct backend *backend;
    struct state *pending, *durable;
    struct strlist damaged;
    struct round writing, queued;
    struct deferred flush;
    struct list observers;
    struct topics topics;
    bool failing; /* So that a full disk is logged once, and not for every write. */
};

struct store *store_open(struct backend *backend, const struct table *const *tables, struct error *err)
{
    struct store *store = NEW(struct store);
    *store = (struct store){.backend = backend, .pending = state_new(tables), .durable = state_new(tables)};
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

const struct strlist *store_damaged(const struct store *store)
{
    return &store->damaged;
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
}

static void wake_watchers(struct store *store, const struct table *table, const void *record)
{
    if (!record || !topics_are_watched(&store->topics))
        return;
    AUTO(buf_clear) struct buf name = {0};
    topic_name(table, BY_KEY, NO_KEY, &name);
    topics_wake(&store->topics, name.data);
    for (int index = 0; index < TABLE_MAX_INDEXES && table->keys[index]; index++) {
        for (struct key key = table->keys[index](record); key.count > 0; key.count--) {
            topic_name(table, index, key, &name);
            topics_wake(&store->topics, name.data);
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

static void apply_durable(struct store *store, const struct batch *batch)
{
    if (batch->changes.len == 0)
        return;
    batch_apply(batch, store->durable);
    vec_each (change, &batch->changes) {
        wake_watchers(store, change->table, change->before);
        wake_watchers(store, change->table, change->after);
    }
    list_each (observer, &store->observers, struct store_observer, link)
        if (observer->durable)
            observer->durable(observer, batch);
}

/* Later batches were decided on top of the failed ones, so they go too. */
static void take_back(struct store *store)
{
    struct round *round = &store->writing;
    for (size_t i = 0; i < store->queued.batches.len; i++) {
        vec_push(&round->batches, store->queued.batches.items[i]);
        vec_push(&round->callbacks, store->queued.callbacks.items[i]);
    }
    vec_clear(&store->queued.batches);
    vec_clear(&store->queued.callbacks);
    for (size_t i = round->batches.len; i-- > 0;) {
        batch_reverse(&round->batches.items[i]);
        apply_pending(store, &round->batches.items[i]);
    }
}

static void flush(struct deferred *deferred);

static void finish_round(struct store *store, const struct error *err)
{
    struct round *round = &store->writing;
    for (size_t i = 0; i < round->batches.len; i++) {
        struct batch *batch = &round->batches.items[i];
        if (!err)
            apply_durable(store, batch);
        const struct callback *callback = &round->callbacks.items[i];
        if (callback->done)
            callback->done(callback->context, state_index(store->durable), err);
        batch_clear(batch);
    }
    vec_clear(&round->batches);
    vec_clear(&round->callbacks);
    if (store->queued.batches.len > 0)
        defer(&store->flush, flush);
}

static void on_written(void *context, const struct error *err)
{
    struct store *store = context;
    if (err && !store->failing)
        log_error("store", "%s", err->message);
    else if (!err && store->failing)
        log_info("store", "%s: writes work again", store->backend->name);
    store->failing = err != NULL;
    if (err)
        take_back(store);
    finish_round(store, err);
}

static void flush(struct deferred *deferred)
{
    struct store *store = CONTAINER_OF(deferred, struct store, flush);
    if (store->writing.batches.len > 0)
        return;
    store->writing = store->queued;
    store->queued = (struct round){0};
    vec_each (batch, &store->writing.batches) {
        if (batch->changes.len > 0) {
            store->backend->ops->write(store->backend, store->writing.batches.items,
                                       store->writing.batches.len, on_written, store);
            return;
        }
    }
    finish_round(store, NULL);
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
    dict_clear(&batch->positions);
    vec_push(&store->queued.batches, *batch);
    vec_push(&store->queued.callbacks, (struct callback){done, context});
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
}

void store_close(struct store *store)
{
    if (!store)
        return;
    list_each (observer, &store->observers, struct store_observer, link)
        store_unobserve(observer);
    forget_in(&store->writing, NULL);
    forget_in(&store->queued, NULL);
    while (store->writing.batches.len > 0 || store->queued.batches.len > 0)
        loop_turn();
    defer_cancel(&store->flush);
    topics_wake_all(&store->topics);
    store->backend->ops->close(store->backend);
    state_free(store->pending);
    state_free(store->durable);
    strlist_clear(&store->damaged);
    free(store);
}
