#include "node/task_events.h"

#include "node/allocation_runner.h"

#include <inttypes.h>

struct task_event *task_event_with(struct task_runner *task, const char *type, const char *detail,
                                   const char *message)
{
    struct task_event *event = task_runner_event(task, type, "%s", text_or_empty(message));
    strmap_set(&event->details, detail, event->display_message);
    return event;
}

void task_event_fails_task(struct task_event *event)
{
    event->fails_task = true;
    strmap_set(&event->details, "fails_task", "true");
}

void task_event_exited(struct task_runner *task, const struct run_exit *exit)
{
    const char *remark = text_or(exit->message, exit->out_of_memory ? "OOM Killed" : "");
    AUTO(buf_clear) struct buf message = {0};
    buf_printf(&message, "Exit Code: %d", exit->code);
    if (exit->signal)
        buf_printf(&message, ", Signal: %d", exit->signal);
    if (*remark)
        buf_printf(&message, ", Exit Message: \"%s\"", remark);

    struct task_event *event = task_runner_event(task, "Terminated", "%s", message.data);
    event->time = exit->time ? exit->time : event->time;
    event->exit_code = exit->code;
    event->signal = exit->signal;
    strmap_setf(&event->details, "exit_code", "%d", exit->code);
    strmap_setf(&event->details, "signal", "%d", exit->signal);
    strmap_set(&event->details, "oom_killed", exit->out_of_memory ? "true" : "false");
    if (*remark)
        strmap_set(&event->details, "exit_message", remark);
}

static char *reason_text(enum restart_reason reason, const struct restart_policy *policy)
{
    switch (reason) {
    case REASON_REQUESTED:
        return text_dup("");
    case REASON_REBOOT:
        return text_dup("The machine was restarted");
    case REASON_WITHIN_POLICY:
        return text_dup("Restart within policy");
    case REASON_INTERVAL_USED_UP:
        return text_dup("Exceeded allowed attempts, applying a delay");
    case REASON_ATTEMPTS_USED_UP:
        return text_format("Exceeded allowed attempts %" PRId64 " in interval %s and mode is \"fail\"",
                           policy->attempts, duration_text(policy->interval).text);
    case REASON_NO_ATTEMPTS:
        return text_dup("Policy allows no restarts");
    case REASON_UNRECOVERABLE:
        return text_dup("Error was unrecoverable");
    }
    abort();
}

static void note_restarting(struct task_runner *task, const struct effect *note)
{
    AUTO(free_text) char *reason = reason_text(note->reason, task_runner_task(task)->restart);
    bool is_usual = note->reason == REASON_REQUESTED || note->reason == REASON_WITHIN_POLICY;
    struct task_event *event =
        task_runner_event(task, "Restarting", "%s%sTask restarting in %s", is_usual ? "" : reason,
                          is_usual ? "" : " - ", duration_text(note->duration).text);
    strmap_set(&event->details, "restart_reason", reason);
    strmap_setf(&event->details, "start_delay", "%" PRId64, note->duration);

    struct task_state *state = task_runner_state(task);
    state->restarts++;
    task->allocation->node->restarts[note->cause]++;
    state->last_restart = event->time;
}

static void note_not_restarting(struct task_runner *task, const struct effect *note)
{
    AUTO(free_text) char *reason = reason_text(note->reason, task_runner_task(task)->restart);
    task_event_fails_task(task_event_with(task, "Not Restarting", "restart_reason", reason));
}

static void note_killing(struct task_runner *task, nanos timeout)
{
    struct task_event *event = task_runner_event(
        task, "Killing", "Sent interrupt. Waiting %s before force killing", duration_text(timeout).text);
    strmap_set(&event->details, "kill_timeout", duration_text(timeout).text);
}

static void note_sibling_failed(struct task_runner *task, size_t sibling)
{
    const char *name = task->allocation->state->machine.tasks.items[sibling].name;
    struct task_event *event =
        task_runner_event(task, "Sibling Task Failed", "Task's sibling \"%s\" failed", name);
    strmap_set(&event->details, "failed_sibling", name);
}

void task_event_note(struct task_runner *task, const struct effect *note)
{
    switch (note->kind) {
    case NOTE_KILLING:
        note_killing(task, note->duration);
        return;
    case NOTE_SHUTDOWN_DELAY:
        task_runner_event(task, "Waiting for shutdown delay",
                          "Waiting for shutdown_delay of %s before killing the task.",
                          duration_text(note->duration).text);
        return;
    case NOTE_KILLED:
        task_runner_event(task, "Killed", "Task successfully killed");
        return;
    case NOTE_RESTARTING:
        note_restarting(task, note);
        return;
    case NOTE_NOT_RESTARTING:
        note_not_restarting(task, note);
        return;
    case NOTE_SIBLING_FAILED:
        note_sibling_failed(task, note->sibling);
        return;
    case NOTE_LEADER_DEAD:
        task_runner_event(task, "Leader Task Dead", "Leader Task in Group dead");
        return;
    case NOTE_MAIN_DEAD:
        task_runner_event(task, "Main Tasks Dead", "Main tasks in the group died");
        return;
    default:
        abort();
    }
}
