#include "state/acl_tables.h"

#include "model/variable.h"

enum {
    COLLECTED_AT_ONCE = 256
};

static struct key policy_key(const void *record)
{
    return KEY(((const struct acl_policy *)record)->name);
}

static struct key policy_job(const void *record)
{
    const struct acl_workload *bound = ((const struct acl_policy *)record)->workload;
    return bound && !text_is_empty(bound->job_id) ? KEY(bound->namespace, bound->job_id) : NO_KEY;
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

const struct table acl_policies_table = {"acl-policies", &type_acl_policy, 1, {policy_key, policy_job}};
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

void state_task_grant(const struct state *state, const struct allocation *allocation, const char *task,
                      struct grant *grant)
{
    struct acl_workload own = {allocation->namespace, (char *)variable_owner(allocation->job),
                               allocation->task_group, (char *)task};
    grant->workload = type_dup(&type_acl_workload, &own);
    grant->allocation_id = text_dup(allocation->id);
    cursor_each (policy, struct acl_policy,
                 state_find(state, &acl_policies_table, POLICIES_BY_JOB, KEY(own.namespace, own.job_id)))
        if (text_equal(text_or(policy->workload->group, own.group), own.group) &&
            text_equal(text_or(policy->workload->task, own.task), own.task))
            grant_policy(state, policy->name, grant);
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
