#include "catalog/changes.h"

#include "state/table.h"

static const struct field name_fields[] = {
    {"Table", NULL, &type_string, offsetof(struct record_name, table)},
    {"Key", NULL, &type_strlist, offsetof(struct record_name, key)},
    {0},
};
const struct type type_record_name = STRUCT_TYPE(struct record_name, name_fields);

#define AT(member) offsetof(struct catalog_position, member)
static const struct field position_fields[] = {
    {"Epoch", NULL, &type_string, AT(epoch)},
    {"Index", NULL, &type_uint, AT(index)},
    {"Next", NULL, POINTER_TO(&type_record_name), AT(next)},
    {"IsCopying", NULL, &type_bool, AT(is_copying)},
    {0},
};
#undef AT
const struct type type_catalog_position = STRUCT_TYPE(struct catalog_position, position_fields);

static const struct field poll_fields[] = {
    {"Position", NULL, &type_catalog_position, offsetof(struct catalog_poll, position)},
    {"MayWait", NULL, &type_bool, offsetof(struct catalog_poll, may_wait)},
    {0},
};
const struct type type_catalog_poll = STRUCT_TYPE(struct catalog_poll, poll_fields);

static const struct field change_fields[] = {
    {"Name", NULL, &type_record_name, offsetof(struct catalog_change, name)},
    {"Record", NULL, &type_string, offsetof(struct catalog_change, record)},
    {0},
};
static const struct type type_change = STRUCT_TYPE(struct catalog_change, change_fields);

#define AT(member) offsetof(struct catalog_changes, member)
static const struct field changes_fields[] = {
    {"Position", NULL, &type_catalog_position, AT(position)},
    {"StartsCopy", NULL, &type_bool, AT(starts_copy)},
    {"UsesConsul", NULL, &type_bool, AT(uses_consul)},
    {"Changes", NULL, LIST_OF(&type_change), AT(changes)},
    {0},
};
#undef AT
const struct type type_catalog_changes = STRUCT_TYPE(struct catalog_changes, changes_fields);

struct key record_name_key(const struct record_name *name)
{
    struct key key = {.count = MIN(name->key.len, (size_t)KEY_MAX_PARTS)};
    for (size_t i = 0; i < key.count; i++)
        key.parts[i] = name->key.items[i];
    return key;
}

struct record_name record_name_of(const struct table *table, const void *record)
{
    struct record_name name = {.table = text_dup(table->name)};
    struct key key = table->keys[BY_KEY](record);
    for (size_t i = 0; i < key.count; i++)
        strlist_add(&name.key, key.parts[i]);
    return name;
}
