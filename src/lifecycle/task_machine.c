#include "lifecycle/task_machine.h"

static const struct type type_phase = ENUM_TYPE("held", "preparing", "starting", "running", "withdrawing",
                                                "delaying", "signalled", "killed", "backing-off", "dead");
static const struct type type_purpose = ENUM_TYPE("", "restart", "unhealthy", "reboot", "hold", "for-good");

#define AT(member) offsetof(struct task_machine, member)
static const struct field machine_fields[] = {
    {"Name", NULL, &type_string, AT(name)},
    {"Phase", NULL, &type_phase, AT(phase)},
    {"Deadline", NULL, &type_int, AT(deadline)},
    {"Purpose", NULL, &type_purpose, AT(purpose)},
    {"Cause", NULL, &type_restart_cause, AT(cause)},
    {"ShutdownDelay", NULL, &type_duration, AT(shutdown_delay)},
    {"Run", NULL, &type_uint, AT(run)},
    {"Alive", NULL, &type_bool, AT(alive)},
    {"StartedAt", NULL, &type_int, AT(started_at)},
    {"Failed", NULL, &type_bool, AT(failed)},
    {"Failures", NULL, &type_restart_count, AT(failures)},
    {0},
};
#undef AT
const struct type type_task_machine = STRUCT_TYPE(struct task_machine, machine_fields);

/* From the start being asked for until the end is known. */
static bool task_machine_has_run(const struct task_machine *machine)
{
    return machine->phase >= PHASE_STARTING && machine->phase <= PHASE_KILLED;
}

bool task_machine_is_stopping(const struct task_machine *machine)
{
    return machine->phase >= PHASE_WITHDRAWING && machine->phase <= PHASE_KILLED;
}

static struct effect *emit(const struct task_context *task, enum effect_kind kind)
{
    struct effect *effect = vec_add(task->step->effects);
    *effect = (struct effect){.kind = kind, .task = task->index, .cause = task->machine->cause};
    return effect;
}

/* The only place where a phase changes. `limit` is how long it may last. */
static void enter(const struct task_context *task, enum task_phase phase, nanos limit)
{
    struct task_machine *machine = task->machine;
    machine->phase = phase;
    machine->deadline = nanos_add(task->step->now, limit);
    if (!task_machine_is_stopping(machine)) {
        machine->purpose = STOP_NOT_ASKED;
        machine->shutdown_delay = 0;
    }
    if (phase == PHASE_HELD)
        machine->started_at = 0;
}

static void prepare(const struct task_context *task)
{
    enter(task, PHASE_PREPARING, NANOS_NEVER);
    emit(task, EFFECT_PREPARE);
}

/* ---- The restart policy ---- */

static void note_restart(const struct task_context *task, enum restart_reason reason, nanos delay)
{
    struct effect *note = emit(task, NOTE_RESTARTING);
    note->reason = reason;
    note->duration = delay;
}

static void restart_after(const struct task_context *task, enum restart_reason reason, nanos delay)
{
    note_restart(task, reason, delay);
    if (delay > 0)
        enter(task, PHASE_BACKING_OFF, delay);
    else
        prepare(task);
}

static void give_up(const struct task_context *task, enum restart_reason reason)
{
    emit(task, NOTE_NOT_RESTARTING)->reason = reason;
    task->machine->failed = true;
    enter(task, PHASE_DEAD, NANOS_NEVER);
}

static void apply_restart_policy(const struct task_context *task)
{
    struct effect decision =
        restart_decide(&task->machine->failures, task->task->restart, task->step->now, task->step->random);
    if (decision.kind == NOTE_RESTARTING)
        restart_after(task, decision.reason, decision.duration);
    else
        give_up(task, decision.reason);
}

/* Whether an exit with 0 is the task's goal, rather than one more way of going missing. */
static bool runs_to_completion(const struct task_context *task)
{
    if (task_hook(task->task) == HOOK_NONE)
        return job_is_batch(task->step->job);
    return !task_is_sidecar(task->task) || task_hook(task->task) == HOOK_POSTSTOP;
}

/* ---- The way down ---- */

static nanos kill_timeout(const struct task_context *task)
{
    return MIN(task->task->kill_timeout, task->step->max_kill_timeout);
}

static void kill_now(const struct task_context *task)
{
    enter(task, PHASE_KILLED, NANOS_NEVER);
    emit(task, EFFECT_KILL);
}

static void send_signal(const struct task_context *task)
{
    enter(task, PHASE_SIGNALLED, kill_timeout(task));
    emit(task, EFFECT_SIGNAL);
}

static void after_withdrawal(const struct task_context *task)
{
    nanos delay = task->machine->shutdown_delay;
    if (delay <= 0) {
        send_signal(task);
        return;
    }
    emit(task, NOTE_SHUTDOWN_DELAY)->duration = delay;
    enter(task, PHASE_DELAYING, delay);
}

/* For a task that has no run. It needs no restart, since it is on its way to a start. */
static void stop_idle(const struct task_context *task, enum stop_purpose purpose)
{
    if (purpose < STOP_BY_REBOOT)
        return;
    if (task->machine->phase == PHASE_PREPARING)
        emit(task, EFFECT_ABANDON);
    if (purpose == STOP_FOR_GOOD && !task->machine->failed)
        emit(task, NOTE_KILLED);
    enter(task, purpose == STOP_FOR_GOOD ? PHASE_DEAD : PHASE_HELD, NANOS_NEVER);
}

void task_machine_stop(const struct task_context *task, enum stop_purpose purpose, nanos group_delay)
{
    struct task_machine *machine = task->machine;
    if (machine->phase == PHASE_DEAD || purpose <= machine->purpose)
        return;
    if (!task_machine_has_run(machine)) {
        stop_idle(task, purpose);
        return;
    }
    if (machine->phase == PHASE_STARTING && purpose < STOP_BY_REBOOT)
        return;

    if (purpose == STOP_FOR_GOOD)
        emit(task, NOTE_KILLING)->duration = kill_timeout(task);
    if (machine->phase == PHASE_STARTING) {
        kill_now(task);
    } else if (machine->phase == PHASE_RUNNING) {
        enter(task, PHASE_WITHDRAWING, WITHDRAWAL_LIMIT);
        machine->shutdown_delay = nanos_add(group_delay, task->task->shutdown_delay);
    }
    machine->purpose = purpose;
}

void task_machine_skip_delay(const struct task_context *task)
{
    task->machine->shutdown_delay = 0;
    if (task->machine->phase == PHASE_DELAYING)
        send_signal(task);
}

/* ---- Events ---- */

static void on_ended(const struct task_context *task, const struct life_event *event)
{
    struct task_machine *machine = task->machine;
    bool completed = event->kind == LIFE_ON_EXITED && event->success && runs_to_completion(task);
    if (task_machine_has_run(machine))
        emit(task, EFFECT_RELEASE);
    machine->alive = false;

    switch (machine->purpose) {
    case STOP_NOT_ASKED:
        machine->cause = event->kind == LIFE_ON_EXITED ? event->cause : CAUSE_START_FAILURE;
        if (completed)
            enter(task, PHASE_DEAD, NANOS_NEVER);
        else if (event->fatal)
            give_up(task, REASON_UNRECOVERABLE);
        else
            apply_restart_policy(task);
        return;
    case STOP_TO_RESTART:
        restart_after(task, REASON_REQUESTED, 0);
        return;
    case STOP_AS_UNHEALTHY:
        apply_restart_policy(task);
        return;
    case STOP_BY_REBOOT:
        machine->cause = CAUSE_REBOOT;
        if (!completed)
            note_restart(task, REASON_REBOOT, 0);
        enter(task, completed ? PHASE_DEAD : PHASE_HELD, NANOS_NEVER);
        return;
    case STOP_TO_HOLD:
        note_restart(task, REASON_REQUESTED, 0);
        enter(task, PHASE_HELD, NANOS_NEVER);
        return;
    case STOP_FOR_GOOD:
        emit(task, NOTE_KILLED);
        enter(task, PHASE_DEAD, NANOS_NEVER);
        return;
    }
}

static void on_restart(const struct task_context *task, enum restart_cause cause)
{
    enum stop_purpose before = task->machine->purpose;
    task_machine_stop(task, cause == CAUSE_CHECK ? STOP_AS_UNHEALTHY : STOP_TO_RESTART,
                      task->step->group->shutdown_delay);
    if (task->machine->purpose != before)
        task->machine->cause = cause;
}

static void on_timer(const struct task_context *task)
{
    if (task->step->now < task->machine->deadline)
        return;
    switch (task->machine->phase) {
    case PHASE_WITHDRAWING:
        after_withdrawal(task);
        return;
    case PHASE_DELAYING:
        send_signal(task);
        return;
    case PHASE_SIGNALLED:
        kill_now(task);
        return;
    case PHASE_BACKING_OFF:
        prepare(task);
        return;
    case PHASE_HELD:
    case PHASE_PREPARING:
    case PHASE_STARTING:
    case PHASE_RUNNING:
    case PHASE_KILLED:
    case PHASE_DEAD:
        return;
    }
}

/* A signal is not sent again: many programs take a second one as an order to quit at once. */
static void on_resume(const struct task_context *task)
{
    enum task_phase phase = task->machine->phase;
    if (phase == PHASE_PREPARING)
        emit(task, EFFECT_PREPARE);
    else if (phase == PHASE_STARTING)
        emit(task, EFFECT_START);
    else if (task_machine_has_run(task->machine))
        emit(task, EFFECT_RECOVER);
    if (phase == PHASE_KILLED)
        emit(task, EFFECT_KILL);
}

/* The stored times mean nothing now, and no process is left. The driver may still know that a run
 * completed before the machine went down, so it is asked. A reboot uses up no restart attempt. */
static void on_reboot(const struct task_context *task)
{
    struct task_machine *machine = task->machine;
    machine->failures = (struct restart_count){0};
    machine->alive = false;
    if (task_machine_has_run(machine)) {
        emit(task, EFFECT_RECOVER);
        kill_now(task);
        machine->purpose = MAX(machine->purpose, STOP_BY_REBOOT);
    } else if (machine->phase != PHASE_DEAD) {
        enter(task, PHASE_HELD, NANOS_NEVER);
    }
}

void task_machine_step(const struct task_context *task, const struct life_event *event)
{
    struct task_machine *machine = task->machine;
    switch (event->kind) {
    case LIFE_ON_RESUME:
        on_resume(task);
        return;
    case LIFE_ON_REBOOT:
        on_reboot(task);
        return;
    case LIFE_ON_WITHDRAWN:
        if (machine->phase == PHASE_WITHDRAWING)
            after_withdrawal(task);
        return;
    case LIFE_ON_TIMER:
        on_timer(task);
        return;
    case LIFE_ON_PREPARED:
        if (machine->phase != PHASE_PREPARING)
            return;
        machine->run++;
        enter(task, PHASE_STARTING, NANOS_NEVER);
        emit(task, EFFECT_START);
        return;
    case LIFE_ON_STARTED:
        if (machine->phase != PHASE_STARTING)
            return;
        machine->alive = true;
        machine->started_at = event->started_at;
        enter(task, PHASE_RUNNING, NANOS_NEVER);
        return;
    case LIFE_ON_START_FAILED:
    case LIFE_ON_EXITED:
        if (machine->phase == PHASE_PREPARING || task_machine_has_run(machine))
            on_ended(task, event);
        return;
    case LIFE_ON_RESTART:
        on_restart(task, event->cause);
        return;
    case LIFE_ON_FAIL:
        machine->failed |= machine->phase != PHASE_DEAD;
        task_machine_stop(task, STOP_FOR_GOOD, task->step->group->shutdown_delay);
        return;
    case LIFE_ON_SET_UP:
    case LIFE_ON_SET_UP_FAILED:
    case LIFE_ON_SET_UP_LOST:
    case LIFE_ON_STOP:
    case LIFE_ON_RESTART_ALL:
    case LIFE_ON_TORN_DOWN:
        return;
    }
}

void task_machine_begin(const struct task_context *task)
{
    if (task->machine->phase != PHASE_HELD)
        return;
    if (task->machine->run == 0)
        task->machine->failures.interval_began = task->step->now;
    prepare(task);
}

void task_machine_revive(const struct task_context *task)
{
    if (task->machine->phase != PHASE_DEAD)
        return;
    task->machine->cause = CAUSE_OPERATOR;
    note_restart(task, REASON_REQUESTED, 0);
    enter(task, PHASE_HELD, NANOS_NEVER);
}
