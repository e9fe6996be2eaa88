#include "api/cluster/vault_routes.h"

#include "base/json.h"
#include "server/vault_revoker.h"

#include <inttypes.h>

struct creation {
    struct http_request *request;
    const struct vault_routes *routes;
    struct vault_accessor *accessor;
    struct vault_call call;
    struct vault_grant grant; /* Kept back until the accessor is durable. */
};

static void reply_problem(struct http_request *request, const char *problem, bool is_final)
{
    struct vault_grant grant = {.problem = (char *)problem, .is_final = is_final};
    http_reply_json(request, &type_vault_grant, &grant, JSON_INTERNAL);
}

static void end_creation(struct creation *creation)
{
    vault_call_cancel(&creation->call);
    store_forget(creation->routes->store, creation);
    record_unref(creation->accessor);
    free(creation->grant.token);
    free(creation);
}

/* A token that has been made reaches no task. */
static void abandon(void *context)
{
    struct creation *creation = context;
    if (creation->grant.token)
        vault_revoke(creation->routes->access->client, creation->grant.token, creation->accessor->namespace);
    end_creation(creation);
}

static void fail(struct creation *creation, const char *problem, bool is_final)
{
    reply_problem(creation->request, problem, is_final);
    abandon(creation);
}

static void on_recorded(void *context, UNUSED uint64_t index, const struct error *err)
{
    struct creation *creation = context;
    if (err) {
        fail(creation, err->message, false);
        return;
    }
    http_reply_json(creation->request, &type_vault_grant, &creation->grant, JSON_INTERNAL);
    end_creation(creation);
}

static void record_accessor(struct creation *creation, const char *accessor)
{
    struct store *store = creation->routes->store;
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
    creation->accessor->accessor = text_dup(accessor);
    if (!text_is_empty(accessor)) /* A batch token has none, and cannot be revoked. */
        batch_put(&batch, &vault_accessors_table, record_edit(creation->accessor));
    struct error err;
    if (store_commit(store, &batch, on_recorded, creation, &err) < 0)
        fail(creation, err.message, false);
}

static void on_created(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct creation *creation = CONTAINER_OF(call, struct creation, call);
    const struct value *auth = value_get(answer, "auth");
    struct vault_grant grant = vault_grant_in(answer);
    creation->grant = (struct vault_grant){text_dup(grant.token), grant.ttl};
    if (err || grant.problem)
        fail(creation, err ? err->message : grant.problem, err && err->kind == ERROR_INVALID);
    /* Vault hands out "root" under any spelling that it folds to that, so its answer is what is judged. */
    else if (vault_lists(auth, "policies", "root"))
        fail(creation, "a task cannot have the \"root\" policy", true);
    else
        record_accessor(creation, value_get_string(auth, "accessor"));
}

static struct value describe_token(const struct allocation *allocation, const struct task *task, nanos period)
{
    struct value body = {0}, policies = {0}, meta = {0};
    vec_each (policy, &task->vault->policies)
        value_append(&policies, value_of_string(*policy));
    value_set(&meta, "AllocationID", value_of_string(allocation->id));
    value_set(&meta, "JobID", value_of_string(allocation->job_id));
    value_set(&meta, "Namespace", value_of_string(allocation->namespace));
    value_set(&meta, "NodeID", value_of_string(allocation->node_id));
    value_set(&meta, "TaskGroup", value_of_string(allocation->task_group));
    value_set(&meta, "Task", value_of_string(task->name));
    AUTO(free_text) char *name = text_format("%s-%s", allocation->id, task->name);
    AUTO(free_text) char *seconds = text_format("%" PRId64 "s", MAX(period / SECOND, 1));
    value_set(&body, "policies", policies);
    value_set(&body, "meta", meta);
    value_set(&body, "display_name", value_of_string(name));
    value_set(&body, period ? "period" : "renewable",
              period ? value_of_string(seconds) : (struct value){VALUE_BOOL, .boolean = true});
    return body;
}

static void create(const struct vault_routes *routes, struct http_request *request,
                   const struct allocation *allocation, const struct task *task)
{
    const struct vault_config *config = routes->access->client->config;
    const char *role = text_or(config->create_from_role, text_or(routes->access->own_role, NULL));
    AUTO(free_text) char *path = text_format("auth/token/create%s%s", role ? "/" : "", text_or_empty(role));
    AUTO(value_clear) struct value body = describe_token(allocation, task, role ? 0 : config->task_token_ttl);
    struct vault_accessor *accessor = record_new(&type_vault_accessor);
    accessor->allocation_id = text_dup(allocation->id);
    accessor->task = text_dup(task->name);
    accessor->namespace = text_dup(task->vault->namespace);
    struct creation *creation = NEW(struct creation);
    *creation = (struct creation){request, routes, accessor};
    http_hold(request, abandon, creation);
    vault_access_call(routes->access, &creation->call,
                      (struct vault_request){"POST", path, .namespace = accessor->namespace, .body = &body},
                      on_created);
}

DEFINE_CLEAR(query_clear, struct vault_token_query, type_vault_token_query)

/* The policies come from the stored job, never from the node. */
static void handle_token(struct http_request *request, void *context)
{
    const struct vault_routes *routes = context;
    AUTO(query_clear) struct vault_token_query query = {0};
    if (!http_decode_body(request, &type_vault_token_query, JSON_INTERNAL, &query))
        return;
    const struct allocation *allocation =
        state_allocation(store_durable(routes->store), text_or_empty(query.allocation_id));
    bool is_own = allocation && text_equal(allocation->node_id, cluster_caller(request)) &&
                  !allocation_has_ended(allocation);
    const struct task *task =
        is_own ? group_find_task(job_find_group(allocation->job, allocation->task_group), query.task) : NULL;
    struct error err;
    if (!task || !task->vault || task->vault->policies.len == 0)
        http_reply_text(request, 403, "this node runs no such task with Vault policies");
    else if (vault_access_check(routes->access, &err) < 0)
        reply_problem(request, err.message, true);
    else if (!routes->access->is_looked_up && text_is_empty(routes->access->client->config->create_from_role))
        reply_problem(request, "the server has not been able to look up its own token; see its log", false);
    else
        create(routes, request, allocation, task);
}

const struct route cluster_vault_routes[] = {
    {METHOD_POST, CLUSTER_VAULT_TOKEN_PATH, CLUSTER_KNOWN_NODE, handle_token},
    {0},
};
