#include "catalog/config.h"

static const struct type type_catalog_mode = ENUM_TYPE("", "builtin", "consul");

#define AT(member) offsetof(struct catalog_config, member)
static const struct field config_fields[] = {
    {"Mode", "mode", &type_catalog_mode, AT(mode)},
    {"HTTPPort", "http_port", &type_int, AT(http_port), .flags = FIELD_OPTIONAL, .fallback = "8500"},
    {"DNSPort", "dns_port", &type_int, AT(dns_port), .flags = FIELD_OPTIONAL, .fallback = "8600"},
    {"Domain", "domain", &type_string, AT(domain), .fallback = "consul"},
    {"Recursors", "recursors", &type_strlist, AT(recursors)},
    {0},
};
#undef AT
const struct type type_catalog_config = STRUCT_TYPE_WITH_UNSET(struct catalog_config, config_fields);
