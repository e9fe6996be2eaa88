/* How an agent that is no server follows the catalog: one more call of model/cluster_protocol.h.
 *
 * It asks for what has changed since its index, and waits while nothing has. When the server cannot tell,
 * because the agent is new or too far behind, it sends everything instead, in pages. Those are not of one
 * moment, so the agent uses them only once it has added the changes since the first. */
#pragma once

#include "model/cluster_protocol.h"

#define CLUSTER_CATALOG_CHANGES_PATH CLUSTER_PREFIX "/catalog/changes"
#define CATALOG_CHANGES_WAIT (30 * SECOND)

/* A record's name. The catalog's keys have no numbers. */
struct record_name {
    char *table;
    struct strlist key;
};

/* An agent sends back the position that it was last given. Zeroed, it asks for everything. */
struct catalog_position {
    char *epoch; /* New at each start of a server, since its memory of changes starts there. */
    uint64_t index;
    struct record_name *next; /* Where the next page starts. */
    bool is_copying;          /* The records so far are not yet to be used. */
};

struct catalog_poll {
    struct catalog_position position;
    bool may_wait; /* Not after a failure, so that the agent learns at once that it is in touch again. */
};

struct catalog_change {
    struct record_name name;
    char *record; /* As state/stored.h encodes it. Empty when it was deleted. */
};

struct catalog_changes {
    struct catalog_position position;
    bool starts_copy;
    bool uses_consul; /* The cluster's services go to a real Consul, unless their provider is "nomad". */
    VEC(struct catalog_change) changes;
};

extern const struct type type_record_name, type_catalog_position, type_catalog_poll, type_catalog_changes;

struct key;
struct table;

/* Borrows the name's strings. */
struct key record_name_key(const struct record_name *name);
struct record_name record_name_of(const struct table *table, const void *record);
