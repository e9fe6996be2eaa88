/* ACL tokens, and the bootstrap that makes the first. */
#include "api/nomad/acl.h"

#include "base/entropy.h"
#include "base/file.h"
#include "base/log.h"
#include "server/secret_hash.h"
#include "store/keyring.h"

#include <inttypes.h>
#include <string.h>

/* So that its holder is told "expired" rather than "not found". */
#define EXPIRED_TOKENS_KEPT HOUR

enum {
    RESET_FILE_MAX_BYTES = 64
};

static char *sealing_purpose(const struct acl_token *token)
{
    return text_format("acl-tokens/%s", token->accessor_id);
}

/* A copy in which roles have their present names, and those that are gone are left out. */
static struct acl_token *with_current_roles(const struct state *state, const struct acl_token *stored)
{
    struct acl_token *token = record_edit(stored);
    for (size_t at = token->roles.len; at-- > 0;) {
        struct acl_link *link = &token->roles.items[at];
        const struct acl_role *role = state_get(state, &acl_roles_table, KEY(link->id));
        text_set(&link->name, role ? role->name : NULL);
        if (!role) {
            free(link->id);
            vec_remove(&token->roles, at);
        }
    }
    return token;
}

static int reveal_secret(const struct keyring *keyring, struct acl_token *token, struct error *err)
{
    AUTO(free_text) char *purpose = sealing_purpose(token);
    AUTO(buf_clear) struct buf secret = {0};
    if (keyring_unseal(keyring, purpose, &token->sealed_secret, &secret, err) < 0)
        return -1;
    text_replace(&token->secret_id, buf_take(&secret));
    return 0;
}

/* ---- Reads ---- */

static void write_token_stub(struct reading *reading, const void *record)
{
    AUTO(unref_record) struct acl_token *token = with_current_roles(reading->state, record);
    json_begin_object(reading->json);
    json_write_except(reading->json, &type_acl_token, token, "SecretID", "ExpirationTTL");
    json_end_object(reading->json);
}

static bool is_asked_for(const struct reading *reading, const void *record)
{
    return !http_query_flag(reading->request, "global") || ((const struct acl_token *)record)->global;
}

static int list_tokens(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&acl_tokens_table, 0, write_token_stub, is_asked_for};
    return reading_list(reading, &kind, err);
}

int write_token_with_secret(struct json_writer *json, const struct state *state,
                            const struct keyring *keyring, const struct acl_token *stored, struct error *err)
{
    AUTO(unref_record) struct acl_token *token = with_current_roles(state, stored);
    if (reveal_secret(keyring, token, err) < 0)
        return -1;
    json_write(json, &type_acl_token, token);
    return 0;
}

static int write_token(struct reading *reading, const char *accessor_id, struct error *err)
{
    const struct acl_token *stored = reading_get(reading, &acl_tokens_table, KEY(accessor_id));
    if (acl_check_found(reading, &acl_tokens_table, stored, "token", err) < 0)
        return -1;
    return write_token_with_secret(reading->json, reading->state, reading->api->keyring, stored, err);
}

static int read_token(struct reading *reading, struct error *err)
{
    return write_token(reading, http_param(reading->request, "id"), err);
}

static int read_own_token(struct reading *reading, struct error *err)
{
    const struct rights *rights = reading->request->identity;
    return write_token(reading, rights->grant.accessor_id, err);
}

/* ---- Writes ---- */

static void give_identity(const struct keyring *keyring, struct acl_token *token, const char *secret)
{
    text_set(&token->accessor_id, entropy_uuid().text);
    AUTO(free_text) char *purpose = sealing_purpose(token);
    token->secret_hash = secret_hash(secret);
    keyring_seal(keyring, purpose, secret, strlen(secret), &token->sealed_secret);
}

/* Takes the token. The answer is a copy with the secret, which learns its indexes from the batch. */
static int store_token(struct writing *writing, struct transaction *tx, struct acl_token *token,
                       struct error *err)
{
    acl_tokens_collect(&tx->batch, tx->now - EXPIRED_TOKENS_KEPT);
    batch_put(&tx->batch, &acl_tokens_table, token);
    struct acl_token *shown = with_current_roles(tx->state, token);
    writing->result = shown;
    return reveal_secret(writing->api->keyring, shown, err);
}

/* Each link names a role by ID or by name, and ends up with the ID. */
static int link_roles(const struct state *state, const struct acl_links *given, struct acl_token *token,
                      struct error *err)
{
    AUTO(strlist_clear) struct strlist ids = {0};
    vec_each (link, given) {
        const char *wanted = text_or(link->id, text_or_empty(link->name));
        int index = text_is_empty(link->id) ? ROLES_BY_NAME : BY_KEY;
        const struct acl_role *role = cursor_first(state_find(state, &acl_roles_table, index, KEY(wanted)));
        if (!role)
            return error_of_kind(err, ERROR_INVALID, "cannot find role %s", wanted);
        if (!strlist_has(&ids, role->id))
            vec_push(&token->roles, (struct acl_link){text_dup(role->id)});
        strlist_add(&ids, role->id);
    }
    return 0;
}

static void copy_expiry(struct acl_token *to, const struct acl_token *from)
{
    to->expiration_time = type_dup(&type_time, from->expiration_time);
    to->expiration_ttl = value_copy(&from->expiration_ttl);
}

static int complete_new(const struct writing *writing, const struct transaction *tx, struct acl_token *token,
                        struct error *err)
{
    const struct acl_token *body = writing->body;
    token->create_time = tx->now;
    copy_expiry(token, body);
    give_identity(writing->api->keyring, token, entropy_uuid().text);
    return acl_token_settle_expiry(token, guard_config(writing->api->guard), err);
}

static int complete_update(const struct writing *writing, const struct acl_token *old,
                           struct acl_token *token, struct error *err)
{
    const struct acl_token *body = writing->body;
    if (token->global != old->global)
        return error_of_kind(err, ERROR_INVALID, "cannot toggle global mode of %s", old->accessor_id);
    if (body->expiration_time && (!old->expiration_time || *body->expiration_time != *old->expiration_time))
        return error_of_kind(err, ERROR_INVALID, "cannot update expiration time");
    token->accessor_id = text_dup(old->accessor_id);
    token->create_time = old->create_time;
    token->secret_hash = text_dup(old->secret_hash);
    buf_add(&token->sealed_secret, old->sealed_secret.data, old->sealed_secret.len);
    copy_expiry(token, old);
    return 0;
}

static int put_token(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct acl_token *body = writing->body;
    if (writing_check_id(writing, body->accessor_id, err) < 0 || acl_token_check(body, err) < 0)
        return -1;
    const char *accessor_id = text_or(writing->id, text_or_empty(body->accessor_id));
    const struct acl_token *old = state_get(tx->state, &acl_tokens_table, KEY(accessor_id));
    if (*accessor_id && !old)
        return error_of_kind(err, ERROR_NOT_FOUND, "ACL token not found");

    AUTO(unref_record) struct acl_token *token = record_new(&type_acl_token);
    token->name = text_dup(body->name);
    token->type = text_dup(body->type);
    token->global = body->global;
    strlist_add_all(&token->policies, &body->policies);
    if (link_roles(tx->state, &body->roles, token, err) < 0 ||
        (old ? complete_update(writing, old, token, err) : complete_new(writing, tx, token, err)) < 0)
        return -1;
    return store_token(writing, tx, TAKE(token), err);
}

/* The refusal does not repeat the ID, in case a secret was given by mistake. */
static int delete_token(struct writing *writing, struct transaction *tx, struct error *err)
{
    const void *token = state_get(tx->state, &acl_tokens_table, KEY(writing->id));
    if (!token)
        return error_of_kind(err, ERROR_INVALID, "Cannot delete nonexistent tokens: give an accessor ID");
    batch_delete(&tx->batch, &acl_tokens_table, token);
    return 0;
}

/* Whoever can write in the server's data directory could read its key as well, so that is proof enough. */
static int check_reset(const char *path, uint64_t reset_index, struct error *err)
{
    AUTO(buf_clear) struct buf text = {0};
    if (file_read(path, RESET_FILE_MAX_BYTES, &text, NULL) < 0 || !text.data)
        return error_of_kind(err, ERROR_INVALID, "ACL bootstrap already done (reset index: %" PRIu64 ")",
                             reset_index);
    uint64_t given = 0;
    if (!text_to_uint(text_trim(text.data), &given) || given != reset_index)
        return error_of_kind(err, ERROR_INVALID,
                             "Invalid bootstrap reset index (specified %" PRIu64 ", reset index: %" PRIu64
                             ")",
                             given, reset_index);
    log_warn("acl", "bootstrapping again, as %s asks", path);
    return 0;
}

static int bootstrap(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct acl_bootstrap_request *body = writing->body;
    const struct record *earlier = cursor_first(state_all(tx->state, &acl_bootstrap_table));
    if (earlier && check_reset(writing->api->acl_reset_file, earlier->modify_index, err) < 0)
        return -1;
    if (!text_is_empty(body->secret) && !uuid_is_valid(body->secret))
        return error_of_kind(err, ERROR_INVALID, "invalid acl token: a secret must be a UUID");

    AUTO(unref_record) struct acl_token *token = record_new(&type_acl_token);
    token->name = text_dup("Bootstrap Token");
    token->type = text_dup("management");
    token->global = true;
    token->create_time = tx->now;
    token->expiration_ttl = value_of_string("");
    give_identity(writing->api->keyring, token, text_or(body->secret, entropy_uuid().text));
    if (cursor_first(state_find(tx->state, &acl_tokens_table, TOKENS_BY_SECRET, KEY(token->secret_hash))))
        return error_of_kind(err, ERROR_INVALID, "a token with that secret exists already");

    struct acl_bootstrap *done = record_new(&type_acl_bootstrap);
    done->accessor_id = text_dup(token->accessor_id);
    batch_put(&tx->batch, &acl_bootstrap_table, done);
    return store_token(writing, tx, TAKE(token), err);
}

const struct route acl_token_routes[] = {
    {METHOD_WRITE, "/v1/acl/bootstrap", MAY_ANYONE, ACL_WRITE(&type_acl_bootstrap_request, bootstrap)},
    {METHOD_GET, "/v1/acl/tokens", MAY_MANAGE, ACL_READ(list_tokens)},
    {METHOD_GET, "/v1/acl/token/self", MAY_SEE_OWN_ACLS, ACL_READ(read_own_token)},
    {METHOD_GET, "/v1/acl/token/:id", MAY_SEE_OWN_ACLS, ACL_READ(read_token)},
    {METHOD_WRITE, "/v1/acl/token", MAY_MANAGE, ACL_WRITE(&type_acl_token, put_token)},
    {METHOD_WRITE, "/v1/acl/token/:id", MAY_MANAGE, ACL_WRITE(&type_acl_token, put_token)},
    {METHOD_DELETE, "/v1/acl/token/:id", MAY_MANAGE, ACL_WRITE(NULL, delete_token)},
    {0},
};
