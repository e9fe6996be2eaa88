#include "state/acl_tables.h"

enum {
    COLLECTED_AT_ONCE = 256
};

static struct key policy_key(const void *record)
{
    return KEY(((const struct acl_policy *)record)->name);
}

static struct key role_key(const void *record)
{
    return KEY(((const struct acl_role *)record)->id);
}

static struct key role_name(const void *record)
{
    return KEY(((const struct acl_role *)record)->name);
}

static struct key token_key(const void *record)
{
    return KEY(((const struct acl_token *)record)->accessor_id);
}

static struct key token_secret(const void *record)
{
    return KEY(((const struct acl_token *)record)->secret_hash);
}

static struct key token_expiry(const void *record)
{
    const struct acl_token *token = record;
    return token->expiration_time ? NUMBERED_KEY((uint64_t)*token->expiration_time, "") : NO_KEY;
}

static struct key bootstrap_key(UNUSED const void *record)
{
    return KEY("latest");
}

const struct table acl_policies_table = {"acl-policies", &type_acl_policy, 1, {policy_key}};
const struct table acl_roles_table = {"acl-roles", &type_acl_role, 1, {role_key, role_name}};
const struct table acl_tokens_table = {
    "acl-tokens", &type_acl_token, 1, {token_key, token_secret, token_expiry}};
const struct table acl_bootstrap_table = {"acl-bootstrap", &type_acl_bootstrap, 1, {bootstrap_key}};

uint64_t state_acl_index(const struct state *state)
{
    uint64_t index =
        MAX(state_table_index(state, &acl_policies_table), state_table_index(state, &acl_roles_table));
    return MAX(index, state_table_index(state, &acl_tokens_table));
}

static void grant_policy(const struct state *state, const char *name, struct grant *grant)
{
    const struct acl_policy *policy = state_get(state, &acl_policies_table, KEY(text_or_empty(name)));
    if (policy)
        strmap_set(&grant->policies, policy->name, text_or_empty(policy->rules));
}

bool state_grant(const struct state *state, const char *secret_hash, struct grant *grant)
{
    if (text_is_empty(secret_hash)) {
        grant_policy(state, ACL_ANONYMOUS_POLICY, grant);
        return true;
    }
    const struct acl_token *token =
        cursor_first(state_find(state, &acl_tokens_table, TOKENS_BY_SECRET, KEY(secret_hash)));
    if (!token)
        return false;
    grant->accessor_id = text_dup(token->accessor_id);
    grant->is_management = acl_token_is_management(token);
    grant->expires_at = token->expiration_time ? *token->expiration_time : 0;
    vec_each (name, &token->policies)
        grant_policy(state, *name, grant);
    vec_each (link, &token->roles) {
        const struct acl_role *role = state_get(state, &acl_roles_table, KEY(link->id));
        if (!role)
            continue;
        strlist_add(&grant->role_ids, role->id);
        vec_each (policy, &role->policies)
            grant_policy(state, policy->name, grant);
    }
    return true;
}

void acl_tokens_collect(struct batch *batch, nanos time)
{
    struct cursor tokens = state_find(batch->base, &acl_tokens_table, TOKENS_BY_EXPIRY, NO_KEY);
    for (size_t count = 0; count < COLLECTED_AT_ONCE; count++) {
        const struct acl_token *token = cursor_next(&tokens);
        if (!token || *token->expiration_time >= time)
            return;
        batch_delete(batch, &acl_tokens_table, token);
    }
}
