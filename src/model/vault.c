#include "model/vault.h"

#include "base/backoff.h"

#define FIRST_RETRY (250 * MILLISECOND)
#define LONGEST_RETRY (15 * SECOND)

#define AT(member) offsetof(struct vault_config, member)
static const struct field config_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled)},
    {"Addr", "address", &type_string, AT(address)},
    {"Namespace", "namespace", &type_string, AT(namespace)},
    {"TLSCaFile", "ca_file", &type_string, AT(ca_file)},
    {"TLSCaPath", "ca_path", &type_string, AT(ca_path)},
    {"TLSCertFile", "cert_file", &type_string, AT(cert_file)},
    {"TLSKeyFile", "key_file", &type_string, AT(key_file)},
    {"TLSServerName", "tls_server_name", &type_string, AT(tls_server_name)},
    {"TLSSkipVerify", "tls_skip_verify", &type_bool, AT(tls_skip_verify)},
    {"Token", "token", &type_string, AT(token)},
    {"Role", "create_from_role", &type_string, AT(create_from_role)},
    {"TaskTokenTTL", "task_token_ttl", &type_duration, AT(task_token_ttl), .fallback = "72h"},
    {"AllowUnauthenticated", "allow_unauthenticated", &type_bool, AT(allow_unauthenticated),
     .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"JWTAuthBackendPath", "jwt_auth_backend_path", &type_string, AT(jwt_auth_backend_path),
     .fallback = "jwt-nomad"},
    {"DefaultLeaseDuration", "default_lease_duration", &type_duration, AT(default_lease_duration),
     .fallback = "5m"},
    {0},
};
#undef AT
const struct type type_vault_config = STRUCT_TYPE_WITH_UNSET(struct vault_config, config_fields);

static const struct field query_fields[] = {
    {"AllocID", NULL, &type_string, offsetof(struct vault_token_query, allocation_id)},
    {"Task", NULL, &type_string, offsetof(struct vault_token_query, task)},
    {0},
};
const struct type type_vault_token_query = STRUCT_TYPE(struct vault_token_query, query_fields);

#define AT(member) offsetof(struct vault_grant, member)
static const struct field grant_fields[] = {
    {"Token", NULL, &type_string, AT(token)},
    {"TTL", NULL, &type_duration, AT(ttl)},
    {"Problem", NULL, &type_string, AT(problem)},
    {"IsFinal", NULL, &type_bool, AT(is_final)},
    {0},
};
#undef AT
const struct type type_vault_grant = STRUCT_TYPE(struct vault_grant, grant_fields);

bool vault_checks_submitters(const struct vault_config *config)
{
    return config->enabled && !config->allow_unauthenticated;
}

nanos vault_seconds(const struct value *object, const char *key)
{
    const struct value *number = value_get(object, key);
    return number && number->kind == VALUE_INT && number->integer > 0 ? nanos_times(SECOND, number->integer)
                                                                      : 0;
}

bool vault_lists(const struct value *object, const char *key, const char *text)
{
    const struct value *list = value_get(object, key);
    if (list && list->kind == VALUE_LIST)
        vec_each (item, &list->list)
            if (item->kind == VALUE_STRING && text_equal(item->string, text))
                return true;
    return false;
}

struct vault_grant vault_grant_in(const struct value *answer)
{
    const struct value *auth = value_get(answer, "auth");
    const char *token = value_get_string(auth, "client_token");
    if (text_is_empty(token))
        return (struct vault_grant){.problem = (char *)"Vault's answer has no token"};
    return (struct vault_grant){(char *)token, vault_seconds(auth, "lease_duration")};
}

nanos vault_retry_delay(unsigned failures)
{
    return backoff(FIRST_RETRY, failures, LONGEST_RETRY);
}

nanos vault_renewal_delay(nanos ttl)
{
    return ttl > 0 ? ttl / 2 : NANOS_NEVER;
}
