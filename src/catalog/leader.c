#include "catalog/leader.h"

#include "base/log.h"
#include "state/workload_tables.h"

#define RETRY_DELAY SECOND

struct catalog_leader {
    struct catalog_sink sink;
    struct catalog *catalog;
    struct store *store;
    struct store_observer observer;
    struct dict changed_nodes; /* Their IDs. */
    struct deferred soon;
    struct timer retry;
};

struct decided_write {
    struct catalog_leader *leader;
    struct catalog_result result;
    struct error *refusal;
    catalog_write_done *done;
    void *context;
};

static void cancel_write(void *handle)
{
    struct decided_write *write = handle;
    store_forget(write->leader->store, write);
    type_clear(&type_catalog_result, &write->result);
    free(write->refusal);
    free(write);
}

static void on_durable(void *context, UNUSED uint64_t index, const struct error *err)
{
    struct decided_write *write = context;
    err = err ? err : write->refusal;
    write->result.index = replica_index(write->leader->catalog->replica);
    write->done(write->context, err ? NULL : &write->result, err);
    cancel_write(write);
}

static void *submit(struct catalog_sink *sink, UNUSED const struct catalog_write *wanted,
                    catalog_write_done *done, void *context)
{
    struct catalog_leader *leader = CONTAINER_OF(sink, struct catalog_leader, sink);
    struct decided_write *write = NEW(struct decided_write);
    *write = (struct decided_write){.leader = leader, .done = done, .context = context};
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(leader->store));
    store_commit(leader->store, &batch, on_durable, write, NULL);
    return write;
}

static void commit(struct catalog_leader *leader, struct batch *batch)
{
    struct error err;
    if (batch->changes.len > 0 && store_commit(leader->store, batch, NULL, NULL, &err) < 0)
        log_error("catalog", "%s", err.message);
}

/* False when there is more to do for it. */
static bool follow_node(struct batch *batch, const char *id)
{
    const struct node *node = state_node(batch->base, id);
    const struct catalog_node *listed = state_get(batch->base, &catalog_nodes_table, KEY(id));
    if (node)
        catalog_list_node(batch, node);
    return node || !listed || !listed->is_agent || catalog_remove_node(batch, id);
}

static void catch_up(struct deferred *soon)
{
    struct catalog_leader *leader = CONTAINER_OF(soon, struct catalog_leader, soon);
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(leader->store));
    const char *id;
    for (size_t at = 0; !batch_is_full(&batch) && dict_next(&leader->changed_nodes, &at, &id);)
        if (follow_node(&batch, id))
            dict_remove(&leader->changed_nodes, id);
    if (leader->changed_nodes.len > 0)
        defer(soon, catch_up);
    commit(leader, &batch);
}

static void on_retry(struct timer *retry)
{
    catch_up(&CONTAINER_OF(retry, struct catalog_leader, retry)->soon);
}

static void note_node(struct catalog_leader *leader, const char *id)
{
    dict_put(&leader->changed_nodes, id, leader);
    if (!store_is_failing(leader->store))
        defer(&leader->soon, catch_up);
    else if (!timer_is_set(&leader->retry))
        timer_set_after(&leader->retry, RETRY_DELAY, on_retry);
}

static void on_pending(struct store_observer *observer, const struct batch *batch)
{
    struct catalog_leader *leader = CONTAINER_OF(observer, struct catalog_leader, observer);
    vec_each (change, &batch->changes) {
        const void *record = change->after ? change->after : change->before;
        /* The second is for a listing that was taken back, because its write failed. */
        if (record && (change->table == &nodes_table || change->table == &catalog_nodes_table))
            note_node(leader, change->table->keys[BY_KEY](record).parts[0]);
    }
}

struct catalog_leader *catalog_leader_start(struct catalog *catalog, struct store *store)
{
    struct catalog_leader *leader = NEW(struct catalog_leader);
    *leader = (struct catalog_leader){
        .sink = {submit, cancel_write}, .catalog = catalog, .store = store, .observer.pending = on_pending};
    catalog->sink = &leader->sink;
    store_observe(store, &leader->observer);
    cursor_each (node, struct node, state_all(store_pending(store), &nodes_table))
        note_node(leader, node->id);
    cursor_each (node, struct catalog_node, state_all(store_pending(store), &catalog_nodes_table))
        note_node(leader, node->id);
    return leader;
}

void catalog_leader_set_servers(struct catalog_leader *leader, const struct catalog_server *servers,
                                size_t count, bool as_service)
{
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(leader->store));
    catalog_list_servers(&batch, servers, count, as_service);
    commit(leader, &batch);
}

void catalog_leader_stop(struct catalog_leader *leader)
{
    if (!leader)
        return;
    store_unobserve(&leader->observer);
    defer_cancel(&leader->soon);
    timer_stop(&leader->retry);
    dict_clear(&leader->changed_nodes);
    free(leader);
}
