#include "model/job_placement.h"

#include "model/job_tables.h"

#define AT(member) offsetof(struct constraint, member)
static const struct field constraint_fields[] = {
    {"LTarget", "attribute", &type_string, AT(attribute)},
    {"RTarget", "value", &type_string, AT(value)},
    {"Operand", "operator", &type_string, AT(operand)},
    {0},
};
#undef AT
const struct type type_constraint = STRUCT_TYPE(struct constraint, constraint_fields);

#define AT(member) offsetof(struct affinity, member)
static const struct field affinity_fields[] = {
    {"LTarget", "attribute", &type_string, AT(attribute)},
    {"RTarget", "value", &type_string, AT(value)},
    {"Operand", "operator", &type_string, AT(operand)},
    {"Weight", "weight", &type_int, AT(weight), .flags = FIELD_OPTIONAL, .fallback = "50"},
    {0},
};
#undef AT
const struct type type_affinity = STRUCT_TYPE_WITH_UNSET(struct affinity, affinity_fields);

#define AT(member) offsetof(struct spread_target, member)
static const struct field spread_target_fields[] = {
    {"Value", NULL, &type_string, AT(value), .flags = FIELD_LABEL},
    {"Percent", "percent", &type_int, AT(percent)},
    {0},
};
#undef AT
static const struct type type_spread_target = STRUCT_TYPE(struct spread_target, spread_target_fields);

#define AT(member) offsetof(struct spread, member)
static const struct field spread_fields[] = {
    {"Attribute", "attribute", &type_string, AT(attribute)},
    {"Weight", "weight", &type_int, AT(weight), .flags = FIELD_OPTIONAL, .fallback = "50"},
    {"SpreadTarget", "target", LIST_OF(&type_spread_target), AT(targets), .flags = BLOCKS},
    {0},
};
#undef AT
const struct type type_spread = STRUCT_TYPE_WITH_UNSET(struct spread, spread_fields);

static const struct {
    const char *operand;
    enum operator_kind kind;
} operators[] = {
    {"=", OPERATOR_EQUAL},
    {"==", OPERATOR_EQUAL},
    {"is", OPERATOR_EQUAL},
    {"!=", OPERATOR_NOT_EQUAL},
    {"not", OPERATOR_NOT_EQUAL},
    {"<", OPERATOR_LESS},
    {"<=", OPERATOR_LESS_OR_EQUAL},
    {">", OPERATOR_GREATER},
    {">=", OPERATOR_GREATER_OR_EQUAL},
    {"regexp", OPERATOR_REGEXP},
    {"version", OPERATOR_VERSION},
    {"semver", OPERATOR_SEMVER},
    {"set_contains", OPERATOR_SET_CONTAINS_ALL},
    {"set_contains_all", OPERATOR_SET_CONTAINS_ALL},
    {"set_contains_any", OPERATOR_SET_CONTAINS_ANY},
    {"is_set", OPERATOR_IS_SET},
    {"is_not_set", OPERATOR_IS_NOT_SET},
    {"distinct_hosts", OPERATOR_DISTINCT_HOSTS},
    {"distinct_property", OPERATOR_DISTINCT_PROPERTY},
};

enum operator_kind operator_of(const char *operand)
{
    for (size_t i = 0; i < ARRAY_LEN(operators); i++)
        if (text_equal(operators[i].operand, operand))
            return operators[i].kind;
    return OPERATOR_UNKNOWN;
}

const char *operator_suggest(const char *operand)
{
    struct suggestion suggestion = {.word = text_or_empty(operand)};
    for (size_t i = 0; i < ARRAY_LEN(operators); i++)
        suggestion_offer(&suggestion, operators[i].operand);
    return suggestion.best;
}
