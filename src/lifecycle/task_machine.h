/* One task's way from waiting to dead. Only the allocation's machine drives it.
 *
 * There is one way down, whatever the reason: withdraw its services, wait until that is confirmed,
 * wait out the shutdown delay, signal, wait out the kill timeout, kill. */
#pragma once

#include "lifecycle/restart_policy.h"
#include "model/job_group.h"

enum task_phase {
    PHASE_HELD, /* Its turn in the group's lifecycle has not come. */
    PHASE_PREPARING,
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_WITHDRAWING,
    PHASE_DELAYING,
    PHASE_SIGNALLED,
    PHASE_KILLED,
    PHASE_BACKING_OFF,
    PHASE_DEAD,
};

/* What follows the way down. A later one overrides an earlier one. */
enum stop_purpose {
    STOP_NOT_ASKED,
    STOP_TO_RESTART,
    STOP_AS_UNHEALTHY,
    STOP_BY_REBOOT,
    STOP_TO_HOLD,
    STOP_FOR_GOOD,
};

/* All of it is stored. Times are monotonic. */
struct task_machine {
    char *name;
    enum task_phase phase;
    nanos deadline; /* NANOS_NEVER when the phase has none. */
    enum stop_purpose purpose;
    enum restart_cause cause; /* Of the restart under way, or the latest. */
    nanos shutdown_delay;     /* Of the stop under way. */

    uint64_t run;     /* The number of the latest run. */
    bool alive;       /* That run has started, and not ended. */
    nanos started_at; /* Of the latest run that started. 0 while it is held. */
    bool failed;
    struct restart_count failures;
};

extern const struct type type_task_machine;

/* A task's machine, with what a step needs to know about it. */
struct task_context {
    struct task_machine *machine;
    size_t index;
    const struct task *task;
    const struct life_step *step;
};

void task_machine_step(const struct task_context *task, const struct life_event *event);
/* Lets a held task go. */
void task_machine_begin(const struct task_context *task);
/* Asking again may change the purpose, but never a deadline. `group_delay` is added to the task's own. */
void task_machine_stop(const struct task_context *task, enum stop_purpose purpose, nanos group_delay);
/* Ends the shutdown delay of the stop under way. */
void task_machine_skip_delay(const struct task_context *task);
/* Takes a dead task back to held. */
void task_machine_revive(const struct task_context *task);

/* Its services must go, although it may still be alive. */
bool task_machine_is_stopping(const struct task_machine *machine);
