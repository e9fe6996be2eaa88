/* Nodes that have gone silent, or for good.
 *
 * An allocation on a silent node is lost at once, unless its group is patient. Then it is unknown until its
 * node reports on it or its `lost_at` comes, and the node is disconnected, not down, while it has such. */
#pragma once

#include "scheduler/transaction.h"

/* For a ready node that has missed its heartbeat. False if that takes another transaction. */
bool node_lose(struct transaction *tx, const struct node *node);
/* Loses all its allocations and deletes it; the scheduler finishes what one batch cannot. A node that is
 * alive then registers anew. */
int node_purge(struct transaction *tx, const char *id, struct error *err);
/* Gives up the allocations whose time has come, and carries a purge on. It may change nothing. */
void node_loss_advance(struct transaction *tx, const struct node *node);
/* For one whose allocations have all ended. */
void node_delete(struct transaction *tx, const struct node *node);

/* For one that has not ended. */
void allocation_lose(struct transaction *tx, const struct allocation *allocation,
                     enum evaluation_trigger trigger);
/* Only sets the statuses of a copy. */
void allocation_mark_lost(struct allocation *allocation);
