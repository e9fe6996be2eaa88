#include "api/cluster/identity_routes.h"

#include "api/cluster/acl_routes.h"
#include "server/workload_tokens.h"

DEFINE_CLEAR(token_order_clear, struct token_order, type_token_order)

static void issue_token(struct http_request *request, void *context)
{
    const struct identity_routes *routes = context;
    AUTO(token_order_clear) struct token_order order = {0};
    if (!http_decode_body(request, &type_token_order, JSON_INTERNAL, &order))
        return;
    struct error err;
    AUTO(signed_token_clear) struct signed_token token = {0};
    token.jwt = workload_token_issue(routes->server, routes->keyring, cluster_caller(request), &order, &err);
    if (token.jwt)
        http_reply_json(request, &type_signed_token, &token, JSON_INTERNAL);
    else
        http_reply_error(request, &err);
}

static void explain_token(struct http_request *request, void *context)
{
    const struct identity_routes *routes = context;
    AUTO(signed_token_clear) struct signed_token token = {0};
    if (!http_decode_body(request, &type_signed_token, JSON_INTERNAL, &token))
        return;
    AUTO(grant_clear) struct grant grant = {0};
    bool holds =
        workload_token_grant(store_durable(server_store(routes->server)), routes->keyring, token.jwt, &grant);
    http_reply_json(request, &type_grant_answer, &(struct grant_answer){holds ? &grant : NULL},
                    JSON_INTERNAL);
}

const struct route cluster_identity_routes[] = {
    {METHOD_POST, CLUSTER_TOKEN_PATH, CLUSTER_KNOWN_NODE, issue_token},
    {METHOD_POST, CLUSTER_TASK_GRANT_PATH, CLUSTER_KNOWN_NODE, explain_token},
    {0},
};
