/* What an evaluation had decided, and had no room for in its batch.
 *
 * Deciding reads all of a job's allocations, so deciding anew for each batch would take time in the square
 * of the job's size. The backlog is only a short cut: it may be dropped at any moment, and the evaluation
 * always ends with a whole pass. Zeroed, it is empty. */
#pragma once

#include "scheduler/run.h"

struct backlog {
    const struct evaluation *evaluation; /* Referenced. */
    uint64_t job_index;                  /* What the decisions rest on, with: */
    enum deployment_status deployment_status;
    uint64_t own_batch; /* The index of the batch that it already accounts for, until that is seen. */
    struct chores chores;
    size_t done;
    struct dict presences; /* The job's live allocations, added up by node and group. */
    bool only_stops;       /* Then no presences are kept. */
};

/* Takes the run's chores, if it has any. */
void backlog_keep(struct backlog *backlog, struct run *run);
/* Does some of the chores. False if it has none for this evaluation. */
bool backlog_work(struct backlog *backlog, struct transaction *tx, const struct ledger *ledger,
                  const struct evaluation *evaluation);
/* Call with each batch, reversed ones too. */
void backlog_observe(struct backlog *backlog, const struct batch *batch);
void backlog_clear(struct backlog *backlog);
