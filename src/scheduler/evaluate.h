/* Processing an evaluation. */
#pragma once

#include "scheduler/backlog.h"

/* Closes the gap between the job and its allocations, as far as the batch has room. */
void evaluate_job(struct run *run);

/* That, for a pending or blocked evaluation, and then records the result. False if it is not finished and
 * must be given another transaction. A blocked one that finds nothing new writes nothing. */
bool evaluate(struct transaction *tx, const struct ledger *ledger, struct backlog *backlog,
              const struct evaluation *evaluation);
