#include "catalog/write.h"

static const struct type type_operation = ENUM_TYPE("barrier");

#define AT(member) offsetof(struct catalog_write, member)
static const struct field write_fields[] = {
    {"Operation", NULL, &type_operation, AT(operation)},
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
