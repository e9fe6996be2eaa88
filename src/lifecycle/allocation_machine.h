/* An allocation's life on its node: which of its tasks may run, and in what order they stop.
 *
 * Up: prestart tasks, main tasks, poststart tasks. Down: the leader, the other tasks, sidecars, and
 * then poststop tasks run. After each step, carry out the effects, store the machine, show its services
 * to the registry, and arm one timer for allocation_machine_deadline. */
#pragma once

#include "lifecycle/task_machine.h"

enum allocation_stage {
    STAGE_SETTING_UP,
    STAGE_RUNNING,
    STAGE_RESTARTING, /* Every task stops, and then the lifecycle begins again. */
    STAGE_STOPPING,
    STAGE_POSTSTOP,
    STAGE_TEARING_DOWN,
    STAGE_DONE,
};

/* All of it is stored. Times are monotonic. */
struct allocation_machine {
    enum allocation_stage stage;
    bool is_set_up;  /* In this boot. */
    bool is_ordered; /* It stops because the servers said so, and not by its tasks' doing. */
    bool skip_delay;
    struct restart_count set_up_failures;
    nanos set_up_again_at;          /* 0 unless it waits to. */
    nanos group_delay_ends;         /* Of the stop or restart under way. */
    VEC(struct task_machine) tasks; /* They keep their order, even if an update changes the group's. */
};

extern const struct type type_allocation_machine;

/* Fills a zeroed machine. Its first event must be LIFE_ON_RESUME. */
void allocation_machine_init(struct allocation_machine *machine, const struct task_group *group);
void allocation_machine_step(struct allocation_machine *machine, const struct life_event *event,
                             const struct life_step *step);

/* NANOS_NEVER when it waits for no timer. */
nanos allocation_machine_deadline(const struct allocation_machine *machine);
/* Whether a task waits for LIFE_ON_WITHDRAWN. */
bool allocation_machine_awaits_withdrawal(const struct allocation_machine *machine);
/* Whether the group's own services must go. */
bool allocation_machine_is_withdrawn(const struct allocation_machine *machine);
/* Whether that task's must. When the group goes down all go at once, since a sidecar that is still listed
 * would take traffic for a task that has stopped. */
bool allocation_machine_task_is_withdrawn(const struct allocation_machine *machine, size_t task);
/* The index of the first task that has failed, or NO_TASK. */
size_t allocation_machine_failed_task(const struct allocation_machine *machine);

enum allocation_progress {
    PROGRESS_PENDING,
    PROGRESS_RUNNING,
    PROGRESS_COMPLETE,
    PROGRESS_FAILED,
};

/* Complete or failed only once nothing of it is left, since that frees its ports for others. */
enum allocation_progress allocation_machine_progress(const struct allocation_machine *machine);
