#include "catalog/write.h"

static const struct type type_operation =
    ENUM_TYPE("barrier", "register-service", "deregister-service", "register-check", "deregister-check",
              "report-check", "register-on-node", "deregister-on-node", "set-key", "acquire-key",
              "release-key", "delete-key", "delete-keys", "create-session", "renew-session",
              "destroy-session", "create-root", "sign-leaf", "set-intention", "delete-intention");

static const struct field placed_check_fields[] = {
    {"ServiceID", NULL, &type_string, offsetof(struct placed_check, service_id)},
    {"Check", NULL, &type_health_check, offsetof(struct placed_check, check)},
    {0},
};
static const struct type type_placed_check = STRUCT_TYPE(struct placed_check, placed_check_fields);

#define AT(member) offsetof(struct catalog_write, member)
static const struct field write_fields[] = {
    {"Operation", NULL, &type_operation, AT(operation)},
    {"ID", NULL, &type_string, AT(id)},
    {"Service", NULL, &type_registration, AT(service)},
    {"ReplacesChecks", NULL, &type_bool, AT(replaces_checks)},
    {"Check", NULL, &type_health_check, AT(check)},
    {"Checks", NULL, LIST_OF(&type_placed_check), AT(checks)},
    {"Node", NULL, &type_catalog_node, AT(node)},
    {"KeepsNode", NULL, &type_bool, AT(keeps_node)},
    {"Pair", NULL, &type_kv_pair, AT(pair)},
    {"CAS", NULL, POINTER_TO(&type_uint), AT(cas)},
    {"Session", NULL, &type_catalog_session, AT(session)},
    {"PublicKey", NULL, &type_string, AT(public_key)},
    {"Intention", NULL, &type_intention, AT(intention)},
    {0},
};
#undef AT
const struct type type_catalog_write = STRUCT_TYPE(struct catalog_write, write_fields);

#define AT(member) offsetof(struct catalog_result, member)
static const struct field result_fields[] = {
    {"Index", NULL, &type_uint, AT(index)},         {"Declined", NULL, &type_bool, AT(declined)},
    {"Text", NULL, &type_string, AT(text)},         {"Error", NULL, &type_string, AT(error)},
    {"ErrorKind", NULL, &type_int, AT(error_kind)}, {0},
};
#undef AT
const struct type type_catalog_result = STRUCT_TYPE(struct catalog_result, result_fields);
