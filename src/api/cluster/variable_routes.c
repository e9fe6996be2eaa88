#include "api/cluster/variable_routes.h"

#include "server/variables.h"

struct held_query {
    const struct variable_routes *routes;
    struct http_request *request;
    struct variables_query query;
    struct waiter waiter;
};

DEFINE_CLEAR(job_variables_clear, struct job_variables, type_job_variables)

static bool is_for_allocation(const char *path, const struct allocation *allocation)
{
    const struct task_group *group = job_find_group(allocation->job, allocation->task_group);
    vec_each (task, &group->tasks)
        if (variable_is_for_task(path, allocation->job, group->name, task->name))
            return true;
    return false;
}

/* Only what the caller's own allocations of the job may read. */
static int gather(const struct held_query *held, const struct state *state, struct job_variables *answer,
                  struct error *err)
{
    const struct variables_query *query = &held->query;
    AUTO(free_vec) VEC(const struct allocation *) own = {0};
    cursor_each (allocation, struct allocation, state_job_allocations(state, query->namespace, query->job_id))
        if (text_equal(allocation->node_id, cluster_caller(held->request)) &&
            !allocation_has_ended(allocation))
            vec_push(&own, allocation);
    if (own.len == 0)
        return error_of_kind(err, ERROR_DENIED, "this node runs nothing of that job");

    cursor_each (stored, struct variable,
                 state_find_prefix(state, &variables_table, BY_KEY, KEY(query->namespace, "nomad/jobs"))) {
        bool readable = false;
        for (size_t i = 0; i < own.len && !readable; i++)
            readable = is_for_allocation(stored->path, own.items[i]);
        const struct variable *opened = readable ? variable_open(held->routes->keyring, stored, err) : NULL;
        if (opened)
            vec_push(&answer->variables, opened);
        else if (readable)
            return -1;
    }
    return 0;
}

static void end_query(void *context)
{
    struct held_query *held = context;
    waiter_cancel(&held->waiter);
    type_clear(&type_variables_query, &held->query);
    free(held);
}

static void answer_query(struct waiter *waiter, UNUSED bool timed_out)
{
    struct held_query *held = CONTAINER_OF(waiter, struct held_query, waiter);
    const struct state *state = store_durable(held->routes->store);
    AUTO(job_variables_clear)
    struct job_variables answer = {.index = state_table_index(state, &variables_table)};
    struct error err;
    if (gather(held, state, &answer, &err) < 0)
        http_reply_error(held->request, &err);
    else
        http_reply_json(held->request, &type_job_variables, &answer, JSON_INTERNAL);
    end_query(held);
}

static void handle_query(struct http_request *request, void *context)
{
    struct held_query *held = NEW(struct held_query);
    *held = (struct held_query){.routes = context, .request = request};
    struct store *store = held->routes->store;
    if (!http_decode_body(request, &type_variables_query, JSON_INTERNAL, &held->query)) {
        end_query(held);
    } else if (held->query.index != state_table_index(store_durable(store), &variables_table)) {
        answer_query(&held->waiter, false);
    } else {
        http_hold(request, end_query, held);
        store_watch(store, &held->waiter, &variables_table, BY_KEY, KEY(held->query.namespace));
        waiter_park(&held->waiter, clock_monotonic() + MIN(MAX(held->query.wait, 0), CLUSTER_WAIT_MAX),
                    answer_query);
    }
}

const struct route cluster_variable_routes[] = {
    {METHOD_POST, CLUSTER_VARIABLES_PATH, CLUSTER_KNOWN_NODE, handle_query},
    {0},
};
