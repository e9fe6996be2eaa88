#include "server/restore.h"

#include "state/stored.h"
#include "state/workload_tables.h"
#include "store/load.h"

static struct state *new_state_like(const struct state *model)
{
    AUTO(free_vec) VEC(const struct table *) tables = {0};
    do
        vec_push(&tables, state_table_at(model, tables.len));
    while (tables.items[tables.len - 1]);
    return state_new(tables.items);
}

static int read_records(const struct snapshot *snapshot, struct state *state, struct error *err)
{
    AUTO(batch_clear) struct batch changes = {0};
    AUTO(strlist_clear) struct strlist damaged = {0};
    if (store_load_changes("snapshot", &snapshot->records, false, state, &changes, &damaged, err) < 0)
        return -1;
    if (damaged.len > 0)
        return error_of_kind(err, ERROR_INVALID,
                             "the snapshot's record \"%s\" is damaged. Use an earlier snapshot",
                             damaged.items[0]);
    return 0;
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

int restore_snapshot(struct store *store, const struct keyring *keyring, const struct snapshot *snapshot,
                     store_done_fn *done, void *context, struct error *err)
{
    AUTO(free_state) struct state *state = new_state_like(store_durable(store));
    if (read_records(snapshot, state, err) < 0)
        return -1;
    if (!keyring_fits(keyring, state))
        return error_of_kind(
            err, ERROR_CONFLICT,
            "the snapshot's secrets are under another key than these servers have. Start empty "
            "servers with the key file (server/muster.key) of those that it was taken from, and "
            "restore it there");

    uint64_t index = MAX(state_index(store_pending(store)), snapshot->facts.index) + 1;
    AUTO(raw_records_clear) struct raw_records records = {0};
    const struct table *table;
    for (size_t i = 0; (table = state_table_at(state, i)); i++)
        cursor_each (record, struct record, state_all(state, table))
            add_restored(&records, table, record, index);
    return store_replace(store, &records, index, done, context, err);
}
