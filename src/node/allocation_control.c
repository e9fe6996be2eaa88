#include "node/allocation_control.h"

#include "node/task_events.h"

static bool is_meant(const struct task_runner *task, const char *name)
{
    return text_is_empty(name) ? task_runner_is_running(task)
                               : text_equal(name, task_runner_machine(task)->name);
}

static int check_restartable(const struct allocation_runner *runner, struct error *err)
{
    if (runner->state->machine.stage > STAGE_RESTARTING)
        return error_of_kind(err, ERROR_CONFLICT,
                             "the allocation is stopping or has ended, so it cannot be restarted");
    return 0;
}

int allocation_restart(struct allocation_runner *runner, const char *name, struct error *err)
{
    if (check_restartable(runner, err) < 0)
        return -1;
    if (text_is_empty(name)) {
        allocation_runner_restart_running(runner, "User requested running tasks to restart", CAUSE_OPERATOR);
        return 0;
    }
    vec_each (task, &runner->tasks) {
        if (!is_meant(task, name))
            continue;
        if (!task_runner_is_running(task))
            return error_of_kind(err, ERROR_CONFLICT, "Task not running");
        task_runner_restart(task, "User requested task to restart", CAUSE_OPERATOR);
    }
    return 0;
}

int allocation_restart_all(struct allocation_runner *runner, struct error *err)
{
    if (check_restartable(runner, err) < 0)
        return -1;
    if (runner->state->machine.stage != STAGE_RUNNING)
        return 0;
    vec_each (task, &runner->tasks)
        task_event_with(task, "Restart Signaled", "restart_reason", "User requested all tasks to restart");
    allocation_runner_step(runner, (struct life_event){LIFE_ON_RESTART_ALL});
    return 0;
}

int allocation_signal(struct allocation_runner *runner, const char *name, const char *signal,
                      struct error *err)
{
    size_t count = 0;
    vec_each (task, &runner->tasks) {
        if (!is_meant(task, name))
            continue;
        if (task_runner_signal(task, signal, NULL, err) < 0)
            return -1;
        count++;
    }
    return count ? 0 : error_of_kind(err, ERROR_CONFLICT, "no task of the allocation is running");
}
