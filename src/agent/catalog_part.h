/* Wires the built-in catalog into an agent. Every agent has it, since `provider = "nomad"` needs it beside a
 * real Consul too; only its ports depend on the mode. */
#pragma once

#include "agent/config.h"
#include "state/catalog_tables.h" /* CATALOG_TABLES, for the server's store. */

struct catalog_part;

/* Borrowed. Whatever the agent lacks is NULL. */
struct catalog_neighbours {
    struct server *server;
    struct http_server *http, *rpc;
    struct keyring *keyring;
    struct node_runtime *node;
    struct server_link *servers;
    struct guard *guard;
    struct roster *roster;
};

/* Takes the catalog's ports, before anything else has run. An agent that is no server takes them later, when
 * it has learnt from its servers which registry is in use. */
struct catalog_part *catalog_part_open(const struct agent_config *config, struct tls *tls,
                                       const char *data_dir, struct error *err);
/* For the node's own use, whatever the ports and the mode: Consul's API, and Nomad's service routes. */
struct http_client *catalog_part_client(const struct catalog_part *part);
/* Once the server and the node are open. Returns what the API reads. */
struct catalog *catalog_part_start(struct catalog_part *part, const struct catalog_neighbours *neighbours);
/* After the other HTTP servers are closed and the node is freed, and before the link and the store go.
 * Accepts NULL. */
void catalog_part_close(struct catalog_part *part);
