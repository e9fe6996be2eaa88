#include "node/allocation_view.h"

#include "node/task_events.h"

static void on_changed(void *owner)
{
    allocation_runner_review(owner);
}

static void on_restart(void *owner, const char *name, const char *reason)
{
    struct allocation_runner *runner = owner;
    if (name)
        task_runner_restart(allocation_runner_task(runner, name, NULL), reason, CAUSE_CHECK);
    else
        allocation_runner_restart_running(runner, reason, CAUSE_CHECK);
}

static void on_event(void *owner, const char *name, const char *type, const char *message)
{
    struct allocation_runner *runner = owner;
    vec_each (task, &runner->tasks) {
        const struct task *spec = task_runner_task(task);
        if (name ? text_equal(name, spec->name) : task_hook(spec) == HOOK_NONE)
            task_event_with(task, type, "message", message);
    }
}

static struct command *on_script(void *owner, const char *name, const struct strlist *argv, nanos timeout,
                                 script_done *done, void *context)
{
    struct task_runner *task = allocation_runner_task(owner, name, NULL);
    return task ? task_runner_script(task, argv, timeout, HEALTH_OUTPUT_MAX, done, context) : NULL;
}

static void on_reason(void *owner, const struct journal *about, struct reason *reason)
{
    allocation_reasons_add(owner, about, reason);
}

struct allocation_services *allocation_view_open(struct allocation_runner *runner)
{
    static const struct services_hooks hooks = {on_changed, on_restart, on_event, on_script, on_reason};
    return services_add(runner->node->services, runner->state->report.id, &hooks, runner);
}

static struct task_env environment(void *context, const struct task *task)
{
    const struct allocation_runner *runner = context;
    return task ? task_runner_env(allocation_runner_task(runner, task->name, NULL), false)
                : allocation_runner_env(runner);
}

void allocation_view_show(struct allocation_runner *runner)
{
    const struct allocation_record *state = runner->state;
    struct allocation_view view = {
        .allocation = state->allocation,
        .canary = allocation_is_canary(state->allocation),
        .network_ready = state->machine.is_set_up,
        .withdrawn = allocation_machine_is_withdrawn(&state->machine),
        .address = state->report.network_status ? state->report.network_status->address : NULL,
        .directory = runner->directory,
        .environment = environment,
        .context = runner,
    };
    vec_each (task, &runner->tasks) {
        const struct task_machine *machine = task_runner_machine(task);
        vec_push(&view.tasks,
                 (struct task_view){
                     .task = task_runner_task(task),
                     .running = machine->alive,
                     .withdrawn = allocation_machine_task_is_withdrawn(&state->machine, task->index),
                     .finished = machine->phase == PHASE_DEAD,
                     .started_at = machine->started_at,
                     .network = map_find(&state->driver_networks, machine->name),
                 });
    }
    services_show(runner->services, &view);
    vec_clear(&view.tasks);
}
