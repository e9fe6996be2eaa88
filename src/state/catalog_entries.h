/* The built-in catalog's service entries, each with its checks. */
#pragma once

#include "state/batch.h"
#include "state/check_stamps.h"

struct allocation;

struct catalog_entry {
    struct record record;
    char *node_id;
    char *folded_name;           /* The service's name in lower case, since Consul matches it in any. */
    struct registration service; /* As it was sent: without defaults, and never with a `sidecar`. */
    char *folded_destination;    /* The service that it gives a way into the mesh: as a proxy, or natively. */
    uint64_t service_index;      /* When anything but its checks last changed. */
    struct check_stamps stamps;

    /* Empty for an entry that no allocation made. */
    char *allocation_id, *namespace, *job_id;
    bool is_nomad_provider;
    bool is_direct;        /* Written straight into the catalog, with no agent to add tagged addresses. */
    bool has_foreign_tags; /* Set from outside, as `enable_tag_override` allows. The node's writes keep them.
                            */
};

extern const struct type type_catalog_entry;
extern const struct table catalog_entries_table; /* by KEY(node id, service id) */

enum {
    ENTRIES_BY_NAME = 1,    /* KEY(folded name) */
    ENTRIES_BY_ALLOCATION,  /* KEY(allocation id) */
    ENTRIES_BY_DESTINATION, /* KEY(folded destination) */
    ENTRIES_BY_ADDRESS,     /* KEY(the service's own address) */
    ENTRIES_FROM_OUTSIDE,   /* KEY(node id): those that no allocation made. */
};

/* The only way to write one. Takes a new or edited record, and completes it. One that is already so is not
 * written. */
void catalog_entries_store(struct batch *batch, struct catalog_entry *entry);

/* Stores what a node sent for one of its allocations, and the sidecar as an entry of its own. Checks that
 * others added, such as maintenance mode, stay. An entry that is already so is not written. */
void catalog_entries_put(struct batch *batch, const struct allocation *allocation,
                         const struct registration *sent);
/* Removes an entry that one of the node's allocations made, if it is there. */
void catalog_entries_remove(struct batch *batch, const char *node_id, const char *service_id);
void catalog_entries_remove_allocation(struct batch *batch, const char *allocation_id);
/* Adds copies of the entries that the node's allocations made. */
void catalog_entries_list(const struct state *state, const char *node_id, struct registration_list *out);
