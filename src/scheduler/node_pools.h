/* What is done to node pools. */
#pragma once

#include "scheduler/transaction.h"

void node_pools_put_built_in(struct transaction *tx);
/* A node makes its pool by registering. */
void node_pool_ensure(struct transaction *tx, const char *name);

int node_pool_put(struct transaction *tx, const struct node_pool *given, struct error *err);
/* Refused while it has a node, or a job that is not dead. */
int node_pool_delete(struct transaction *tx, const char *name, struct error *err);

/* Refuses a job whose pool does not exist. */
int node_pool_admit(const struct state *state, const struct job *job, struct error *err);
