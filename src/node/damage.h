/* Clears away the node's damaged records that nothing will write again, with their directories, so that
 * each is reported at one start and not at all of them. */
#pragma once

#include "node/context.h"
#include "node/directories.h"

/* Zeroed, it is ready. */
struct damage_sweep {
    struct store *store;
    VEC(struct leftover *) leftovers;
};

/* `ids` names all the allocations that the servers have for this node. Only the first call does anything. */
void damage_sweep(struct damage_sweep *sweep, const struct node_context *node, const struct strlist *ids);
void damage_sweep_clear(struct damage_sweep *sweep);
