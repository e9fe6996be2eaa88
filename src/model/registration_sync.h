/* How a node keeps its entries in the built-in catalog: one more call of model/cluster_protocol.h.
 *
 * A node first asks for its list, which opens a session and ends any earlier one. Changes name that
 * session, so one that the node gave up on can never land after a later one. They are answered with 409
 * when the servers do not know the session: the node then lists again. */
#pragma once

#include "model/cluster_protocol.h"
#include "model/registration.h"

#define CLUSTER_SERVICES_PATH CLUSTER_PREFIX "/services"

struct registration_sync {
    char *session; /* Empty to ask for the list, and then there are no changes. */
    uint64_t
        sequence; /* Rises within a session. A call that does not raise it is a repeat, and gets a 409. */
    /* Whole entries, with their checks' results and their sidecars. One whose allocation has ended, or is
     * not this node's, is passed over. */
    struct registration_list entries;
    struct strlist removals;
};

/* Sent once the changes are durable. */
struct registration_sync_reply {
    char *session;
    struct registration_list entries; /* Only in a list. A sidecar is an entry of its own. */
};

extern const struct type type_registration_sync, type_registration_sync_reply;
