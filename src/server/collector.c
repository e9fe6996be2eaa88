/* Runs garbage collection, at intervals and on request. */
#include "server/internal.h"

/* Long enough that all but a large cluster is done by the time that `system gc` is answered. */
#define FORCED_SLICE (250 * MILLISECOND)

static void on_interval(struct timer *timer);
static void on_step(struct deferred *deferred);

static void work_for(struct server *server, nanos slice)
{
    struct collector *collector = &server->collector;
    for (nanos slice_end = clock_monotonic() + slice; clock_monotonic() < slice_end;) {
        AUTO(transaction_clear) struct transaction tx = server_begin(server);
        bool is_complete = collection_step(&collector->collection, &tx);
        if (server_commit_own(server, &tx, "collecting garbage") < 0 || is_complete) {
            collection_clear(&collector->collection);
            timer_set_after(&collector->timer, server->settings.job_gc_interval, on_interval);
            return;
        }
    }
    defer(&collector->step, on_step);
}

static void on_step(struct deferred *deferred)
{
    work_for(CONTAINER_OF(deferred, struct server, collector.step), SERVER_SLICE);
}

static void on_interval(struct timer *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, collector.timer);
    const struct server_settings *settings = &server->settings;
    server->collector.collection =
        (struct collection){.retention = {
                                .job = settings->job_gc_threshold,
                                .evaluation = settings->eval_gc_threshold,
                                .batch_evaluation = settings->batch_eval_gc_threshold,
                                .deployment = settings->deployment_gc_threshold,
                                .node = settings->node_gc_threshold,
                            }};
    defer(&server->collector.step, on_step);
}

void server_collect(struct server *server, store_done_fn *done, void *context)
{
    struct collector *collector = &server->collector;
    timer_stop(&collector->timer);
    defer_cancel(&collector->step);
    collection_clear(&collector->collection);
    collector->collection = (struct collection){0};
    /* Only when asked to, since something may yet be saved from them by hand. */
    vec_each (key, store_damaged(server->store))
        store_discard_damaged(server->store, *key);
    work_for(server, FORCED_SLICE);
    AUTO(transaction_clear) struct transaction nothing = server_begin(server);
    server_commit(server, &nothing, done, context, NULL);
}

void collector_observe(struct server *server, const struct batch *batch)
{
    struct dict *by_node = &server->collector.index_by_node;
    vec_each (change, &batch->changes) {
        if (change->after || !change->before)
            continue;
        if (change->table == &nodes_table)
            free(dict_remove(by_node, ((const struct node *)change->before)->id));
        if (change->table != &allocations_table)
            continue;
        const char *node_id = ((const struct allocation *)change->before)->node_id;
        if (state_node(store_durable(server->store), node_id))
            free(dict_put(by_node, node_id, type_dup(&type_uint, &batch->index)));
    }
}

uint64_t server_collected_index(const struct server *server, const char *node_id)
{
    const uint64_t *index = dict_get(&server->collector.index_by_node, node_id);
    if (index)
        return *index;
    /* Of what went before this server started, or before the node registered anew, nothing is known. */
    const struct node *node = state_node(store_durable(server->store), node_id);
    return MAX(server->collector.start_index, node ? node->record.create_index : 0);
}

void collector_start(struct server *server)
{
    server->collector.start_index = state_index(store_durable(server->store));
    timer_set_after(&server->collector.timer, server->settings.job_gc_interval, on_interval);
}

void collector_stop(struct server *server)
{
    struct collector *collector = &server->collector;
    timer_stop(&collector->timer);
    defer_cancel(&collector->step);
    collection_clear(&collector->collection);
    dict_each (index, &collector->index_by_node, uint64_t)
        free(index);
    dict_clear(&collector->index_by_node);
}
