#include "model/workload.h"

#include <string.h>

#define AT(member) offsetof(struct workload_claims, member)
static const struct field claims_fields[] = {
    {"nomad_namespace", NULL, &type_string, AT(namespace)},
    {"nomad_job_id", NULL, &type_string, AT(job_id)},
    {"nomad_allocation_id", NULL, &type_string, AT(allocation_id)},
    {"nomad_task", NULL, &type_string, AT(task)},
    {"sub", NULL, &type_string, AT(subject)},
    {"aud", NULL, &type_string, AT(audience), .flags = FIELD_OMIT_EMPTY},
    {"jti", NULL, &type_string, AT(id)},
    {"iat", NULL, &type_int, AT(issued_at)},
    {"nbf", NULL, &type_int, AT(not_before)},
    {"exp", NULL, &type_int, AT(expires_at), .flags = FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
const struct type type_workload_claims = STRUCT_TYPE(struct workload_claims, claims_fields);

#define AT(member) offsetof(struct token_order, member)
static const struct field order_fields[] = {
    {"AllocationID", NULL, &type_string, AT(allocation_id)},
    {"Task", NULL, &type_string, AT(task)},
    {"Audience", NULL, &type_string, AT(audience)},
    {"TTL", NULL, &type_duration, AT(ttl)},
    {0},
};
#undef AT
const struct type type_token_order = STRUCT_TYPE(struct token_order, order_fields);

static const struct field token_fields[] = {
    {"JWT", NULL, &type_string, offsetof(struct signed_token, jwt)},
    {0},
};
const struct type type_signed_token = STRUCT_TYPE(struct signed_token, token_fields);

bool is_workload_token(const char *secret)
{
    return text_starts_with(secret, "eyJ") && strchr(secret, '.');
}
