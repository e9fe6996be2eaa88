#include "model/node_pool.h"

#include <string.h>

enum {
    NAME_MAX_BYTES = 128,
    DESCRIPTION_MAX_BYTES = 256
};

#define AT(member) offsetof(struct node_pool, member)
static const struct field pool_fields[] = {
    {"Name", "name", &type_string, AT(name), .flags = FIELD_LABEL},
    {"Description", "description", &type_string, AT(description)},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = FIELD_NULL_IF_EMPTY},
    {"SchedulerConfiguration", "scheduler_config", &type_value, AT(scheduler_configuration),
     .flags = FIELD_BLOCK},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_node_pool = STRUCT_TYPE(struct node_pool, pool_fields);

bool node_pool_is_built_in(const char *name)
{
    return text_equal(name, NODE_POOL_DEFAULT) || text_equal(name, NODE_POOL_ALL);
}

static int check_name(const char *name, struct error *err)
{
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    if (len == 0 || name[len] || len > NAME_MAX_BYTES)
        return error_of_kind(err, ERROR_INVALID,
                             "invalid node pool \"%s\": use 1 to %d letters, digits, dashes and underscores",
                             name, NAME_MAX_BYTES);
    return 0;
}

int node_pool_check(const struct node_pool *pool, struct error *err)
{
    if (check_name(text_or_empty(pool->name), err) < 0)
        return -1;
    if (strlen(text_or_empty(pool->description)) > DESCRIPTION_MAX_BYTES)
        return error_of_kind(err, ERROR_INVALID, "a node pool's description may have at most %d bytes",
                             DESCRIPTION_MAX_BYTES);
    if (pool->scheduler_configuration.kind != VALUE_NULL)
        return error_of_kind(err, ERROR_INVALID,
                             "muster does not support a scheduler_config for one node pool");
    return 0;
}

int node_pool_check_for_node(const char *name, struct error *err)
{
    if (text_equal(name, NODE_POOL_ALL))
        return error_of_kind(err, ERROR_INVALID,
                             "a node cannot be in the node pool \"all\", which is for jobs");
    return check_name(text_or_empty(name), err);
}
