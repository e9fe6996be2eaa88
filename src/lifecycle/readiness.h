/* Judges, once, whether an allocation is healthy enough for a deployment or a drain to go on.
 *
 * Healthy means everything that the job declares, at once, for min_healthy_time without a break, and
 * by healthy_deadline. Step it after every step of the allocation's machine, whenever a check changes,
 * and at readiness_deadline. */
#pragma once

#include "lifecycle/allocation_machine.h"

enum readiness_verdict {
    READINESS_UNJUDGED,
    READINESS_HEALTHY,
    READINESS_TASK_FAILED,
    READINESS_TOO_LATE,
};

/* All of it is stored. Times are monotonic. Zeroed, it begins at its next step. */
struct readiness {
    enum readiness_verdict verdict;
    nanos began;
    nanos well_since; /* 0 while something is amiss. */
};

extern const struct type type_readiness;

struct readiness_policy {
    enum health_source source; /* HEALTH_FROM_NOTHING when the node does not judge. */
    nanos min_healthy_time;
    nanos healthy_deadline;
};

/* The group's `update` in a deployment, and its `migrate` outside one. */
struct readiness_policy readiness_policy_of(const struct task_group *group, bool in_deployment);

struct readiness_input {
    struct readiness_policy policy;
    const struct task_group *group;
    const struct allocation_machine *machine;
    bool checks_pass; /* Every declared check is registered, and has a real, acceptable result. */
    nanos now;
};

/* Whether a step could still give a verdict. */
bool readiness_is_open(const struct readiness *readiness, const struct readiness_input *input);
void readiness_step(struct readiness *readiness, const struct readiness_input *input);
nanos readiness_deadline(const struct readiness *readiness, const struct readiness_input *input);

/* Whether this task is as a healthy allocation needs it. */
bool readiness_task_is_well(const struct task *task, const struct task_machine *machine);
