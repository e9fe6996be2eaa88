/* Clears away the node's damaged records that nothing will write again, with their directories, so that
 * each is reported at one start and not at all of them.
 *
 * A job's record is only a copy. Allocations that have lost it wait, without a runner, for another. */
#pragma once

#include "node/context.h"
#include "node/directories.h"
#include "node/records.h"

/* Zeroed, it is ready. */
struct damage_sweep {
    struct store *store;
    VEC(struct leftover *) leftovers;
    struct dict jobless; /* Of struct allocation_record, by ID. Nothing claims their runs meanwhile. */
};

/* `ids` names all the allocations that the servers have for this node. Only the first call does anything. */
void damage_sweep(struct damage_sweep *sweep, const struct node_context *node, const struct strlist *ids);
void damage_sweep_clear(struct damage_sweep *sweep);

/* False if the record has its job, and can be restored now. */
bool damage_hold_jobless(struct damage_sweep *sweep, const struct allocation_record *stored);
/* Ends that allocation's wait, and gives it a runner. NULL if it did not wait, or the job is of no use. */
struct allocation_runner *damage_restore_jobless(struct damage_sweep *sweep, struct node_context *node,
                                                 const struct allocation *sent);
/* Those that are not among `ids` get a runner that can only clear them away. */
void damage_give_up_jobless(struct damage_sweep *sweep, struct node_context *node, const struct strlist *ids);
