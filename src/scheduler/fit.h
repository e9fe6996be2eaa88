/* Whether a group fits in what is left of a node, and which ports and cores it gets there. */
#pragma once

#include "base/random.h"
#include "model/job.h"
#include "model/node.h"
#include "scheduler/ledger.h"

/* What a node offers, less what it reserves. */
struct amounts node_capacity(const struct node *node);
struct amounts amounts_needed(const struct group_needs *needs, const struct node *node);
/* "cpu", "memory" or "disk"; NULL when `wanted` is within `capacity`. */
const char *exhausted_dimension(struct amounts wanted, struct amounts capacity);

/* Where a port goes on that node, or NULL when the node lacks its host network. */
const struct node_address *port_address(const struct node *node, const struct port *port);

struct fit_request {
    const struct task_group *group;
    const struct node *node;
    const struct usage *usage;
    const struct allocation *replaced; /* Told to stop in this same step, or NULL. */
    struct random *random;
    bool oversubscribes_memory; /* Otherwise memory_max is ignored. */
};

/* Fills the allocation's resources, and its waits_for with the leavers whose room it takes. The group's
 * amounts must fit beside the live ones. False, with what ran out in `exhausted`, leaves both empty. */
bool fit_assign(const struct fit_request *request, struct allocation *allocation, struct buf *exhausted);
