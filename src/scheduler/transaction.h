/* A batch of changes to jobs, nodes and allocations, with all that follows from them.
 *
 * Every operation in this folder takes one, reads the state through it and writes only to it. So the
 * server, a dry run and the simulation share all decisions. One operation goes in one transaction,
 * unless its comment says otherwise. After an operation has failed, drop the transaction. */
#pragma once

#include "base/list.h"
#include "base/random.h"
#include "state/batch.h"
#include "state/workload_tables.h"

/* Lets another part of the server, such as the catalog, add its own changes to the very batch that ends
 * an allocation or loses a node. Each callback may be NULL. */
struct transaction_hook {
    /* It has become complete, failed or lost. */
    void (*allocation_ended)(struct transaction_hook *hook, struct batch *batch,
                             const struct allocation *allocation);
    /* It is down: its allocations have ended, in this batch or in earlier ones. */
    void (*node_lost)(struct transaction_hook *hook, struct batch *batch, const struct node *node);
    /* It is being deleted. */
    void (*node_collected)(struct transaction_hook *hook, struct batch *batch, const struct node *node);
    struct link link;
};

struct transaction {
    struct batch batch;
    const struct state *state; /* Without the batch. */
    nanos now;                 /* Wall-clock. */
    struct random *random;
    const struct list *hooks; /* May be NULL. */
    struct dict woken;        /* The jobs that this batch gives an evaluation. */
};

struct transaction transaction_start(const struct state *state, nanos now, struct random *random,
                                     const struct list *hooks);
/* Brings the status of the jobs that it touched up to date. Call it last, before the batch is applied. */
void transaction_finish(struct transaction *tx);
void transaction_clear(struct transaction *tx);

/* The rest is for operations. These four see the batch. */
const struct listing *transaction_listing(const struct transaction *tx, const char *namespace,
                                          const char *id);
const struct allocation *transaction_allocation(const struct transaction *tx, const char *id);
const struct evaluation *transaction_evaluation(const struct transaction *tx, const char *id);
const struct deployment *transaction_deployment(const struct transaction *tx, const char *id);

/* The only way to write an allocation. It takes the reference, keeps the job's summary and the deployment's
 * counts true, and calls the hooks. */
void transaction_put_allocation(struct transaction *tx, struct allocation *allocation);
/* The same, for a change that its node must hear of. */
void transaction_send_allocation(struct transaction *tx, struct allocation *allocation);

struct deployment *transaction_edit_deployment(struct transaction *tx, const struct deployment *deployment);

/* A pending evaluation that is already in the batch, for the caller to complete. */
struct evaluation *transaction_add_evaluation(struct transaction *tx, const struct job *job,
                                              enum evaluation_trigger trigger);
/* The same, unless the job is gone or one is ready for it already: then NULL. */
struct evaluation *transaction_wake_job(struct transaction *tx, const char *namespace, const char *id,
                                        enum evaluation_trigger trigger);
/* The same, because of what has happened to the allocation or its node. */
void transaction_wake_for(struct transaction *tx, const struct allocation *allocation,
                          enum evaluation_trigger trigger);

/* What an operation has to tell its caller. */
struct outcome {
    struct uuid eval_id; /* Empty when it made none, as for a periodic job. */
    uint64_t job_modify_index;
    bool source_dropped; /* The submission did not fit in one write with its job. */
    bool reverted;       /* A failed deployment was rolled back, to: */
    uint64_t reverted_version;
};

void outcome_set_evaluation(struct outcome *outcome, const struct evaluation *evaluation);
