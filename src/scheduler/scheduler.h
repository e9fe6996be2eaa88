/* Decides what the servers do next. All work that is due can be read from the state, so a scheduler that
 * is opened after a restart, or on a new leader, carries on where the last one stopped. */
#pragma once

#include "scheduler/backlog.h"
#include "scheduler/ledger.h"
#include "scheduler/transaction.h"

struct scheduler {
    struct ledger ledger;
    struct backlog backlog;
    /* No deployment fails for being late before this, so that nodes can first report what they found while
     * the servers were away. */
    nanos patient_until;
    struct strlist ended;  /* Allocations that others may have finished waiting for. */
    struct strlist nodes;  /* Those whose drain, disconnection or purge may have moved on. */
    bool retries_blocked;  /* Room has come free, so the blocked evaluations each get a turn: */
    uint64_t blocked_rank; /* those from this rank on are still to come. */
};

void scheduler_open(struct scheduler *scheduler, const struct state *state);
void scheduler_close(struct scheduler *scheduler);

/* Call with each batch, reversed ones too, once it has been applied to the state. True if the batch may
 * have changed what is due. */
bool scheduler_observe(struct scheduler *scheduler, const struct state *state, const struct batch *batch);

/* Gives the blocked evaluations another turn, as after a write that was taken back. */
void scheduler_retry_blocked(struct scheduler *scheduler);

/* Does one piece of what is due, which may change nothing. False when nothing was. */
bool scheduler_step(struct scheduler *scheduler, struct transaction *tx);

/* The wall-clock time at which something is next due, if the state stays as it is; or NANOS_NEVER. */
nanos scheduler_next_due(const struct scheduler *scheduler, const struct state *state);
