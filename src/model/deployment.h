/* A deployment: the way of one version of a service job to a verdict. */
#pragma once

#include "base/record.h"

enum deployment_status {
    DEPLOYMENT_RUNNING,
    DEPLOYMENT_PAUSED,
    DEPLOYMENT_FAILED,
    DEPLOYMENT_SUCCESSFUL,
    DEPLOYMENT_CANCELLED
};

struct deployment_group {
    bool auto_revert, auto_promote, promoted;
    nanos progress_deadline;
    nanos require_progress_by; /* Wall-clock, so that it holds across restarts. 0 for no deadline. */
    int64_t desired_total, desired_canaries;
    int64_t placed, unhealthy; /* Ever. */
    int64_t healthy;           /* And still running. */
    bool has_deferred_work;    /* The scheduler has more to do once an allocation is healthy. */
    struct strlist placed_canaries;
};

/* Something that was decided about it after its start. */
struct deployment_turn {
    nanos time;
    enum deployment_status status;
    char *text;
};

struct deployment {
    struct record record;
    char *id, *namespace, *job_id;
    uint64_t job_version, job_modify_index, job_spec_modify_index, job_create_index;
    MAP(struct deployment_group) groups;
    enum deployment_status status;
    char *status_description;
    VEC(struct deployment_turn) turns; /* The latest few, oldest first. */
    int64_t eval_priority;
    nanos create_time, modify_time;
};

extern const struct type type_deployment, type_deployment_status;

/* Running or paused. False for NULL. */
bool deployment_is_active(const struct deployment *deployment);
/* NULL when `deployment` is, or does not cover the group. */
const struct deployment_group *deployment_group(const struct deployment *deployment, const char *name);
bool deployment_group_awaits_promotion(const struct deployment_group *group);
/* Whether it has all the healthy allocations that it can have without a promotion. */
bool deployment_group_is_ready(const struct deployment_group *group);
bool deployment_awaits_promotion(const struct deployment *deployment);

/* Notes it with the status that the deployment has now. */
void deployment_add_turn(struct deployment *deployment, const char *text, nanos now);

/* Gives the group its whole progress deadline anew. */
void deployment_group_extend(struct deployment_group *group, nanos now);

enum deployment_move {
    DEPLOYMENT_DO_NOTHING,
    DEPLOYMENT_DO_SUCCEED,
    DEPLOYMENT_DO_PROMOTE,
    DEPLOYMENT_DO_FAIL_UNHEALTHY,
    DEPLOYMENT_DO_FAIL_LATE,
};

/* What comes next if nothing else happens, and when: 0 for at once, NANOS_NEVER for nothing. It follows
 * from the record alone, so a restart changes neither. */
enum deployment_move deployment_next_move(const struct deployment *deployment, nanos *due);
