/* Carries out what the machines decide for one task, and tells them what its driver says. */
#pragma once

#include "lifecycle/life_step.h"
#include "model/allocation.h"
#include "model/task_env.h"
#include "node/drivers/driver.h"
#include "node/launch_queue.h"

struct allocation_runner;

struct task_runner {
    struct allocation_runner *allocation;
    size_t index; /* In the allocation's machine. */

    struct run *run;       /* NULL while there is none. */
    struct run *ended_run; /* Kept until its end is on disk. */
    bool start_is_due;     /* The same for the start. */
    uint64_t awaited_save; /* The index of the save that both wait for; 0 until it is made. */
    bool is_unconfirmed;   /* It was starting when the agent went down, and may have started. */
    bool is_unheard;       /* It was running then, and its driver has yet to say whether it still is. */
    uint32_t memory_kills; /* Since the agent started. */
    struct launch_ticket ticket;

    struct task_steps *steps; /* NULL when no step is open. */
    /* From templates with `env = true`. A step may change them, for the next start or command. */
    struct strmap variables;
};

/* These four are borrowed until the next turn of the loop, since an update replaces the job. */
const struct task *task_runner_task(const struct task_runner *task);
struct task_machine *task_runner_machine(const struct task_runner *task);
struct task_state *task_runner_state(const struct task_runner *task);
struct task_preparation *task_runner_preparation(const struct task_runner *task);

/* <allocation's directory>/<task>, on the host. The caller frees it. */
char *task_runner_directory(const struct task_runner *task);
/* As the task sees it; or with `on_host`, with the host's paths for its three directories. */
struct task_env task_runner_env(const struct task_runner *task, bool on_host);

/* Records a task event, and returns it for its details. */
struct task_event *task_runner_event(struct task_runner *task, const char *type, const char *format, ...)
    PRINTF(3, 4);

bool task_runner_is_running(const struct task_runner *task);
/* Takes it down and up again, if it is running. A restart for CAUSE_CHECK counts as a failure. */
void task_runner_restart(struct task_runner *task, const char *reason, enum restart_cause cause);
int task_runner_signal(struct task_runner *task, const char *signal, const char *reason, struct error *err);
/* Stops it for good, and so fails the allocation. */
void task_runner_fail(struct task_runner *task, const char *reason);

/* driver_command and driver_script with the task's environment and user. NULL unless it is alive. */
struct command *task_runner_command(struct task_runner *task, struct command_request request,
                                    const struct command_observer *observer, void *context);
struct command *
task_runner_script(struct task_runner *task, const struct strlist *argv, nanos timeout, size_t max_output,
                   void (*done)(void *context, const struct command_result *result, const struct buf *output),
                   void *context);

/* ---- For the allocation's runner ---- */

void task_runner_carry_out(struct task_runner *task, const struct effect *effect);
/* The save with that index is durable. */
void task_runner_saved(struct task_runner *task, uint64_t index);
/* Leaves its run alone. */
void task_runner_clear(struct task_runner *task);
