#include "node/task_steps.h"

#include "node/allocation_runner.h"
#include "node/directories.h"
#include "node/task_events.h"
#include "node/vault/token_step.h"

/* ---- The first step: the task's directory ---- */

struct directory_step {
    struct task_runner *task;
    struct directory_job *job;
};

static void *open_directory(struct task_runner *task)
{
    struct directory_step *step = NEW(struct directory_step);
    step->task = task;
    return step;
}

static void on_directory_made(void *context, const struct error *err)
{
    struct directory_step *step = context;
    step->job = NULL;
    task_step_done(step->task, "Setup Failure", err);
}

static void prepare_directory(void *state)
{
    struct directory_step *step = state;
    const struct task *spec = task_runner_task(step->task);
    if (task_runner_state(step->task)->restarts == 0)
        task_event_with(step->task, "Task Setup", "message", "Building Task Directory");
    /* Thousands of mounts slow the whole machine, so only tasks that are handed secrets get one. */
    step->job = directories_make_task(step->task->allocation->directory, spec->name,
                                      spec->templates.len > 0 || spec->identity || spec->vault,
                                      on_directory_made, step);
}

static void close_directory(void *state)
{
    struct directory_step *step = state;
    directory_job_cancel(step->job);
    free(step);
}

static const struct task_step directory_step = {open_directory, prepare_directory, NULL, close_directory};

/* ---- All of them, in order ---- */

static const struct task_step *const all_steps[] = {
    &directory_step, &payload_step, &identity_step, &vault_step, &artifact_step, &template_step,
};

struct task_steps {
    void *states[ARRAY_LEN(all_steps)];
    size_t next;
};

static void open_steps(struct task_runner *task)
{
    if (task->steps)
        return;
    task->steps = NEW(struct task_steps);
    for (size_t i = 0; i < ARRAY_LEN(all_steps); i++)
        task->steps->states[i] = all_steps[i]->open(task);
}

static void run_next_step(struct task_runner *task)
{
    struct task_steps *steps = task->steps;
    while (steps->next < ARRAY_LEN(all_steps)) {
        size_t at = steps->next++;
        if (steps->states[at]) {
            all_steps[at]->prepare(steps->states[at]);
            return;
        }
    }
    allocation_runner_step(task->allocation, (struct life_event){LIFE_ON_PREPARED, task->index});
}

void task_step_done(struct task_runner *task, const char *failure, const struct error *err)
{
    if (!err) {
        run_next_step(task);
        return;
    }
    task_event_with(task, failure,
                    text_equal(failure, "Failed Artifact Download") ? "download_error" : "setup_error",
                    err->message);
    allocation_runner_step(task->allocation, (struct life_event){LIFE_ON_START_FAILED, task->index,
                                                                 .fatal = err->kind == ERROR_INVALID});
}

void task_steps_prepare(struct task_runner *task)
{
    open_steps(task);
    task->steps->next = 0;
    run_next_step(task);
}

void task_steps_resume(struct task_runner *task)
{
    open_steps(task);
    for (size_t i = 0; task->steps && i < ARRAY_LEN(all_steps); i++)
        if (task->steps->states[i] && all_steps[i]->resume)
            all_steps[i]->resume(task->steps->states[i]);
}

void task_steps_notice(struct task_runner *task)
{
    for (size_t i = 0; task->steps && i < ARRAY_LEN(all_steps); i++)
        if (task->steps->states[i] && all_steps[i]->notice)
            all_steps[i]->notice(task->steps->states[i]);
}

void task_steps_close(struct task_runner *task)
{
    AUTO(free_memory) struct task_steps *steps = TAKE(task->steps);
    for (size_t i = ARRAY_LEN(all_steps); steps && i-- > 0;)
        if (steps->states[i])
            all_steps[i]->close(steps->states[i]);
}
