#include "api/cluster/variable_routes.h"

#include "server/variables.h"
#include "state/acl_tables.h"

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

static const struct variable *without_items(const struct variable *stored)
{
    struct variable *shown = record_edit(stored);
    buf_clear(&shown->sealed);
    return shown;
}

static int gather_granted(const struct held_query *held, const struct state *state,
                          const struct allocation *allocation, struct job_variables *answer,
                          struct error *err)
{
    const char *task = held->query.task;
    AUTO(grant_clear) struct grant grant = {0};
    state_task_grant(state, allocation, task, &grant);
    if (grant.policies.len == 0 || !group_find_task(allocation_group(allocation), task))
        return 0;
    AUTO(unref_record) struct rights *rights = rights_new(&grant);
    cursor_each (stored, struct variable, state_all(state, &variables_table)) {
        bool is_own = text_equal(stored->namespace, allocation->namespace) &&
                      variable_is_for_task(stored->path, allocation->job, allocation->task_group, task);
        if (is_own || !rights_allow_variable(rights, stored->namespace, stored->path, CAN_READ | CAN_LIST))
            continue;
        const struct variable *shown =
            rights_allow_variable(rights, stored->namespace, stored->path, CAN_READ)
                ? variable_open(held->routes->keyring, stored, err)
                : without_items(stored);
        if (!shown)
            return -1;
        vec_push(&answer->granted, shown);
    }
    return 0;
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
    vec_each (allocation, &own)
        if (text_equal((*allocation)->task_group, query->group))
            return gather_granted(held, state, *allocation, answer, err);
    return 0;
}

static uint64_t index_of(const struct state *state)
{
    return MAX(state_table_index(state, &variables_table), state_table_index(state, &acl_policies_table));
}

/* A policy that is bound to a job may reach into any namespace. */
static void watch_for_change(struct held_query *held, struct store *store)
{
    struct key namespace = KEY(held->query.namespace);
    bool is_bound =
        cursor_first(state_find(store_durable(store), &acl_policies_table, POLICIES_BY_JOB, namespace));
    store_watch(store, &held->waiter, &variables_table, BY_KEY, is_bound ? NO_KEY : namespace);
    store_watch(store, &held->waiter, &acl_policies_table, POLICIES_BY_JOB, namespace);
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
    struct job_variables answer = {.index = index_of(state)};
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
    } else if (held->query.index != index_of(store_durable(store))) {
        answer_query(&held->waiter, false);
    } else {
        http_hold(request, end_query, held);
        watch_for_change(held, store);
        waiter_park(&held->waiter, clock_monotonic() + MIN(MAX(held->query.wait, 0), CLUSTER_WAIT_MAX),
                    answer_query);
    }
}

const struct route cluster_variable_routes[] = {
    {METHOD_POST, CLUSTER_VARIABLES_PATH, CLUSTER_KNOWN_NODE, handle_query},
    {0},
};
