/* The built-in catalog's nodes: muster's own agents, and machines that were registered by hand. */
#pragma once

#include "state/batch.h"
#include "state/check_stamps.h"

/* The check that says whether an agent is alive, under the name that Consul's clients look for. */
#define CATALOG_ALIVE_CHECK "serfHealth"
#define NODE_MAINTENANCE_CHECK "_node_maintenance"
/* The service's ID follows. */
#define SERVICE_MAINTENANCE_PREFIX "_service_maintenance:"
/* Servers are listed under this service name, which is also its ID. */
#define CATALOG_SERVER_SERVICE "consul"

struct catalog_node {
    struct record record;
    char *id;       /* An agent's own, or made from the name. */
    char *shown_id; /* For a node that is no agent: what it was registered with, if anything. */
    char *name, *folded_name;
    char *address, *datacenter;
    struct strmap tagged_addresses, meta;
    uint64_t described_index; /* When one of the above last changed. */

    bool is_agent;
    char *rpc_address; /* Of a server: "host:port". */
    bool is_leader;
    struct health_checks checks; /* They count for each of its services too. */
    struct check_stamps stamps;
};

extern const struct type type_catalog_node;
extern const struct table catalog_nodes_table; /* by KEY(id) */

enum {
    CATALOG_NODES_BY_NAME = 1,   /* KEY(folded name) */
    CATALOG_NODES_BY_DATACENTER, /* KEY(datacenter) */
    CATALOG_NODES_BY_ADDRESS,    /* KEY(address) */
    CATALOG_NODES_SERVING,       /* NO_KEY: the servers. */
};

/* The only way to write one. Takes a new or edited record, and completes it. One that is already so is not
 * written. */
void catalog_nodes_store(struct batch *batch, struct catalog_node *node);

/* By name in any case, or else by ID. Of several with one name, a live one is preferred. */
const struct catalog_node *catalog_nodes_find(const struct state *state, const char *name);
bool check_is_maintenance(const char *check_id);
bool catalog_node_is_alive(const struct catalog_node *node);
