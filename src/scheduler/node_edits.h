/* Small steps that the operations on nodes share. */
#pragma once

#include "scheduler/transaction.h"

#define NODE_EVENT_CLUSTER "Cluster"

/* NULL, with ERROR_NOT_FOUND, when there is none. */
const struct node *node_find(const struct transaction *tx, const char *id, struct error *err);
/* `node` is the batch's own. */
void node_set_status(struct transaction *tx, struct node *node, enum node_status status, const char *event);
void node_wake_system_jobs(struct transaction *tx, const struct node *node);
