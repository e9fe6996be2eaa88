#include "state/catalog_nodes.h"

#define AT(member) offsetof(struct catalog_node, member)
static const struct field node_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"ShownID", NULL, &type_string, AT(shown_id)},
    {"Name", NULL, &type_string, AT(name)},
    {"FoldedName", NULL, &type_string, AT(folded_name)},
    {"Address", NULL, &type_string, AT(address)},
    {"Datacenter", NULL, &type_string, AT(datacenter)},
    {"TaggedAddresses", NULL, &type_strmap, AT(tagged_addresses)},
    {"Meta", NULL, &type_strmap, AT(meta)},
    {"DescribedIndex", NULL, &type_uint, AT(described_index), .flags = FIELD_NOT_COMPARED},
    {"IsAgent", NULL, &type_bool, AT(is_agent)},
    {"RPCAddress", NULL, &type_string, AT(rpc_address)},
    {"IsLeader", NULL, &type_bool, AT(is_leader)},
    {"Checks", NULL, LIST_OF(&type_health_check), AT(checks)},
    {"CheckStamps", NULL, &type_check_stamps, AT(stamps), .flags = FIELD_NOT_COMPARED},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_catalog_node = STRUCT_TYPE(struct catalog_node, node_fields);

static struct key by_id(const void *record)
{
    return KEY(((const struct catalog_node *)record)->id);
}

static struct key by_name(const void *record)
{
    return KEY(((const struct catalog_node *)record)->folded_name);
}

static struct key by_datacenter(const void *record)
{
    return KEY(((const struct catalog_node *)record)->datacenter);
}

static struct key by_address(const void *record)
{
    return KEY(((const struct catalog_node *)record)->address);
}

static struct key if_serving(const void *record)
{
    const struct catalog_node *node = record;
    return text_is_empty(node->rpc_address) ? NO_KEY : KEY(node->rpc_address);
}

const struct table catalog_nodes_table = {
    "catalog-nodes", &type_catalog_node, 1, {by_id, by_name, by_datacenter, by_address, if_serving}};

static bool same_description(const struct catalog_node *a, const struct catalog_node *b)
{
    struct catalog_node with_checks_of_a = *b;
    with_checks_of_a.checks = a->checks;
    return type_equal(&type_catalog_node, a, &with_checks_of_a);
}

void catalog_nodes_store(struct batch *batch, struct catalog_node *node)
{
    static const struct catalog_node none;
    const struct catalog_node *before = batch_get(batch, &catalog_nodes_table, by_id(node));
    if (!before)
        before = &none;
    text_replace(&node->folded_name, text_lower(text_dup(text_or_empty(node->name))));
    node->described_index = same_description(before, node) ? before->described_index : batch->index;
    check_stamps_renew(&node->checks, &node->stamps, &before->checks, &before->stamps, batch->index);
    if (type_equal(&type_catalog_node, before, node))
        record_unref(node);
    else
        batch_put(batch, &catalog_nodes_table, node);
}

bool check_is_maintenance(const char *check_id)
{
    return text_equal(check_id, NODE_MAINTENANCE_CHECK) ||
           text_starts_with(check_id, SERVICE_MAINTENANCE_PREFIX);
}

bool catalog_node_is_alive(const struct catalog_node *node)
{
    const struct health_check *alive = health_checks_find(&node->checks, CATALOG_ALIVE_CHECK);
    return !alive || alive->status == HEALTH_PASSING;
}

const struct catalog_node *catalog_nodes_find(const struct state *state, const char *name)
{
    AUTO(free_text) char *folded = text_lower(text_dup(text_or_empty(name)));
    const struct catalog_node *found = NULL;
    cursor_each (node, struct catalog_node,
                 state_find(state, &catalog_nodes_table, CATALOG_NODES_BY_NAME, KEY(folded)))
        if (!found || !catalog_node_is_alive(found))
            found = node;
    return found ? found : state_get(state, &catalog_nodes_table, KEY(folded));
}
