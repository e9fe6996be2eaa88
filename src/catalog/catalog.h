/* The built-in catalog as one agent has it: a replica to read, and a way to write. */
#pragma once

#include "catalog/replica.h"
#include "catalog/write.h"

/* The agent owns it, and all in it. */
struct catalog {
    struct replica *replica;
    struct answers *answers;
    struct catalog_sink *sink;
    struct leaves *leaves;                 /* catalog/connect/leaves.h */
    struct outside_checks *outside_checks; /* node/outside_checks.h */
    struct guard *guard;                   /* api/guard.h. NULL while ACLs are off. */

    const char *node_id, *node_name, *datacenter;
    const char *domain;
    bool is_server;
    bool uses_consul; /* Then it holds only the services whose provider is "nomad". */
    nanos cut_off_at; /* Monotonic time since which no server has answered, or 0. */
};

struct catalog_call;

/* Keeps nothing of `write`. Calls `done` once, in a later turn of the loop: on success, only when the replica
 * shows the write. The handle is valid until then. */
struct catalog_call *catalog_submit(struct catalog *catalog, const struct catalog_write *write,
                                    catalog_write_done *done, void *context);
/* The write may still happen. Accepts NULL. */
void catalog_call_cancel(struct catalog_call *call);

/* This agent's own node. NULL until the servers have listed it. */
const struct catalog_node *catalog_self(const struct catalog *catalog);
/* Whether it is this agent's datacenter, or that of any node. */
bool catalog_has_datacenter(const struct catalog *catalog, const char *name);

/* A service's entry with the node that it is on. */
struct instance {
    const struct catalog_entry *entry;
    const struct catalog_node *node;
};

/* Steps a search of entries, passing over any whose node is not listed. Start with a zeroed `instance`. */
bool instances_next(const struct state *state, struct cursor *entries, struct instance *instance);
/* The worst of its own checks and its node's. */
enum health_status instance_status(struct instance instance);
/* Its own address, or else its node's. */
const char *instance_address(struct instance instance);
/* Tags match in any case. */
bool instance_has_tag(struct instance instance, const char *tag);
