#include "state/catalog_kv.h"

#define AT(member) offsetof(struct kv_pair, member)
static const struct field pair_fields[] = {
    {"LockIndex", NULL, &type_uint, AT(lock_index)},
    {"Key", NULL, &type_string, AT(key)},
    {"Flags", NULL, &type_uint, AT(flags)},
    {"Value", NULL, &type_bytes, AT(value), .flags = FIELD_NULL_IF_EMPTY},
    {"Session", NULL, &type_string, AT(session), .flags = FIELD_OMIT_EMPTY},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_kv_pair = STRUCT_TYPE(struct kv_pair, pair_fields);

static struct key pair_key(const void *record)
{
    return KEY(((const struct kv_pair *)record)->key);
}

static struct key pair_by_session(const void *record)
{
    const struct kv_pair *pair = record;
    return text_is_empty(pair->session) ? NO_KEY : KEY(pair->session);
}

const struct table kv_table = {"catalog-kv", &type_kv_pair, 1, {pair_key, pair_by_session}};

static const struct type type_behavior = ENUM_TYPE("release", "delete");

static const struct field check_fields[] = {
    {"ID", NULL, &type_string, offsetof(struct session_check, id)},
    {"Namespace", NULL, &type_string, offsetof(struct session_check, namespace)},
    {0},
};
const struct type type_session_check = STRUCT_TYPE(struct session_check, check_fields);

#define AT(member) offsetof(struct catalog_session, member)
static const struct field session_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Name", NULL, &type_string, AT(name)},
    {"NodeID", NULL, &type_string, AT(node_id), .flags = FIELD_INTERNAL},
    {"Node", NULL, &type_string, AT(node_name)},
    {"LockDelay", NULL, &type_duration, AT(lock_delay)},
    {"Behavior", NULL, &type_behavior, AT(behavior)},
    {"TTL", NULL, &type_string, AT(ttl)},
    {"NodeChecks", NULL, &type_strlist, AT(node_checks)},
    {"ServiceChecks", NULL, LIST_OF(&type_session_check), AT(service_checks), .flags = FIELD_NULL_IF_EMPTY},
    {"Checks", NULL, &type_strlist, AT(checks), .flags = FIELD_OMIT_EMPTY},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_catalog_session = STRUCT_TYPE(struct catalog_session, session_fields);

static struct key session_key(const void *record)
{
    return KEY(((const struct catalog_session *)record)->id);
}

static struct key session_by_node(const void *record)
{
    return KEY(((const struct catalog_session *)record)->node_id);
}

const struct table sessions_table = {
    "catalog-sessions", &type_catalog_session, 1, {session_key, session_by_node}};
