/* Draining a node. The pace at which a service leaves is set where its group's budget is, in
 * scheduler/reconcile_moves.c; here are the drain's start, its deadline, its system jobs and its end. */
#pragma once

#include "scheduler/transaction.h"

struct drain_order {
    const struct drain_spec *spec; /* NULL cancels a drain. */
    bool mark_eligible;            /* When it cancels. */
    const struct strmap *meta;     /* May be NULL. */
    const char *accessor_id;       /* Of the token that asked. May be NULL. */
};

int node_set_drain(struct transaction *tx, const char *id, const struct drain_order *order,
                   struct error *err);

/* Does what is due for a draining node, which may be nothing. */
void drain_advance(struct transaction *tx, const struct node *node);
/* The allocation has come up: evaluates its job, if a drain may have been waiting for that. */
void drain_notice(struct transaction *tx, const struct allocation *allocation);
