/* What nodes tell the servers, and what is done to nodes. */
#pragma once

#include "model/cluster_protocol.h"
#include "scheduler/drain.h"
#include "scheduler/node_loss.h"

/* Makes it ready, with the description that it gave. Nothing is written if nothing has changed.
 * The caller has checked the secret. */
int node_register(struct transaction *tx, const struct node *given, const char *secret_hash,
                  struct error *err);
/* For a heartbeat: makes a node that was down ready again. */
void node_revive(struct transaction *tx, const struct node *node);
int node_set_eligibility(struct transaction *tx, const char *id, enum node_eligibility eligibility,
                         struct error *err);
/* Evaluates the jobs that have allocations there, and the system jobs. */
int node_evaluate(struct transaction *tx, const char *id, struct error *err);

/* Several may share a transaction. One about an unknown allocation, or another node's, is ignored. */
void node_report(struct transaction *tx, const char *node_id, const struct allocation_report *report);
/* Takes the reasons in it: an operation of its own, since both together may not fit in a batch. */
void node_report_reasons(struct transaction *tx, const char *node_id, const struct allocation_report *report);

/* Whether the allocation may restart now, within its group's budget. Asking again is harmless. */
bool restart_slot_take(struct transaction *tx, const struct allocation *allocation);
void restart_slot_release(struct transaction *tx, const struct allocation *allocation);
