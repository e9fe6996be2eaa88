#include "api/guard.h"

#include "api/cluster/acl_routes.h"
#include "api/cluster/identity_routes.h"
#include "net/server_link.h"
#include "server/secret_hash.h"
#include "server/workload_tokens.h"
#include "state/acl_tables.h"
#include "store/store.h"

#include <strings.h>

/* Longer than a query can block, so that its token is still known when it wakes. */
#define KEPT_UNUSED (15 * MINUTE)

struct guard {
    const struct acl_config *config;
    struct store *store;
    const struct keyring *keyring;
    struct server_link *servers;
    struct dict known;  /* By the hash of a secret. Only tokens that exist, so callers cannot fill it. */
    uint64_t acl_index; /* On a server: what `known` was read at. */
};

struct known_token {
    struct guard *guard;
    char *hash;
    const struct rights *rights;
    struct timer refresh;
    /* The rest is for an agent that is no server. */
    char *jwt; /* NULL unless it is a task's, which the servers cannot find by its hash. */
    nanos used_at;
    struct server_call *call;
};

/* How a request is judged. A record, so that it is freed with the request. */
struct admission {
    struct record record;
    struct guard *guard;
    struct http_request *request;
    guard_rule *rule; /* NULL for a gate, which asks only that the token holds. */
    const void *context;
    char *hash; /* Empty without a token. */
    struct server_call *call;
};

static const struct field admission_fields[] = {
    {"Hash", NULL, &type_string, offsetof(struct admission, hash)},
    {0},
};
static const struct type type_admission = STRUCT_TYPE(struct admission, admission_fields);

/* The token that came with the request, or NULL. */
static const char *request_secret(const struct http_request *request)
{
    static const char scheme[] = "Bearer ";
    const char *bearer = http_header(request, "Authorization");
    bearer =
        bearer && strncasecmp(bearer, scheme, sizeof scheme - 1) == 0 ? bearer + sizeof scheme - 1 : NULL;
    const char *header =
        text_or(http_header(request, "X-Nomad-Token"), http_header(request, "X-Consul-Token"));
    return text_or(header, text_or(bearer, text_or(http_query(request, "token"), NULL)));
}

static const char *request_jwt(const struct http_request *request)
{
    const char *secret = request_secret(request);
    return secret && is_workload_token(secret) ? secret : NULL;
}

/* ---- What is known of tokens ---- */

static void forget(struct known_token *known)
{
    dict_remove(&known->guard->known, known->hash);
    timer_stop(&known->refresh);
    server_call_cancel(known->call);
    record_unref(known->rights);
    free(known->hash);
    free(known->jwt);
    free(known);
}

static void forget_all(struct guard *guard)
{
    dict_each (known, &guard->known, struct known_token)
        forget(known);
    dict_clear(&guard->known);
}

static struct server_call *ask_servers(const struct guard *guard, char *hash, const char *jwt,
                                       void (*done)(void *, void *, const struct error *), void *context)
{
    struct server_request request = {
        .path = jwt ? CLUSTER_TASK_GRANT_PATH : CLUSTER_GRANT_PATH,
        .body_type = jwt ? &type_signed_token : &type_grant_question,
        .body = jwt ? (void *)&(struct signed_token){(char *)jwt} : &(struct grant_question){hash},
        .reply_type = &type_grant_answer,
        .done = done,
        .context = context,
    };
    return server_link_call(guard->servers, &request);
}

static void refresh(struct timer *timer);

static void refresh_later(struct known_token *known)
{
    const struct acl_config *config = known->guard->config;
    nanos ttl = MIN(config->token_ttl, MIN(config->policy_ttl, config->role_ttl));
    timer_set_after(&known->refresh, MAX(ttl, SECOND), refresh);
}

static void lapse(struct timer *timer)
{
    forget(CONTAINER_OF(timer, struct known_token, refresh));
}

/* A NULL grant says that there is no such token. */
static struct known_token *learn(struct guard *guard, const char *hash, const char *jwt,
                                 const struct grant *grant)
{
    struct known_token *known = dict_get(&guard->known, hash);
    if (!grant) {
        if (known)
            forget(known);
        return NULL;
    }
    if (!known) {
        known = NEW(struct known_token);
        *known = (struct known_token){
            .guard = guard, .hash = text_dup(hash), .jwt = text_dup(jwt), .used_at = clock_monotonic()};
        dict_put(&guard->known, hash, known);
    }
    if (!known->rights || !type_equal(&type_grant, &known->rights->grant, grant)) {
        record_unref(known->rights);
        known->rights = rights_new(grant);
    }
    if (!guard->store && !known->call)
        refresh_later(known);
    else if (guard->store && jwt) /* Nothing tells the guard when a task has gone. */
        timer_set_after(&known->refresh, KEPT_UNUSED, lapse);
    return known;
}

static void on_refreshed(void *context, void *reply, const struct error *err)
{
    struct known_token *known = context;
    known->call = NULL;
    if (err && err->kind == ERROR_UNAVAILABLE)
        refresh_later(known);
    else if (err || clock_monotonic() - known->used_at > KEPT_UNUSED)
        forget(known);
    else
        learn(known->guard, known->hash, known->jwt, ((const struct grant_answer *)reply)->grant);
}

static void refresh(struct timer *timer)
{
    struct known_token *known = CONTAINER_OF(timer, struct known_token, refresh);
    known->call = ask_servers(known->guard, known->hash, known->jwt, on_refreshed, known);
}

static struct known_token *look_up(struct guard *guard, const char *hash, const char *jwt)
{
    if (!guard->store)
        return dict_get(&guard->known, hash);
    const struct state *state = store_durable(guard->store);
    if (guard->acl_index != state_acl_index(state))
        forget_all(guard);
    guard->acl_index = state_acl_index(state);
    struct known_token *known = dict_get(&guard->known, hash);
    if (known)
        return workload_grant_has_ended(state, &known->rights->grant) ? learn(guard, hash, jwt, NULL) : known;
    AUTO(grant_clear) struct grant grant = {0};
    bool exists =
        jwt ? workload_token_grant(state, guard->keyring, jwt, &grant) : state_grant(state, hash, &grant);
    return exists ? learn(guard, hash, jwt, &grant) : NULL;
}

/* ---- Requests ---- */

int guard_reconsider(struct http_request *request, struct error *err)
{
    const struct admission *admission = request->admission;
    if (!admission)
        return 0;
    struct known_token *known = look_up(admission->guard, admission->hash, request_jwt(request));
    nanos expires_at = known ? known->rights->grant.expires_at : 0;
    struct error refusal = {0};
    if (!known) {
        error_set(&refusal, "%s",
                  request_jwt(request) ? "the task's token is not valid here, or its allocation has ended"
                                       : "ACL token not found");
    } else if (expires_at && clock_wall() >= expires_at) {
        error_set(&refusal, "ACL token expired");
    } else if (!admission->rule) {
        known->used_at = clock_monotonic();
        return 0;
    } else if (admission->rule(request, known->rights, admission->context, &refusal)) {
        known->used_at = clock_monotonic();
        record_assign(&request->identity, known->rights);
        return 0;
    } else if (!*admission->hash) {
        error_set(&refusal, "this needs an ACL token");
    }
    return error_of_kind(err, ERROR_DENIED, "Permission denied%s%s", *refusal.message ? ": " : "",
                         refusal.message);
}

static bool judge(struct http_request *request)
{
    struct error err;
    if (guard_reconsider(request, &err) == 0)
        return true;
    http_reply_error(request, &err);
    return false;
}

static void on_explained(void *context, void *reply, const struct error *err)
{
    struct admission *admission = context;
    if (err) {
        http_reply_text(admission->request, 503, "cannot check the ACL token: %s", err->message);
        return;
    }
    learn(admission->guard, admission->hash, request_jwt(admission->request),
          ((const struct grant_answer *)reply)->grant);
    if (judge(admission->request))
        (admission->rule ? http_proceed : http_route_again)(admission->request);
}

static void on_hang_up(void *context)
{
    server_call_cancel(((struct admission *)context)->call);
}

bool guard_admit(struct guard *guard, struct http_request *request, guard_rule *rule, const void *context)
{
    if (!guard)
        return true;
    if (guard->store && !store_is_loaded(guard->store)) {
        http_reply_text(request, 503, "cannot check the ACL token: this server has not read its store yet");
        return false;
    }
    const char *secret = request_secret(request);
    AUTO(unref_record) struct admission *admission = record_new(&type_admission);
    *admission = (struct admission){admission->record, guard, request, rule, context};
    admission->hash = secret ? secret_hash(secret) : text_dup("");
    record_assign(&request->admission, admission);
    request->judge = judge;

    if (guard->store || look_up(guard, admission->hash, NULL))
        return judge(request);
    admission->call = ask_servers(guard, admission->hash, request_jwt(request), on_explained, admission);
    http_hold(request, on_hang_up, admission);
    return false;
}

bool guard_authenticate(struct guard *guard, struct http_request *request)
{
    if (guard->config->enabled ? request_secret(request) : request_jwt(request))
        return guard_admit(guard, request, NULL, NULL);
    http_reply_text(request, request_secret(request) ? 403 : 401,
                    "Permission denied: the task API needs a token");
    return false;
}

struct guard *guard_new(const struct acl_config *config, struct store *store, const struct keyring *keyring,
                        struct server_link *servers)
{
    struct guard *guard = NEW(struct guard);
    *guard = (struct guard){config, store, keyring, servers};
    return guard;
}

void guard_free(struct guard *guard)
{
    if (guard)
        forget_all(guard);
    free(guard);
}

const struct acl_config *guard_config(const struct guard *guard)
{
    return guard ? guard->config : NULL;
}
