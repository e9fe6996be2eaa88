#include "node/task_runner.h"

#include "base/log.h"
#include "node/allocation_runner.h"
#include "node/task_events.h"
#include "node/task_request.h"
#include "node/task_steps.h"
#include "node/vault/token_step.h"

enum {
    EVENT_MESSAGE_MAX = 2048
};

struct task_machine *task_runner_machine(const struct task_runner *task)
{
    return &task->allocation->state->machine.tasks.items[task->index];
}

const struct task *task_runner_task(const struct task_runner *task)
{
    return group_find_task(allocation_runner_group(task->allocation), task_runner_machine(task)->name);
}

struct task_state *task_runner_state(const struct task_runner *task)
{
    return map_put(&task->allocation->state->report.task_states, task_runner_machine(task)->name);
}

struct task_preparation *task_runner_preparation(const struct task_runner *task)
{
    return map_put(&task->allocation->state->preparations, task_runner_machine(task)->name);
}

bool task_runner_is_running(const struct task_runner *task)
{
    return task->run && task_runner_machine(task)->alive;
}

char *task_runner_directory(const struct task_runner *task)
{
    return text_format("%s/%s", task->allocation->directory, task_runner_machine(task)->name);
}

static const char *token_for_env(const struct task_runner *task)
{
    const struct task *spec = task_runner_task(task);
    if (!spec->identity || !spec->identity->env)
        return NULL;
    const struct task_preparation *prepared = map_find(&task->allocation->state->preparations, spec->name);
    return prepared ? prepared->token : NULL;
}

struct task_env task_runner_env(const struct task_runner *task, bool on_host)
{
    const struct allocation_runner *runner = task->allocation;
    const struct task *spec = task_runner_task(task);
    bool is_isolated = !on_host && driver_isolates_files(spec->driver);
    AUTO(free_text) char *root = is_isolated ? text_dup("") : task_runner_directory(task);
    AUTO(free_text) char *shared = text_format("%s/alloc", is_isolated ? "" : runner->directory);
    AUTO(free_text) char *local = text_format("%s/local", root);
    AUTO(free_text) char *secrets = text_format("%s/secrets", root);
    struct task_env env = task_env_build(&(struct task_env_input){
        .allocation = runner->state->allocation,
        .node = runner->node->self,
        .task = spec,
        .alloc_dir = shared,
        .task_dir = local,
        .secrets_dir = secrets,
        .host_variables = driver_uses_image(spec->driver) ? NULL : &runner->node->host_variables,
        .token = token_for_env(task),
        .extra_variables = &task->variables,
    });
    task_vault_add_variables(task, &env.variables);
    return env;
}

struct task_event *task_runner_event(struct task_runner *task, const char *type, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *whole = text_vformat(format, args);
    va_end(args);
    AUTO(free_text) char *message = text_format("%.*s", EVENT_MESSAGE_MAX, whole);

    log_debug("node", "allocation %.8s, task %s: %s: %s", task->allocation->state->report.id,
              task_runner_machine(task)->name, type, message);
    allocation_runner_changed(task->allocation);
    allocation_reasons_keep_event(task);
    return task_state_add_event(task_runner_state(task), type, clock_wall(), message);
}

static void tell(struct task_runner *task, struct life_event event)
{
    event.task = task->index;
    allocation_runner_step(task->allocation, event);
}

/* ---- What the driver says ---- */

static void leave_queue(struct task_runner *task)
{
    launch_queue_leave(&task->allocation->node->launches, &task->ticket);
}

static void on_progress(void *context, const char *message, const char *image)
{
    struct task_runner *task = context;
    leave_queue(task);
    struct task_event *event = task_event_with(task, "Driver", "driver_message", message);
    if (image)
        strmap_set(&event->details, "image", image);
    allocation_runner_confirm(task->allocation, task);
}

static void on_started(void *context, const struct run_start *start)
{
    struct task_runner *task = context;
    leave_queue(task);
    if (task->is_unheard)
        allocation_runner_step_soon(task->allocation); /* After the news of its end, if that follows. */
    task->is_unconfirmed = task->is_unheard = false;
    if (task_runner_machine(task)->phase != PHASE_STARTING)
        return;
    task_runner_event(task, "Started", "Task started by client")->time = start->time;
    task_runner_state(task)->started_at = start->time;
    if (start->network)
        type_copy(&type_driver_network,
                  map_put(&task->allocation->state->driver_networks, task_runner_machine(task)->name),
                  start->network);
    tell(task, (struct life_event){LIFE_ON_STARTED, .started_at = start->monotonic});
}

static void on_failed(void *context, const struct error *err)
{
    struct task_runner *task = context;
    leave_queue(task);
    task->is_unconfirmed = false;
    if (task_runner_machine(task)->phase != PHASE_KILLED)
        task_event_with(task, "Driver Failure", "driver_error", err->message);
    tell(task, (struct life_event){LIFE_ON_START_FAILED, .fatal = err->kind == ERROR_INVALID});
}

static void on_exited(void *context, const struct run_exit *exit)
{
    struct task_runner *task = context;
    leave_queue(task);
    task->is_unconfirmed = task->is_unheard = false;
    task->memory_kills += exit->out_of_memory;
    task_event_exited(task, exit);
    task_runner_state(task)->finished_at = exit->time;
    /* Batch work whose outcome nobody saw may have been done, so it is not simply run again. */
    bool may_be_done = exit->unknown && job_is_batch(task->allocation->state->allocation->job) &&
                       task_hook(task_runner_task(task)) == HOOK_NONE;
    tell(task, (struct life_event){LIFE_ON_EXITED, .fatal = may_be_done,
                                   .success = exit->code == 0 && !exit->unknown && !exit->out_of_memory,
                                   .cause = exit->out_of_memory ? CAUSE_OUT_OF_MEMORY : CAUSE_EXIT});
}

static const struct run_observer observer = {on_progress, on_started, on_failed, on_exited};

/* ---- What the machine asks ---- */

static void start(struct task_runner *task)
{
    struct error err;
    task->start_is_due = false;
    task->run = task_request_start(task, &observer, &err);
    if (task->run)
        return;
    leave_queue(task);
    task->is_unconfirmed = false;
    task_event_with(task, "Failed Validation", "validation_error", err.message);
    tell(task, (struct life_event){LIFE_ON_START_FAILED, .fatal = true});
}

static void on_turn_to_start(struct launch_ticket *ticket)
{
    start(CONTAINER_OF(ticket, struct task_runner, ticket));
}

static void await_save(struct task_runner *task)
{
    task->awaited_save = 0;
    allocation_runner_changed(task->allocation);
}

void task_runner_saved(struct task_runner *task, uint64_t index)
{
    if (task->awaited_save == 0 || task->awaited_save > index)
        return;
    if (task->ended_run)
        driver_release(TAKE(task->ended_run));
    if (task->start_is_due && !link_is_listed(&task->ticket.link))
        launch_queue_enter(&task->allocation->node->launches, &task->ticket, on_turn_to_start);
}

static void start_once_saved(struct task_runner *task)
{
    if (task->is_unconfirmed) {
        task_steps_resume(task);
        start(task);
        return;
    }
    task->start_is_due = true;
    await_save(task);
}

static void send_kill_signal(struct task_runner *task)
{
    struct error err;
    if (driver_signal(task->run, text_or_empty(task_runner_task(task)->kill_signal), &err) < 0) {
        task_event_with(task, "Killing", "kill_error", err.message);
        driver_signal(task->run, "", &err);
    }
}

static void kill_run(struct task_runner *task)
{
    task->start_is_due = false;
    leave_queue(task);
    if (task->run)
        driver_kill(task->run);
    else
        tell(task, (struct life_event){LIFE_ON_START_FAILED});
}

void task_runner_carry_out(struct task_runner *task, const struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_PREPARE:
        task_steps_prepare(task);
        return;
    case EFFECT_ABANDON:
        task_steps_close(task);
        task_vault_revoke(task);
        return;
    case EFFECT_START:
        start_once_saved(task);
        return;
    case EFFECT_RECOVER:
        if (task_runner_machine(task)->alive)
            task_steps_resume(task);
        task->is_unheard = true;
        task->run = task_request_recover(task, &observer);
        return;
    case EFFECT_SIGNAL:
        send_kill_signal(task);
        return;
    case EFFECT_KILL:
        kill_run(task);
        return;
    case EFFECT_RELEASE:
        if (task->run)
            task->ended_run = TAKE(task->run);
        await_save(task);
        return;
    case NOTE_KILLING:
    case NOTE_SHUTDOWN_DELAY:
    case NOTE_KILLED:
    case NOTE_RESTARTING:
    case NOTE_NOT_RESTARTING:
    case NOTE_SIBLING_FAILED:
    case NOTE_LEADER_DEAD:
    case NOTE_MAIN_DEAD:
        task_event_note(task, effect);
        return;
    case EFFECT_SET_UP:
    case EFFECT_TEAR_DOWN:
        return;
    }
}

void task_runner_clear(struct task_runner *task)
{
    leave_queue(task);
    task_steps_close(task);
    strmap_clear(&task->variables);
}

/* ---- What others ask ---- */

void task_runner_restart(struct task_runner *task, const char *reason, enum restart_cause cause)
{
    if (task_runner_machine(task)->phase != PHASE_RUNNING ||
        task->allocation->state->machine.stage != STAGE_RUNNING)
        return;
    task_event_with(task, "Restart Signaled", "restart_reason", reason);
    tell(task, (struct life_event){LIFE_ON_RESTART, .cause = cause});
}

int task_runner_signal(struct task_runner *task, const char *signal, const char *reason, struct error *err)
{
    if (!task_runner_is_running(task))
        return error_of_kind(err, ERROR_CONFLICT, "task \"%s\" is not running",
                             task_runner_machine(task)->name);
    if (driver_signal(task->run, signal, err) < 0)
        return -1;
    struct task_event *event = task_runner_event(task, "Signaling", "Task being sent signal %s%s%s", signal,
                                                 reason ? ": " : "", text_or_empty(reason));
    strmap_set(&event->details, "signal", signal);
    return 0;
}

void task_runner_fail(struct task_runner *task, const char *reason)
{
    if (task_runner_machine(task)->phase == PHASE_DEAD)
        return;
    task_event_fails_task(task_event_with(task, "Killing", "kill_reason", reason));
    tell(task, (struct life_event){LIFE_ON_FAIL});
}

struct command *task_runner_command(struct task_runner *task, struct command_request request,
                                    const struct command_observer *command_observer, void *context)
{
    if (!task_runner_is_running(task))
        return NULL;
    AUTO(task_env_clear) struct task_env env = task_runner_env(task, false);
    request.env = &env.variables;
    request.user = task_runner_task(task)->user;
    return driver_command(task->run, &request, command_observer, context);
}

struct command *
task_runner_script(struct task_runner *task, const struct strlist *argv, nanos timeout, size_t max_output,
                   void (*done)(void *context, const struct command_result *result, const struct buf *output),
                   void *context)
{
    if (!task_runner_is_running(task))
        return NULL;
    AUTO(task_env_clear) struct task_env env = task_runner_env(task, false);
    struct command_request request = {argv, &env.variables, task_runner_task(task)->user, timeout};
    return driver_script(task->run, &request, max_output, done, context);
}
