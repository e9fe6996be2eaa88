/* What is done for a task before each start: its directory, and whatever puts files in it.
 *
 * A step is one row of the table in task_steps.c. It is opened at the task's first preparation, and
 * stays open over restarts until the task is dead or a preparation is abandoned, so it may keep watching.
 * It acts on the task through node/task_runner.h (events, variables, restart, signal, fail). Those calls
 * may close the step, and so may task_step_done: touch none of its state after them. */
#pragma once

#include "node/task_runner.h"

struct task_step {
    /* The step's state for this task, or NULL when the task has no use for it. */
    void *(*open)(struct task_runner *task);
    /* Before each start, after the steps above it. It ends, at once or later, with task_step_done. */
    void (*prepare)(void *state);
    /* In place of `prepare`, for a task that was starting or running when the agent went down. It must
     * restore the task's `variables` before it returns. May be NULL. */
    void (*resume)(void *state);
    /* Cancels what is under way, and frees the state. */
    void (*close)(void *state);
    /* The allocation has taken a step. It may only take note. May be NULL. */
    void (*notice)(void *state);
};

extern const struct task_step payload_step, identity_step, artifact_step, template_step;

/* `err` is NULL for success. Otherwise it becomes an event of type `failure`, such as "Setup Failure",
 * and the restart policy applies, unless it is ERROR_INVALID, which fails the task at once. */
void task_step_done(struct task_runner *task, const char *failure, const struct error *err);

/* ---- For the task's runner ---- */

void task_steps_prepare(struct task_runner *task);
void task_steps_resume(struct task_runner *task);
void task_steps_notice(struct task_runner *task);
void task_steps_close(struct task_runner *task);
