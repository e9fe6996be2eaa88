#include "state/catalog_connect.h"

#include <inttypes.h>

#define AT(member) offsetof(struct ca_root, member)
static const struct field root_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Name", NULL, &type_string, AT(name)},
    {"SerialNumber", NULL, &type_uint, AT(serial)},
    {"SigningKeyID", NULL, &type_string, AT(signing_key_id)},
    {"ExternalTrustDomain", NULL, &type_string, AT(cluster_id)},
    {"NotBefore", NULL, &type_time, AT(not_before)},
    {"NotAfter", NULL, &type_time, AT(not_after)},
    {"RootCert", NULL, &type_string, AT(certificate)},
    {"Active", NULL, &type_bool, AT(active)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_ca_root = STRUCT_TYPE(struct ca_root, root_fields);

static struct key root_key(const void *record)
{
    return KEY(((const struct ca_root *)record)->id);
}

const struct table ca_roots_table = {"catalog-ca-roots", &type_ca_root, 1, {root_key}};

static const struct field key_fields[] = {
    {"RootID", NULL, &type_string, offsetof(struct ca_key, root_id)},
    {"Sealed", NULL, &type_bytes, offsetof(struct ca_key, sealed)},
    RECORD_FIELDS,
    {0},
};
const struct type type_ca_key = STRUCT_TYPE(struct ca_key, key_fields);

static struct key key_key(const void *record)
{
    return KEY(((const struct ca_key *)record)->root_id);
}

const struct table ca_keys_table = {"catalog-ca-keys", &type_ca_key, 1, {key_key}};

static const struct type type_action = ENUM_TYPE("", "deny", "allow");

#define AT(member) offsetof(struct intention, member)
static const struct field intention_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Description", NULL, &type_string, AT(description)},
    {"SourceNS", NULL, &type_string, AT(source_namespace), .fallback = "default"},
    {"SourceName", NULL, &type_string, AT(source)},
    {"DestinationNS", NULL, &type_string, AT(destination_namespace), .fallback = "default"},
    {"DestinationName", NULL, &type_string, AT(destination)},
    {"SourceType", NULL, &type_string, AT(source_type), .fallback = "consul"},
    {"Action", NULL, &type_action, AT(action)},
    {"DefaultAddr", NULL, &type_string, AT(default_address)},
    {"DefaultPort", NULL, &type_int, AT(default_port)},
    {"Meta", NULL, &type_strmap, AT(meta)},
    {"Precedence", NULL, &type_int, AT(precedence)},
    {"CreatedAt", NULL, &type_time, AT(created_at)},
    {"UpdatedAt", NULL, &type_time, AT(updated_at)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_intention = STRUCT_TYPE(struct intention, intention_fields);

static struct key intention_key(const void *record)
{
    return KEY(((const struct intention *)record)->id);
}

static struct key intention_by_ends(const void *record)
{
    const struct intention *intention = record;
    return KEY(intention->destination, intention->source);
}

const struct table intentions_table = {
    "catalog-intentions", &type_intention, 1, {intention_key, intention_by_ends}};

const struct ca_root *ca_active_root(const struct state *state)
{
    cursor_each (root, struct ca_root, state_all(state, &ca_roots_table))
        if (root->active)
            return root;
    return NULL;
}

const struct intention *intention_for(const struct state *state, const char *source, const char *destination)
{
    const struct key by_precedence[] = {KEY(destination, source), KEY(destination, INTENTION_ANY),
                                        KEY(INTENTION_ANY, source), KEY(INTENTION_ANY, INTENTION_ANY)};
    const struct intention *found = NULL;
    for (size_t i = 0; !found && i < ARRAY_LEN(by_precedence); i++)
        found = cursor_first(state_find(state, &intentions_table, INTENTIONS_BY_ENDS, by_precedence[i]));
    return found;
}

char *intention_describe(const struct intention *intention)
{
    return text_format("%s %s/%s => %s/%s (ID: %s, Precedence: %" PRId64 ")",
                       intention->action == INTENTION_ALLOWS ? "ALLOW" : "DENY", intention->source_namespace,
                       intention->source, intention->destination_namespace, intention->destination,
                       intention->id, intention->precedence);
}
