#include "model/acl.h"

#include "model/acl_policy.h"

#include <string.h>

enum {
    NAME_MAX_BYTES = 128,
    DESCRIPTION_MAX_BYTES = 256
};

#define AT(member) offsetof(struct acl_config, member)
static const struct field config_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled)},
    {"TokenTTL", "token_ttl", &type_duration, AT(token_ttl), .fallback = "30s"},
    {"PolicyTTL", "policy_ttl", &type_duration, AT(policy_ttl), .fallback = "30s"},
    {"RoleTTL", "role_ttl", &type_duration, AT(role_ttl), .fallback = "30s"},
    {"TokenMinExpirationTTL", "token_min_expiration_ttl", &type_duration, AT(token_min_expiration_ttl),
     .fallback = "1m"},
    {"TokenMaxExpirationTTL", "token_max_expiration_ttl", &type_duration, AT(token_max_expiration_ttl),
     .fallback = "24h"},
    {0},
};
#undef AT
const struct type type_acl_config = STRUCT_TYPE(struct acl_config, config_fields);

#define AT(member) offsetof(struct acl_workload, member)
static const struct field workload_fields[] = {
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"Group", NULL, &type_string, AT(group)},
    {"Task", NULL, &type_string, AT(task)},
    {0},
};
#undef AT
const struct type type_acl_workload = STRUCT_TYPE(struct acl_workload, workload_fields);

#define AT(member) offsetof(struct acl_policy, member)
static const struct field policy_fields[] = {
    {"Name", NULL, &type_string, AT(name)},
    {"Description", NULL, &type_string, AT(description)},
    {"Rules", NULL, &type_string, AT(rules)},
    {"JobACL", NULL, POINTER_TO(&type_acl_workload), AT(workload)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_acl_policy = STRUCT_TYPE(struct acl_policy, policy_fields);

static const struct field link_fields[] = {
    {"ID", NULL, &type_string, offsetof(struct acl_link, id), .flags = FIELD_OMIT_EMPTY},
    {"Name", NULL, &type_string, offsetof(struct acl_link, name)},
    {0},
};
static const struct type type_link = STRUCT_TYPE(struct acl_link, link_fields);
const struct type type_acl_links = {
    .kind = TYPE_LIST, .size = sizeof(struct acl_links), .element = &type_link};

#define AT(member) offsetof(struct acl_role, member)
static const struct field role_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Name", NULL, &type_string, AT(name)},
    {"Description", NULL, &type_string, AT(description)},
    {"Policies", NULL, &type_acl_links, AT(policies)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_acl_role = STRUCT_TYPE(struct acl_role, role_fields);

#define AT(member) offsetof(struct acl_token, member)
static const struct field token_fields[] = {
    {"AccessorID", NULL, &type_string, AT(accessor_id)},
    {"SecretID", NULL, &type_string, AT(secret_id), .flags = FIELD_NOT_STORED},
    {"Name", NULL, &type_string, AT(name)},
    {"Type", NULL, &type_string, AT(type)},
    {"Policies", NULL, &type_strlist, AT(policies), .flags = FIELD_NULL_IF_EMPTY},
    {"Roles", NULL, &type_acl_links, AT(roles), .flags = FIELD_NULL_IF_EMPTY},
    {"Global", NULL, &type_bool, AT(global)},
    {"CreateTime", NULL, &type_time, AT(create_time)},
    {"ExpirationTime", NULL, POINTER_TO(&type_time), AT(expiration_time)},
    {"ExpirationTTL", NULL, &type_value, AT(expiration_ttl)},
    {"SecretHash", NULL, &type_string, AT(secret_hash), .flags = FIELD_INTERNAL},
    {"SealedSecret", NULL, &type_bytes, AT(sealed_secret), .flags = FIELD_INTERNAL},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_acl_token = STRUCT_TYPE(struct acl_token, token_fields);

static const struct field bootstrap_fields[] = {
    {"AccessorID", NULL, &type_string, offsetof(struct acl_bootstrap, accessor_id)},
    RECORD_FIELDS,
    {0},
};
const struct type type_acl_bootstrap = STRUCT_TYPE(struct acl_bootstrap, bootstrap_fields);

static const struct field bootstrap_request_fields[] = {
    {"BootstrapSecret", NULL, &type_string, offsetof(struct acl_bootstrap_request, secret)},
    {0},
};
const struct type type_acl_bootstrap_request =
    STRUCT_TYPE(struct acl_bootstrap_request, bootstrap_request_fields);

static int check_length(const char *what, const char *text, size_t most, struct error *err)
{
    if (strlen(text_or_empty(text)) > most)
        return error_of_kind(err, ERROR_INVALID, "the %s is longer than %zu bytes", what, most);
    return 0;
}

static int check_name(const char *name, struct error *err)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";
    if (text_is_empty(name) || name[strspn(name, allowed)] || strlen(name) > NAME_MAX_BYTES)
        return error_of_kind(err, ERROR_INVALID,
                             "invalid name '%.200s': use 1 to %d letters, digits and dashes",
                             text_or_empty(name), NAME_MAX_BYTES);
    return 0;
}

static int check_binding(const struct acl_workload *workload, struct error *err)
{
    const char *parts[][2] = {{"namespace", workload->namespace},
                              {"job ID", workload->job_id},
                              {"group", workload->group},
                              {"task", workload->task}};
    for (size_t i = 1; i < ARRAY_LEN(parts); i++)
        if (!text_is_empty(parts[i][1]) && text_is_empty(parts[i - 1][1]))
            return error_of_kind(err, ERROR_INVALID, "%s must be set to set %s", parts[i - 1][0],
                                 parts[i][0]);
    return 0;
}

int acl_policy_check(const struct acl_policy *policy, struct error *err)
{
    if (check_name(policy->name, err) < 0 ||
        check_length("description", policy->description, DESCRIPTION_MAX_BYTES, err) < 0 ||
        check_length("policy", policy->rules, ACL_RULES_MAX_BYTES, err) < 0)
        return -1;
    if (policy->workload && check_binding(policy->workload, err) < 0)
        return -1;

    AUTO(rules_clear) struct rules rules = {0};
    AUTO(diagnostics_clear) struct diagnostics problems = {0};
    if (acl_policy_parse(policy->name, policy->rules, &rules, &problems) == 0)
        return 0;
    AUTO(buf_clear) struct buf report = {0};
    diagnostics_render(&problems, SEVERITY_ERROR, &report);
    return error_of_kind(err, ERROR_INVALID, "failed to parse rules:\n%s", buf_text(&report));
}

int acl_role_check(const struct acl_role *role, struct error *err)
{
    if (role->policies.len == 0)
        return error_of_kind(err, ERROR_INVALID, "a role needs at least one policy");
    if (check_name(role->name, err) < 0)
        return -1;
    return check_length("description", role->description, DESCRIPTION_MAX_BYTES, err);
}

bool acl_token_is_management(const struct acl_token *token)
{
    return text_equal(token->type, "management");
}

int acl_token_check(const struct acl_token *token, struct error *err)
{
    bool is_linked = token->policies.len > 0 || token->roles.len > 0;
    if (!acl_token_is_management(token) && !text_equal(token->type, "client"))
        return error_of_kind(err, ERROR_INVALID, "token type must be client or management");
    if (acl_token_is_management(token) && is_linked)
        return error_of_kind(err, ERROR_INVALID,
                             "management token cannot be associated with policies or roles");
    if (!acl_token_is_management(token) && !is_linked)
        return error_of_kind(err, ERROR_INVALID, "client token missing policies or roles");
    return check_length("name", token->name, DESCRIPTION_MAX_BYTES, err);
}

static bool read_ttl(const struct value *given, nanos *ttl)
{
    *ttl = given->kind == VALUE_INT ? given->integer : 0;
    if (given->kind == VALUE_STRING)
        return text_is_empty(given->string) || duration_parse(given->string, ttl);
    return given->kind == VALUE_INT || given->kind == VALUE_NULL;
}

int acl_token_settle_expiry(struct acl_token *token, const struct acl_config *config, struct error *err)
{
    nanos ttl;
    if (!read_ttl(&token->expiration_ttl, &ttl))
        return error_of_kind(err, ERROR_INVALID, "ExpirationTTL must be a duration, such as \"8h\"");
    value_clear(&token->expiration_ttl);
    token->expiration_ttl = value_of_string(ttl ? duration_text(ttl).text : "");
    nanos until = token->expiration_time ? *token->expiration_time : 0;
    free(TAKE(token->expiration_time));
    if (!ttl && !until)
        return 0;

    nanos life = until ? MAX(until, 0) - token->create_time : ttl;
    if (life < config->token_min_expiration_ttl || life > config->token_max_expiration_ttl)
        return error_of_kind(err, ERROR_INVALID,
                             "a token must expire from %s to %s in the future, not %s: see "
                             "token_min_expiration_ttl and token_max_expiration_ttl",
                             duration_text(config->token_min_expiration_ttl).text,
                             duration_text(config->token_max_expiration_ttl).text, duration_text(life).text);
    token->expiration_time = NEW(nanos);
    *token->expiration_time = nanos_add(token->create_time, life);
    return 0;
}
