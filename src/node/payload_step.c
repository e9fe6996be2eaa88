/* Writes what a job was dispatched with to the task's `dispatch_payload` file. */
#include "node/allocation_runner.h"
#include "node/task_files.h"
#include "node/task_steps.h"

struct payload_step {
    struct task_runner *task;
    struct task_file_job *job;
};

static const struct buf *payload_of(const struct task_runner *task)
{
    return &task->allocation->state->allocation->job->payload;
}

static void *open_payload(struct task_runner *task)
{
    const struct dispatch_payload *wanted = task_runner_task(task)->dispatch_payload;
    if (!wanted || text_is_empty(wanted->file) || payload_of(task)->len == 0)
        return NULL;
    struct payload_step *step = NEW(struct payload_step);
    step->task = task;
    return step;
}

static void on_written(void *context, UNUSED struct buf *content, const struct error *err)
{
    struct payload_step *step = context;
    step->job = NULL;
    task_step_done(step->task, "Setup Failure", err);
}

static void prepare_payload(void *state)
{
    struct payload_step *step = state;
    AUTO(free_text)
    char *file = text_format("local/%s", task_runner_task(step->task)->dispatch_payload->file);
    AUTO(task_path_clear) struct task_path path = {0};
    struct error err;
    if (task_path_resolve(step->task, file, PATH_TO_WRITE, &path, &err) < 0)
        on_written(step, NULL, &err);
    else /* It may be a script, as in Nomad. */
        step->job = task_file_write(&path, payload_of(step->task), (struct file_ownership){0755, -1, -1},
                                    on_written, step);
}

static void close_payload(void *state)
{
    struct payload_step *step = state;
    task_file_cancel(step->job);
    free(step);
}

const struct task_step payload_step = {open_payload, prepare_payload, NULL, close_payload};
