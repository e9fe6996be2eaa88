#include "api/nomad/one_time_tokens.h"

#include "api/nomad/acl.h"
#include "base/entropy.h"
#include "server/secret_hash.h"
#include "server/server.h"

#define LIFETIME (10 * MINUTE)

static const struct field exchange_fields[] = {{"OneTimeSecretID", NULL, &type_string, 0}, {0}};
static const struct type type_exchange = STRUCT_TYPE(char *, exchange_fields);

static void forget(struct one_time_tokens *tokens, size_t at)
{
    free(tokens->items[at].key);
    free(tokens->items[at].value.secret_hash);
    vec_remove(tokens, at);
}

static void forget_expired(struct one_time_tokens *tokens, nanos now)
{
    for (size_t at = tokens->len; at-- > 0;)
        if (tokens->items[at].value.expires_at <= now)
            forget(tokens, at);
}

void one_time_tokens_clear(struct one_time_tokens *tokens)
{
    forget_expired(tokens, NANOS_NEVER);
    vec_clear(tokens);
}

static void serve_issue(struct http_request *request, void *context)
{
    struct nomad_api *api = context;
    if (!require_acls(request, api))
        return;
    const char *accessor_id = ((const struct rights *)request->identity)->grant.accessor_id;
    struct uuid secret = entropy_uuid();
    forget_expired(&api->one_time_tokens, clock_monotonic());
    struct one_time_token *token = map_put(&api->one_time_tokens, accessor_id);
    text_replace(&token->secret_hash, secret_hash(secret.text));
    token->expires_at = clock_monotonic() + LIFETIME;

    struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    json_begin_object(json_key(&json, "OneTimeToken"));
    json_string(json_key(&json, "AccessorID"), accessor_id);
    json_string(json_key(&json, "OneTimeSecretID"), secret.text);
    json_write(json_key(&json, "ExpiresAt"), &type_time, &(nanos){clock_wall() + LIFETIME});
    json_end_object(&json);
    json_end_object(&json);
    http_reply_json_buf(request, 200, &body);
}

/* The token that the secret stood for, or NULL. */
static const struct acl_token *redeem(struct one_time_tokens *tokens, const struct state *state,
                                      const char *secret)
{
    AUTO(free_text) char *hash = secret_hash(text_or_empty(secret));
    forget_expired(tokens, clock_monotonic());
    for (size_t at = 0; at < tokens->len; at++) {
        if (text_equal(tokens->items[at].value.secret_hash, hash)) {
            const struct acl_token *token = state_get(state, &acl_tokens_table, KEY(tokens->items[at].key));
            forget(tokens, at);
            return token;
        }
    }
    return NULL;
}

static void serve_exchange(struct http_request *request, void *context)
{
    struct nomad_api *api = context;
    AUTO(free_text) char *secret = NULL;
    if (!require_acls(request, api) || !http_decode_body(request, &type_exchange, 0, &secret))
        return;
    const struct state *state = store_durable(server_store(api->server));
    const struct acl_token *token = redeem(&api->one_time_tokens, state, secret);
    if (!token) {
        http_reply_text(request, 403, "Permission denied: the one-time token is unknown, used or expired");
        return;
    }
    AUTO(buf_clear) struct buf body = {0};
    struct json_writer json = {.out = &body};
    struct error err;
    json_begin_object(&json);
    if (write_token_with_secret(json_key(&json, "Token"), state, api->keyring, token, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    json_end_object(&json);
    http_reply_json_buf(request, 200, &body);
}

const struct route one_time_token_routes[] = {
    {METHOD_WRITE, "/v1/acl/token/onetime", MAY_SEE_OWN_ACLS, serve_issue},
    {METHOD_WRITE, "/v1/acl/token/onetime/exchange", MAY_ANYONE, serve_exchange},
    {0},
};
