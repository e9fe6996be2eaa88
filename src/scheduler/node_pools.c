#include "scheduler/node_pools.h"

static void put_if_missing(struct transaction *tx, const char *name, const char *description)
{
    if (batch_get(&tx->batch, &node_pools_table, KEY(name)))
        return;
    struct node_pool *pool = record_new(&type_node_pool);
    pool->name = text_dup(name);
    pool->description = text_dup(description);
    batch_put(&tx->batch, &node_pools_table, pool);
}

void node_pools_put_built_in(struct transaction *tx)
{
    put_if_missing(tx, NODE_POOL_ALL, "Node pool with all nodes in the cluster.");
    put_if_missing(tx, NODE_POOL_DEFAULT, "Default node pool.");
}

void node_pool_ensure(struct transaction *tx, const char *name)
{
    put_if_missing(tx, name, NULL);
}

int node_pool_put(struct transaction *tx, const struct node_pool *given, struct error *err)
{
    if (node_pool_is_built_in(given->name))
        return error_of_kind(err, ERROR_INVALID, "modifying node pool \"%s\" is not allowed", given->name);
    if (node_pool_check(given, err) < 0)
        return -1;
    struct node_pool *pool = record_new(&type_node_pool);
    type_copy(&type_node_pool, pool, given);
    batch_put(&tx->batch, &node_pools_table, pool);
    return 0;
}

int node_pool_delete(struct transaction *tx, const char *name, struct error *err)
{
    const struct node_pool *pool = state_get(tx->state, &node_pools_table, KEY(name));
    if (!pool)
        return error_of_kind(err, ERROR_NOT_FOUND, "node pool \"%s\" not found", name);
    if (node_pool_is_built_in(name))
        return error_of_kind(err, ERROR_INVALID, "deleting node pool \"%s\" is not allowed", name);
    cursor_each (node, struct node, state_all(tx->state, &nodes_table))
        if (text_equal(node->node_pool, name))
            return error_of_kind(err, ERROR_CONFLICT, "node pool \"%s\" has nodes, such as \"%s\"", name,
                                 node->name);
    cursor_each (listing, struct listing, state_all(tx->state, &listings_table))
        if (listing->status != JOB_DEAD && text_equal(listing->job->node_pool, name))
            return error_of_kind(err, ERROR_CONFLICT, "node pool \"%s\" has non-terminal jobs", name);
    batch_delete(&tx->batch, &node_pools_table, pool);
    return 0;
}

int node_pool_admit(const struct state *state, const struct job *job, struct error *err)
{
    const char *name = text_or(job->node_pool, NODE_POOL_DEFAULT);
    if (node_pool_is_built_in(name) || state_get(state, &node_pools_table, KEY(name)))
        return 0;
    return error_of_kind(
        err, ERROR_INVALID,
        "job \"%s\" is in nonexistent node pool \"%s\": make it with \"muster node pool apply\"", job->id,
        name);
}
