#include "api/nomad/vault_check.h"

#include "api/nomad/writing.h"
#include "server/vault_access.h"

struct inquiry {
    struct http_request *request;
    struct nomad_api *api;
    struct vault_claim (*read_claim)(const struct http_request *request, const struct nomad_api *api);
    void (*serve)(struct http_request *request, void *api);
    struct vault_call call;
};

static void claim_clear(struct vault_claim *claim)
{
    record_unref(claim->job);
    free(claim->token);
}

/* A policy of the same name in another Vault namespace is another policy. */
static void list_wanted(const struct job *job, const char *own_namespace, struct strlist *policies)
{
    if (!job)
        return;
    vec_each (group, &job->groups) {
        vec_each (task, &group->tasks) {
            if (!task->vault)
                continue;
            const char *namespace = text_or(task->vault->namespace, own_namespace);
            bool is_own = text_equal(namespace, own_namespace);
            vec_each (policy, &task->vault->policies)
                vec_push(policies,
                         is_own ? text_lower(text_dup(text_or_empty(*policy)))
                                : text_format("%s (in namespace %s)", text_or_empty(*policy), namespace));
        }
    }
    strlist_sort_unique(policies);
}

static bool holds(const struct value *token, const char *policy)
{
    return vault_lists(token, "policies", policy) || vault_lists(token, "identity_policies", policy);
}

static int judge(const struct inquiry *inquiry, const struct value *token, struct error *err)
{
    if (!store_is_leading(server_store(inquiry->api->server)))
        return error_of_kind(err, ERROR_UNAVAILABLE,
                             "the leader changed while Vault was being asked: try again");
    AUTO(claim_clear) struct vault_claim claim = inquiry->read_claim(inquiry->request, inquiry->api);
    AUTO(strlist_clear) struct strlist wanted = {0}, lacking = {0};
    list_wanted(claim.job, inquiry->api->vault->client->config->namespace, &wanted);
    vec_each (policy, &wanted)
        if (!holds(token, *policy) && !holds(token, "root"))
            strlist_add(&lacking, *policy);
    if (lacking.len == 0)
        return 0;
    AUTO(free_text) char *names = strlist_join(&lacking, ", ");
    return error_set(err, "Vault token doesn't allow access to the following policies: %s", names);
}

static void end_inquiry(void *context)
{
    struct inquiry *inquiry = context;
    vault_call_cancel(&inquiry->call);
    free(inquiry);
}

static void on_looked_up(struct vault_call *call, struct value *answer, const struct error *err)
{
    AUTO(free_memory) struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    struct error refusal;
    if (err)
        http_reply_text(inquiry->request, STATUS_REFUSED, "failed to lookup Vault token: %s", err->message);
    else if (judge(inquiry, value_get(answer, "data"), &refusal) < 0)
        http_reply_error(inquiry->request, &refusal);
    else
        inquiry->serve(inquiry->request, inquiry->api);
}

void serve_if_vault_allows(struct http_request *request, struct nomad_api *api,
                           struct vault_claim (*read_claim)(const struct http_request *request,
                                                            const struct nomad_api *api),
                           void (*serve)(struct http_request *request, void *api))
{
    const struct vault_client *client = api->vault->client;
    AUTO(claim_clear) struct vault_claim claim = {0};
    AUTO(strlist_clear) struct strlist wanted = {0};
    if (client && vault_checks_submitters(client->config)) {
        claim = read_claim(request, api);
        list_wanted(claim.job, client->config->namespace, &wanted);
    }
    struct error err;
    if (wanted.len == 0) {
        serve(request, api);
    } else if (text_is_empty(claim.token)) { /* Asked about no token, Vault would describe the server's. */
        http_reply_text(request, STATUS_REFUSED,
                        "Vault used in the job but missing Vault token: set VAULT_TOKEN, or -vault-token");
    } else if (vault_access_check(api->vault, &err) < 0) {
        http_reply_error(request, &err);
    } else {
        struct inquiry *inquiry = NEW(struct inquiry);
        *inquiry = (struct inquiry){request, api, read_claim, serve};
        AUTO(value_clear) struct value body = {0};
        value_set(&body, "token", value_of_string(claim.token));
        http_hold(request, end_inquiry, inquiry);
        vault_access_call(api->vault, &inquiry->call,
                          (struct vault_request){"POST", "auth/token/lookup", .body = &body}, on_looked_up);
    }
}
