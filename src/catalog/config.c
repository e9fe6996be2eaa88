#include "catalog/config.h"

#include "catalog/dns/forward.h"

#include <string.h>

#define LEAF_CERT_TTL_MIN (5 * SECOND)

enum {
    LABEL_MAX_BYTES = 63,
    DOMAIN_MAX_BYTES = 128 /* It leaves room for the names under it. */
};

static const struct type type_catalog_mode = ENUM_TYPE("", "builtin", "consul");

#define AT(member) offsetof(struct catalog_config, member)
static const struct field config_fields[] = {
    {"Mode", "mode", &type_catalog_mode, AT(mode)},
    {"HTTPPort", "http_port", &type_int, AT(http_port), .flags = FIELD_OPTIONAL, .fallback = "8500"},
    {"DNSPort", "dns_port", &type_int, AT(dns_port), .flags = FIELD_OPTIONAL, .fallback = "8600"},
    {"Domain", "domain", &type_string, AT(domain), .fallback = "consul"},
    {"Recursors", "recursors", &type_strlist, AT(recursors)},
    {"LeafCertTTL", "leaf_cert_ttl", &type_duration, AT(leaf_cert_ttl), .fallback = "72h"},
    {0},
};
#undef AT
const struct type type_catalog_config = STRUCT_TYPE_WITH_UNSET(struct catalog_config, config_fields);

static bool is_domain(const char *text)
{
    AUTO(strlist_clear) struct strlist labels = {0};
    strlist_split(&labels, text, '.');
    vec_each (label, &labels) {
        size_t len = strspn(*label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (len == 0 || len > LABEL_MAX_BYTES || (*label)[len])
            return false;
    }
    return labels.len > 0 && strlen(text) <= DOMAIN_MAX_BYTES;
}

void catalog_config_resolve(struct catalog_config *config, const struct setting_check *check)
{
    config->dns_port_was_given = !field_is_unset(&type_catalog_config, config, &config->dns_port);
    type_apply_defaults(&type_catalog_config, config);
    text_lower(config->domain);
    if (text_ends_with(config->domain, "."))
        config->domain[strlen(config->domain) - 1] = '\0';
    if (!is_domain(config->domain))
        setting_refuse(check, "domain", "must be a DNS name of at most %d bytes, such as \"consul\"",
                       DOMAIN_MAX_BYTES);
    if (config->leaf_cert_ttl < LEAF_CERT_TTL_MIN)
        setting_refuse(check, "leaf_cert_ttl", "must be at least %s", duration_text(LEAF_CERT_TTL_MIN).text);
    AUTO(free_vec) struct recursors recursors = {0};
    struct error err;
    if (recursors_parse(&config->recursors, &recursors, &err) < 0)
        setting_refuse(check, "recursors", "is wrong: %s", err.message);
}
