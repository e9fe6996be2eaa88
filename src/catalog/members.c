#include "catalog/members.h"

#include "base/address.h"
#include "state/workload_tables.h"

/* Every Consul agent has it, so no client expects one without meta. */
#define SEGMENT_KEY "consul-network-segment"

static struct catalog_node *edit_agent(const struct batch *batch, const char *id)
{
    const struct catalog_node *listed = batch_get(batch, &catalog_nodes_table, KEY(id));
    struct catalog_node *node = listed ? record_edit(listed) : record_new(&type_catalog_node);
    text_set(&node->id, id);
    text_set(&node->shown_id, id);
    strmap_set(&node->meta, SEGMENT_KEY, "");
    node->is_agent = true;
    return node;
}

static void describe(struct catalog_node *node, const char *name, const char *datacenter,
                     const char *http_address, bool alive)
{
    text_set(&node->name, name);
    text_set(&node->datacenter, datacenter);
    char *host = NULL;
    uint16_t port = 0;
    host_port_split(text_or_empty(http_address), &host, &port);
    text_replace(&node->address, host);

    strmap_clear(&node->tagged_addresses);
    strmap_set(&node->tagged_addresses, "lan", text_or_empty(host));
    strmap_set(&node->tagged_addresses, "wan", text_or_empty(host));
    struct ip ip;
    if (ip_parse(text_or_empty(host), &ip)) {
        strmap_set(&node->tagged_addresses, ip.family == AF_INET ? "lan_ipv4" : "lan_ipv6", host);
        strmap_set(&node->tagged_addresses, ip.family == AF_INET ? "wan_ipv4" : "wan_ipv6", host);
    }
    health_checks_set(&node->checks, &(struct health_check){
                                         .id = (char *)CATALOG_ALIVE_CHECK,
                                         .name = (char *)"Serf Health Status",
                                         .status = alive ? HEALTH_PASSING : HEALTH_CRITICAL,
                                         .output = (char *)(alive ? "Agent alive and reachable"
                                                                  : "Agent not live or unreachable"),
                                     });
}

void catalog_list_node(struct batch *batch, const struct node *node)
{
    struct catalog_node *listed = edit_agent(batch, node->id);
    describe(listed, node->name, node->datacenter, node->http_address,
             node->status != NODE_DOWN && node->status != NODE_DISCONNECTED);
    strmap_clear(&listed->meta);
    strmap_set(&listed->meta, SEGMENT_KEY, "");
    vec_each (pair, &node->meta)
        if (!text_starts_with(pair->key, "connect.")) /* Settings of sidecars, not facts about the node. */
            strmap_set(&listed->meta, pair->key, pair->value);
    catalog_nodes_store(batch, listed);
}

static void unlist_service(struct batch *batch, const char *node_id)
{
    const struct catalog_entry *entry =
        batch_get(batch, &catalog_entries_table, KEY(node_id, CATALOG_SERVER_SERVICE));
    if (entry)
        batch_delete(batch, &catalog_entries_table, entry);
}

static void list_service(struct batch *batch, const struct catalog_server *server)
{
    AUTO(free_text) char *host = NULL;
    uint16_t port = 0;
    host_port_split(server->rpc_address, &host, &port);
    const struct catalog_entry *listed =
        batch_get(batch, &catalog_entries_table, KEY(server->id, CATALOG_SERVER_SERVICE));
    struct catalog_entry *entry = listed ? record_edit(listed) : record_new(&type_catalog_entry);
    text_set(&entry->node_id, server->id);
    text_set(&entry->service.id, CATALOG_SERVER_SERVICE);
    text_set(&entry->service.name, CATALOG_SERVER_SERVICE);
    entry->service.port = port;
    strmap_set(&entry->service.meta, "muster_version", MUSTER_VERSION);
    catalog_entries_store(batch, entry);
}

static void unlist_server(struct batch *batch, const char *id)
{
    struct catalog_node *node = edit_agent(batch, id);
    text_set(&node->rpc_address, NULL);
    node->is_leader = false;
    catalog_nodes_store(batch, node);
    unlist_service(batch, id);
    if (!state_node(batch->base, id))
        catalog_remove_node(batch, id);
}

void catalog_list_servers(struct batch *batch, const struct catalog_server *servers, size_t count,
                          bool as_service)
{
    AUTO(strlist_clear) struct strlist ids = {0};
    for (const struct catalog_server *server = servers; server < servers + count; server++) {
        strlist_add(&ids, server->id);
        struct catalog_node *node = edit_agent(batch, server->id);
        describe(node, server->name, server->datacenter, server->http_address, true);
        text_set(&node->rpc_address, server->rpc_address);
        node->is_leader = server->is_leader;
        catalog_nodes_store(batch, node);
        if (as_service)
            list_service(batch, server);
        else
            unlist_service(batch, server->id);
    }
    cursor_each (node, struct catalog_node,
                 state_find(batch->base, &catalog_nodes_table, CATALOG_NODES_SERVING, NO_KEY))
        if (!strlist_has(&ids, node->id))
            unlist_server(batch, node->id);
}

bool catalog_remove_node(struct batch *batch, const char *id)
{
    const struct catalog_node *node = batch_get(batch, &catalog_nodes_table, KEY(id));
    if (!node || !text_is_empty(node->rpc_address))
        return true;
    cursor_each (entry, struct catalog_entry,
                 state_find(batch->base, &catalog_entries_table, BY_KEY, KEY(id))) {
        if (batch_is_full(batch))
            return false;
        batch_delete(batch, &catalog_entries_table, entry);
    }
    batch_delete(batch, &catalog_nodes_table, node);
    return true;
}
