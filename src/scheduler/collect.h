/* Garbage collection: deletes what has ended, once it is old enough and nothing needs it. */
#pragma once

#include "scheduler/transaction.h"

/* How long each is kept after its last change. Zeroed, nothing is kept. */
struct retention {
    nanos job, evaluation, batch_evaluation, deployment, node;
};

/* One pass over all tables. Start it as `{.retention = ...}`. */
struct collection {
    struct retention retention;
    size_t phase;
    const void *resume_at; /* A reference to the record that is next. */
};

/* Looks at a bounded number of records. True when the pass is complete. */
bool collection_step(struct collection *collection, struct transaction *tx);
void collection_clear(struct collection *collection);
