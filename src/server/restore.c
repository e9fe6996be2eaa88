#include "server/restore.h"

#include "base/log.h"
#include "net/loop.h"
#include "state/stored.h"
#include "state/workload_tables.h"
#include "store/load.h"

#include <inttypes.h>

enum {
    SLICE_BYTES = 128 * 1024,
    /* The restore's index is chosen first, and must be beyond the writes made while it is checked. */
    INDEX_HEADROOM = 1000000,
};

struct restore {
    struct store *store;
    const struct keyring *keyring;
    store_done_fn *done;
    void *context;

    struct snapshot snapshot;
    size_t checked;
    struct state *state; /* Of the records checked so far, to which later ones refer. */
    struct raw_records restored;
    uint64_t index;
    struct timer next_slice;
};

static struct state *new_state_like(const struct state *model)
{
    AUTO(free_vec) VEC(const struct table *) tables = {0};
    do
        vec_push(&tables, state_table_at(model, tables.len));
    while (tables.items[tables.len - 1]);
    return state_new(tables.items);
}

/* Every record is news to whoever watches it. Nodes have moved on since, so each starts its session anew. */
static void add_restored(struct raw_records *records, const struct table *table, const void *saved,
                         uint64_t index)
{
    AUTO(unref_record) struct record *record = record_edit(saved);
    record->modify_index = index;
    if (table == &nodes_table)
        ((struct node *)record)->must_register = true;
    if (table == &allocations_table && !allocation_has_ended(saved))
        ((struct allocation *)record)->alloc_modify_index = index;

    struct buf key = {0};
    table_key_text(table, table->keys[BY_KEY](record), &key);
    struct raw_record *raw = vec_add(records);
    raw->key = buf_take(&key);
    stored_encode(table, record, &raw->value);
}

static int damaged_record(const char *key, struct error *err)
{
    return error_of_kind(err, ERROR_INVALID,
                         "the snapshot's record \"%s\" is damaged. Use an earlier snapshot", key);
}

static int check_slice(struct restore *restore, struct error *err)
{
    const struct raw_records *all = &restore->snapshot.records;
    AUTO(free_vec) struct raw_records slice = {0}; /* It borrows. */
    for (size_t bytes = 0; restore->checked < all->len && bytes < SLICE_BYTES; restore->checked++) {
        vec_push(&slice, all->items[restore->checked]);
        bytes += all->items[restore->checked].value.len;
    }
    AUTO(batch_clear) struct batch batch = {0};
    AUTO(strlist_clear) struct strlist damaged = {0};
    if (store_load_changes("snapshot", &slice, false, restore->state, &batch, &damaged, err) < 0)
        return -1;
    if (damaged.len > 0)
        return damaged_record(damaged.items[0], err);
    vec_each (change, &batch.changes) {
        if (change->before) /* It is there twice. */
            return damaged_record(change->key, err);
        add_restored(&restore->restored, change->table, change->after, restore->index);
    }
    return 0;
}

static void release_copies(struct restore *restore)
{
    snapshot_clear(&restore->snapshot);
    free_state(&restore->state);
    raw_records_clear(&restore->restored);
}

void restore_cancel(struct restore *restore)
{
    store_forget(restore->store, restore);
    timer_stop(&restore->next_slice);
    release_copies(restore);
    free(restore);
}

static void finish(void *context, uint64_t index, const struct error *err)
{
    struct restore *restore = context;
    restore->done(restore->context, index, err);
    restore_cancel(restore);
}

static int start_writing(struct restore *restore, struct error *err)
{
    struct store *store = restore->store;
    if (!keyring_fits(restore->keyring, restore->state))
        return error_of_kind(
            err, ERROR_CONFLICT,
            "the snapshot's secrets are under another key than these servers have. Start empty "
            "servers with the key file (server/muster.key) of those that it was taken from, and "
            "restore it there");
    if (!store_is_leading(store) || state_index(store_pending(store)) >= restore->index)
        return error_of_kind(err, ERROR_CONFLICT,
                             "a new leader or another restore came in between: start again");
    if (store_replace(store, &restore->restored, restore->index, finish, restore, err) < 0)
        return -1;
    const struct snapshot_facts *facts = &restore->snapshot.facts;
    log_info("server", "restoring the snapshot of %s, at index %" PRIu64, time_text(facts->time).text,
             facts->index);
    release_copies(restore);
    return 0;
}

static void advance(struct timer *timer)
{
    struct restore *restore = CONTAINER_OF(timer, struct restore, next_slice);
    bool is_checked = restore->checked == restore->snapshot.records.len;
    struct error err;
    if ((is_checked ? start_writing : check_slice)(restore, &err) < 0) {
        error_wrap(&err, "nothing was restored");
        finish(restore, 0, &err);
    } else if (!is_checked) {
        timer_set_after(timer, MILLISECOND, advance);
    }
}

struct restore *restore_start(struct store *store, const struct keyring *keyring, struct snapshot *snapshot,
                              store_done_fn *done, void *context)
{
    struct restore *restore = NEW(struct restore);
    *restore = (struct restore){
        .store = store,
        .keyring = keyring,
        .done = done,
        .context = context,
        .snapshot = *snapshot,
        .state = new_state_like(store_durable(store)),
        .index = MAX(state_index(store_pending(store)), snapshot->facts.index) + INDEX_HEADROOM,
    };
    *snapshot = (struct snapshot){0};
    timer_set_after(&restore->next_slice, 0, advance);
    return restore;
}
