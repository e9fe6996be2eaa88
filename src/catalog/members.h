/* How muster's own agents become nodes of the catalog. */
#pragma once

#include "model/node.h"
#include "state/catalog_tables.h"

struct catalog_server {
    const char *id; /* Its node's, if it is one too. */
    const char *name, *datacenter;
    const char *http_address, *rpc_address; /* As advertised: "host:port". */
    bool is_leader;
};

/* Lists a node as the servers know it now. */
void catalog_list_node(struct batch *batch, const struct node *node);
/* Lists these as the servers, and no others. `as_service` also lists them under CATALOG_SERVER_SERVICE. */
void catalog_list_servers(struct batch *batch, const struct catalog_server *servers, size_t count,
                          bool as_service);
/* Removes a node with its entries, unless it is a server. False when the batch filled up first. */
bool catalog_remove_node(struct batch *batch, const char *id);
