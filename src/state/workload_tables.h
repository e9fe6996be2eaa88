/* The tables of jobs, nodes and what the scheduler makes of them, with their look-ups.
 * Whatever is returned is borrowed from the state, and NULL when there is none. */
#pragma once

#include "model/deployment.h"
#include "model/evaluation.h"
#include "model/listing.h"
#include "model/node.h"
#include "model/node_pool.h"
#include "model/scheduler_config.h"
#include "state/journals.h"
#include "state/state.h"

extern const struct table job_versions_table; /* struct job, by NUMBERED_KEY(job index, namespace, id) */
extern const struct table submissions_table;  /* struct job_submission, by the same */
extern const struct table listings_table;     /* by KEY(namespace, id) */
extern const struct table summaries_table;    /* struct job_summary, by the same */
extern const struct table node_pools_table;   /* by KEY(name) */
extern const struct table nodes_table, allocations_table, evaluations_table,
    deployments_table; /* by KEY(id) */

extern const struct table scheduler_config_table; /* One struct stored_scheduler_config, by: */
#define SCHEDULER_CONFIG_KEY KEY("cluster")

/* For a store's list, in the order in which they must load. */
#define WORKLOAD_TABLES                                                                       \
    &job_versions_table, &submissions_table, &listings_table, &summaries_table, &nodes_table, \
        &allocations_table, &evaluations_table, &deployments_table, &node_pools_table,        \
        &scheduler_config_table, &journals_table

enum {
    LISTINGS_ON_EVERY_NODE = 1 /* NO_KEY: the system and sysbatch jobs that are not stopped. */
};

enum {
    NODES_BY_DUE = 1 /* NO_KEY: those that need tending, soonest first. */
};

enum {
    ALLOCATIONS_BY_JOB = 1,    /* KEY(namespace, job id) */
    ALLOCATIONS_BY_NODE,       /* KEY(node id), in the order of alloc_modify_index */
    ALLOCATIONS_BY_EVALUATION, /* KEY(evaluation id) */
    ALLOCATIONS_BY_AWAITED,    /* KEY(the first of waits_for) */
    ALLOCATIONS_HANDING_OVER,  /* KEY(namespace, job id) */
};

enum {
    EVALUATIONS_BY_JOB = 1,  /* KEY(namespace, job id), oldest first */
    EVALUATIONS_OPEN_BY_JOB, /* The same, but only the pending and blocked ones. */
    EVALUATIONS_BY_QUEUE,    /* KEY(one of the following) */
};
#define QUEUE_READY "ready"     /* In the order of evaluation_rank. */
#define QUEUE_BLOCKED "blocked" /* The same. */
#define QUEUE_DELAYED "delayed" /* Soonest first. */

/* Lower comes first: by priority, and then by age. */
uint64_t evaluation_rank(const struct evaluation *evaluation);

enum {
    DEPLOYMENTS_BY_JOB = 1, /* KEY(namespace, job id), oldest first */
    DEPLOYMENTS_BY_DUE,     /* NO_KEY: those with a next move, soonest first. */
};

const struct listing *state_listing(const struct state *state, const char *namespace, const char *id);
/* Never NULL. */
const struct scheduler_config *state_scheduler_config(const struct state *state);
/* Reads every job. `owner` is set when the policy is found. */
const struct scaling_policy *state_scaling_policy(const struct state *state, const char *id,
                                                  const struct listing **owner);
const struct job_summary *state_summary(const struct state *state, const char *namespace, const char *id);
const struct job_submission *state_submission(const struct state *state, const struct job *version);
const struct node *state_node(const struct state *state, const char *id);
const struct allocation *state_allocation(const struct state *state, const char *id);
const struct evaluation *state_evaluation(const struct state *state, const char *id);
const struct deployment *state_deployment(const struct state *state, const char *id);

struct cursor state_node_allocations(const struct state *state, const char *node_id);
/* With those of purged jobs of that name: tell them apart with listing_has_version. */
struct cursor state_job_allocations(const struct state *state, const char *namespace, const char *id);
/* The pending and blocked ones. */
struct cursor state_open_evaluations(const struct state *state, const char *namespace, const char *id);
const struct deployment *state_latest_deployment(const struct state *state, const struct listing *listing);

enum {
    JOB_HISTORY_LENGTH = 6
};

struct job_history {
    const struct job *items[JOB_HISTORY_LENGTH + 1]; /* Newest first. */
    size_t len;
};

/* The latest versions, and the latest stable one however old. */
struct job_history state_job_history(const struct state *state, const struct listing *listing);
/* By its Version, among those. */
const struct job *state_job_version(const struct state *state, const struct listing *listing,
                                    uint64_t version);
