/* The servers' pure part with a fake clock: a state, a scheduler, and short ways to act on them. */
#pragma once

#include "scheduler/deployment_operations.h"
#include "scheduler/job_operations.h"
#include "scheduler/node_operations.h"
#include "scheduler/run.h"
#include "scheduler/scheduler.h"
#include "unit/unit.h"

struct cluster {
    struct state *state;
    struct scheduler scheduler;
    struct random random;
    nanos now;
    struct list hooks;
    size_t batches; /* That changed something. */
    /* May be set. Called with each batch once it is applied. */
    void (*applied)(struct cluster *cluster, const struct batch *batch);
};

struct cluster cluster_new(uint64_t seed);
void cluster_clear(struct cluster *cluster);

struct transaction cluster_begin(struct cluster *cluster);
/* Fails the test if the batch is past the limits. Clears the transaction. */
void cluster_commit(struct cluster *cluster, struct transaction *tx);
/* Does one piece of what is due, or all of it. */
bool cluster_step(struct cluster *cluster);
void cluster_settle(struct cluster *cluster);
/* Moves the clock, stopping wherever something is due. */
void cluster_wait(struct cluster *cluster, nanos duration);
/* Keeps only what a store would: every record is encoded and read back. */
void cluster_restart(struct cluster *cluster);

/* Runs `call`, an operation on `tx`, and commits it if it gives 0. The value is the operation's. */
#define CLUSTER_TRY(cluster, call)                      \
    ({                                                  \
        struct transaction tx = cluster_begin(cluster); \
        UNUSED struct outcome outcome = {0};            \
        int result_ = (call);                           \
        if (result_ == 0)                               \
            cluster_commit(cluster, &tx);               \
        transaction_clear(&tx);                         \
        result_;                                        \
    })
/* The same for one that must work, and then settles. */
#define CLUSTER_DO(cluster, call)                        \
    do {                                                 \
        assert_int_equal(CLUSTER_TRY(cluster, call), 0); \
        cluster_settle(cluster);                         \
    } while (0)

/* A node with 1000 MHz, 1000 MB and raw_exec, in dc1. `more` is NULL, or JSON members that override. */
struct uuid cluster_add_node(struct cluster *cluster, const char *name, const char *more);
void cluster_lose_node(struct cluster *cluster, const char *id);

/* A canonical, valid job from HCL. */
struct job *job_from(const char *format, ...) PRINTF(1, 2);
/* The job "web" with one group "g", which has `group` in it and a task "t" with `task` in it. The task
 * needs 100 MHz and 100 MB unless it has resources, and `release` goes in its environment. */
struct job *web_job(const char *job, const char *group, const char *task, int release);
/* Takes the job, and settles. The evaluation is borrowed from the state. */
const struct evaluation *cluster_submit(struct cluster *cluster, struct job *job);

void cluster_report(struct cluster *cluster, const struct allocation *allocation, enum client_status status,
                    enum health_verdict verdict);
/* As nodes on which all goes well: ends what was told to stop, and makes what may start healthy. One round.
 */
void cluster_obey(struct cluster *cluster);

/* The job's live allocations by name, as "0:v1 1:v0 1:v1c": index, version, and c for a canary, w for one
 * that waits. Good until the next call. */
const char *cluster_layout(const struct cluster *cluster, const char *job);
#define assert_layout(cluster, expected) assert_string_equal(cluster_layout(cluster, "web"), expected)
/* The newest allocation of "web" with that index. */
const struct allocation *cluster_instance(const struct cluster *cluster, int64_t index);
const struct deployment *cluster_deployment(const struct cluster *cluster);
const struct listing *cluster_listing(const struct cluster *cluster, const char *job);
