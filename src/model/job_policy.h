/* How a job's work is restarted, moved and replaced. `unset` is 0 in a canonical job. */
#pragma once

#include "base/fields.h"

enum restart_mode {
    RESTART_MODE_FAIL,
    RESTART_MODE_DELAY
};

struct restart_policy {
    uint64_t unset;
    nanos interval;
    int64_t attempts;
    nanos delay;
    enum restart_mode mode;
    bool render_templates;
};

enum delay_function {
    DELAY_CONSTANT,
    DELAY_EXPONENTIAL,
    DELAY_FIBONACCI
};

struct reschedule_policy {
    uint64_t unset;
    int64_t attempts;
    nanos interval;
    nanos delay;
    enum delay_function delay_function;
    nanos max_delay;
    bool unlimited;
};

enum health_source {
    HEALTH_FROM_NOTHING, /* Only in a job's own `update`, which keeps just stagger and max_parallel. */
    HEALTH_FROM_CHECKS,
    HEALTH_FROM_TASK_STATES,
    HEALTH_FROM_OPERATOR, /* "manual" */
};

struct update_strategy {
    uint64_t unset;
    nanos stagger;
    int64_t max_parallel; /* 0 turns deployments off. */
    enum health_source health_check;
    nanos min_healthy_time;
    nanos healthy_deadline;
    nanos progress_deadline;
    int64_t canary;
    bool auto_revert;
    bool auto_promote;
};

struct migrate_strategy {
    uint64_t unset;
    int64_t max_parallel;
    enum health_source health_check;
    nanos min_healthy_time;
    nanos healthy_deadline;
};

/* A later Nomad's spelling. job_canonicalize moves its durations to the group's
 * max_client_disconnect and stop_after_client_disconnect: read those. */
struct disconnect_strategy {
    uint64_t unset;
    nanos lost_after;
    nanos stop_on_client_after;
    bool replace;
    char *reconcile;
};

struct scaling_policy {
    uint64_t unset;
    int64_t min, max;
    struct value policy;
    bool enabled;
    char *type;
    char *id;
    char *namespace;
    struct strmap target;
    uint64_t create_index, modify_index;
};

extern const struct type type_restart_policy, type_reschedule_policy, type_update_strategy,
    type_migrate_strategy, type_disconnect_strategy, type_scaling_policy;
