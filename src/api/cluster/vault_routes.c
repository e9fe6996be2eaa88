#include "api/cluster/vault_routes.h"

#include "base/json.h"
#include "base/log.h"

#include <inttypes.h>

struct vault_issuer {
    struct store *store;
    struct vault_client *vault;
    const char *token;
    char *own_role; /* That the token was made from. */
    bool is_looked_up;

    struct vault_call call;
    struct timer timer;
    unsigned failures;
};

struct creation {
    struct http_request *request;
    struct vault_client *vault;
    char *namespace;
    struct vault_call call;
};

/* ---- The servers' own token ---- */

static void tend_own_token(struct timer *timer);

static void on_own_token(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct vault_issuer *issuer = CONTAINER_OF(call, struct vault_issuer, call);
    if (err) {
        if (issuer->failures++ == 0)
            log_warn("vault", "cannot %s this server's token: %s", issuer->is_looked_up ? "renew" : "look up",
                     err->message);
        timer_set_after(&issuer->timer, vault_retry_delay(issuer->failures), tend_own_token);
        return;
    }
    const struct value *data = value_get(answer, "data");
    nanos ttl = issuer->is_looked_up ? vault_grant_in(answer).ttl : vault_seconds(data, "ttl");
    if (!issuer->is_looked_up)
        issuer->own_role = text_dup(value_get_string(data, "role"));
    /* Less than a second left also reads as 0, but only a token that expires has an expire_time. */
    if (issuer->is_looked_up || value_get_string(data, "expire_time"))
        timer_set_after(&issuer->timer, issuer->is_looked_up ? vault_renewal_delay(MAX(ttl, SECOND)) : 0,
                        tend_own_token);
    issuer->is_looked_up = true;
    issuer->failures = 0;
}

static void tend_own_token(struct timer *timer)
{
    struct vault_issuer *issuer = CONTAINER_OF(timer, struct vault_issuer, timer);
    struct vault_request look_up = {"GET", "auth/token/lookup-self", issuer->token};
    struct vault_request renew = {"POST", "auth/token/renew-self", issuer->token};
    vault_call_start(&issuer->call, issuer->vault, issuer->is_looked_up ? &renew : &look_up, on_own_token);
}

/* ---- Tokens for tasks ---- */

static void reply_problem(struct http_request *request, const char *problem, bool is_final)
{
    struct vault_grant grant = {.problem = (char *)problem, .is_final = is_final};
    http_reply_json(request, &type_vault_grant, &grant, JSON_INTERNAL);
}

static void end_creation(void *context)
{
    struct creation *creation = context;
    vault_call_cancel(&creation->call);
    free(creation->namespace);
    free(creation);
}

/* Vault hands out "root" under any spelling that it folds to that, so its answer is what is judged. */
static bool grants_root(const struct value *answer)
{
    const struct value *policies = value_get(value_get(answer, "auth"), "policies");
    for (size_t i = 0; policies && policies->kind == VALUE_LIST && i < policies->list.len; i++)
        if (policies->list.items[i].kind == VALUE_STRING &&
            text_equal(policies->list.items[i].string, "root"))
            return true;
    return false;
}

static void on_created(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct creation *creation = CONTAINER_OF(call, struct creation, call);
    struct vault_grant grant = vault_grant_in(answer);
    if (err) {
        reply_problem(creation->request, err->message, err->kind == ERROR_INVALID);
    } else if (grants_root(answer)) {
        vault_revoke(creation->vault, grant.token, creation->namespace);
        reply_problem(creation->request, "a task cannot have the \"root\" policy", true);
    } else {
        http_reply_json(creation->request, &type_vault_grant, &grant, JSON_INTERNAL);
    }
    end_creation(creation);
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

static void create(struct vault_issuer *issuer, struct http_request *request,
                   const struct allocation *allocation, const struct task *task)
{
    const struct vault_config *config = issuer->vault->config;
    const char *role = text_or(config->create_from_role, text_or(issuer->own_role, NULL));
    AUTO(free_text) char *path = text_format("auth/token/create%s%s", role ? "/" : "", text_or_empty(role));
    AUTO(value_clear) struct value body = describe_token(allocation, task, role ? 0 : config->task_token_ttl);
    struct creation *creation = NEW(struct creation);
    *creation = (struct creation){request, issuer->vault, text_dup(task->vault->namespace)};
    http_hold(request, end_creation, creation);
    vault_call_start(&creation->call, issuer->vault,
                     &(struct vault_request){"POST", path, issuer->token, task->vault->namespace, &body},
                     on_created);
}

DEFINE_CLEAR(query_clear, struct vault_token_query, type_vault_token_query)

/* The policies come from the stored job, never from the node. */
static void handle_token(struct http_request *request, void *context)
{
    struct vault_issuer *issuer = context;
    AUTO(query_clear) struct vault_token_query query = {0};
    if (!http_decode_body(request, &type_vault_token_query, JSON_INTERNAL, &query))
        return;
    const struct allocation *allocation =
        state_allocation(store_durable(issuer->store), text_or_empty(query.allocation_id));
    bool is_own = allocation && text_equal(allocation->node_id, cluster_caller(request)) &&
                  !allocation_has_ended(allocation);
    const struct task *task =
        is_own ? group_find_task(job_find_group(allocation->job, allocation->task_group), query.task) : NULL;
    if (!task || !task->vault || task->vault->policies.len == 0)
        http_reply_text(request, 403, "this node runs no such task with Vault policies");
    else if (!issuer->vault)
        reply_problem(request, "the servers have no vault { enabled = true }", true);
    else if (text_is_empty(issuer->token))
        reply_problem(request, "the servers have no Vault token: set VAULT_TOKEN, or vault { token }", true);
    else if (!issuer->is_looked_up && text_is_empty(issuer->vault->config->create_from_role))
        reply_problem(request, "the server has not been able to look up its own token; see its log", false);
    else
        create(issuer, request, allocation, task);
}

static const struct route routes[] = {
    {METHOD_POST, CLUSTER_VAULT_TOKEN_PATH, CLUSTER_KNOWN_NODE, handle_token},
    {0},
};

struct vault_issuer *vault_issuer_mount(struct http_server *rpc, struct server *server, struct store *store,
                                        struct vault_client *vault)
{
    struct vault_issuer *issuer = NEW(struct vault_issuer);
    *issuer = (struct vault_issuer){store, vault,
                                    vault ? text_or(vault->config->token, getenv("VAULT_TOKEN")) : NULL};
    cluster_api_mount_routes(rpc, server, routes, issuer);
    if (!text_is_empty(issuer->token))
        tend_own_token(&issuer->timer);
    return issuer;
}

void vault_issuer_free(struct vault_issuer *issuer)
{
    if (!issuer)
        return;
    vault_call_cancel(&issuer->call);
    timer_stop(&issuer->timer);
    free(issuer->own_role);
    free(issuer);
}
