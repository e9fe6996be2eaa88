/* An evaluation: one occasion on which the scheduler looks at a job, and what came of it. */
#pragma once

#include "base/record.h"
#include "model/placement.h"

enum evaluation_status {
    EVALUATION_PENDING, /* Due now, or at `wait_until`. */
    EVALUATION_BLOCKED, /* Waits for room. */
    EVALUATION_COMPLETE,
    EVALUATION_FAILED,
    EVALUATION_CANCELED
};

enum evaluation_trigger {
    TRIGGER_JOB_REGISTER,
    TRIGGER_JOB_DEREGISTER,
    TRIGGER_JOB_SCALING,
    TRIGGER_PERIODIC_JOB,
    TRIGGER_NODE_UPDATE,
    TRIGGER_NODE_DRAIN,
    TRIGGER_ALLOC_STOP,
    TRIGGER_ALLOC_FAILURE,
    TRIGGER_QUEUED_ALLOCS,
    TRIGGER_ROLLING_UPDATE,
    TRIGGER_DEPLOYMENT_WATCHER,
    TRIGGER_RECONNECT,
    TRIGGER_DISCONNECT_TIMEOUT,
};

struct evaluation {
    struct record record;
    char *id, *namespace, *job_id;
    char *type; /* The job's. */
    int64_t priority;
    enum evaluation_trigger triggered_by;
    uint64_t job_modify_index;
    char *node_id, *deployment_id;
    bool force_reschedule, no_shutdown_delay; /* What the operator asked of this one. */

    enum evaluation_status status;
    char *status_description;
    nanos wait_until;
    char *previous_eval, *next_eval, *blocked_eval;
    struct placement_failures failures;
    struct counts queued_allocations; /* By group. */
    uint64_t snapshot_index;
    nanos create_time, modify_time;
};

extern const struct type type_evaluation, type_evaluation_status, type_evaluation_trigger;

/* Neither pending nor blocked. */
bool evaluation_has_ended(const struct evaluation *evaluation);
