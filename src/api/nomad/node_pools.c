#include "scheduler/node_pools.h"
#include "api/nomad/stubs.h"
#include "api/nomad/writing.h"
#include "model/rights.h"

static int list_pools(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&node_pools_table};
    return reading_list(reading, &kind, err);
}

static int read_pool(struct reading *reading, struct error *err)
{
    const struct node_pool *pool = reading_get_by_id(reading, &node_pools_table, "node pool", err);
    if (pool)
        json_write(reading->json, &type_node_pool, pool);
    return pool ? 0 : -1;
}

static bool node_is_member(const struct reading *reading, const void *record)
{
    const char *pool = http_param(reading->request, "id");
    return text_equal(pool, NODE_POOL_ALL) || text_equal(pool, ((const struct node *)record)->node_pool);
}

static int list_its_nodes(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&nodes_table, 0, write_node_stub, node_is_member};
    return reading_get_by_id(reading, &node_pools_table, "node pool", err) ? reading_list(reading, &kind, err)
                                                                           : -1;
}

static bool job_is_member(const struct reading *reading, const void *record)
{
    const struct job *job = ((const struct listing *)record)->job;
    return text_equal(http_param(reading->request, "id"), text_or(job->node_pool, NODE_POOL_DEFAULT));
}

static int list_its_jobs(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&listings_table, offsetof(struct listing, namespace),
                                          write_job_stub, job_is_member};
    reading_find(reading, &summaries_table, BY_KEY, NO_KEY);
    return reading_get_by_id(reading, &node_pools_table, "node pool", err) ? reading_list(reading, &kind, err)
                                                                           : -1;
}

static int put_pool(struct writing *writing, struct transaction *tx, struct error *err)
{
    struct node_pool *body = writing->body;
    if (writing_check_id(writing, body->name, err) < 0)
        return -1;
    if (writing->id)
        text_set(&body->name, writing->id);
    if (!rights_allow(writing->request->identity, RULE_NODE_POOL, text_or_empty(body->name), CAN_WRITE))
        return error_of_kind(err, ERROR_DENIED,
                             "Permission denied: the token lacks node_pool:write on that pool");
    return node_pool_put(tx, body, err);
}

static int delete_pool(struct writing *writing, struct transaction *tx, struct error *err)
{
    return node_pool_delete(tx, writing->id, err);
}

const struct route node_pool_routes[] = {
    {METHOD_GET, "/v1/node/pools", MAY_READ_POOL, READ(list_pools)},
    {METHOD_WRITE, "/v1/node/pools", MAY_WRITE_POOL, WRITE(&type_node_pool, put_pool, .plain = true)},
    {METHOD_WRITE, "/v1/node/pool", MAY_WRITE_POOL, WRITE(&type_node_pool, put_pool, .plain = true)},
    {METHOD_GET, "/v1/node/pool/:id", MAY_READ_POOL, READ(read_pool)},
    {METHOD_WRITE, "/v1/node/pool/:id", MAY_WRITE_POOL, WRITE(&type_node_pool, put_pool, .plain = true)},
    {METHOD_DELETE, "/v1/node/pool/:id", MAY_DELETE_POOL, WRITE(NULL, delete_pool, .plain = true)},
    {METHOD_GET, "/v1/node/pool/:id/nodes", MAY_READ_POOL, READ(list_its_nodes)},
    {METHOD_GET, "/v1/node/pool/:id/jobs", MAY_READ_POOL, READ(list_its_jobs)},
    {0},
};
