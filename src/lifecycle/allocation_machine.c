#include "lifecycle/allocation_machine.h"

static const struct type type_stage =
    ENUM_TYPE("setting-up", "running", "restarting", "stopping", "poststop", "tearing-down", "done");

#define AT(member) offsetof(struct allocation_machine, member)
static const struct field machine_fields[] = {
    {"Stage", NULL, &type_stage, AT(stage)},
    {"SetUp", NULL, &type_bool, AT(is_set_up)},
    {"Ordered", NULL, &type_bool, AT(is_ordered)},
    {"SkipDelay", NULL, &type_bool, AT(skip_delay)},
    {"SetUpFailures", NULL, &type_restart_count, AT(set_up_failures)},
    {"SetUpAgainAt", NULL, &type_int, AT(set_up_again_at)},
    {"GroupDelayEnds", NULL, &type_int, AT(group_delay_ends)},
    {"Tasks", NULL, LIST_OF(&type_task_machine), AT(tasks)},
    {0},
};
#undef AT
const struct type type_allocation_machine = STRUCT_TYPE(struct allocation_machine, machine_fields);

struct context {
    struct allocation_machine *machine;
    const struct life_step *step;
    VEC(struct task_context) tasks;
};

/* The order of the way down. */
enum wave {
    WAVE_LEADER,
    WAVE_TASKS,
    WAVE_SIDECARS,
    WAVE_POSTSTOP,
};

static enum wave wave_of(const struct task *task)
{
    if (task_hook(task) == HOOK_POSTSTOP)
        return WAVE_POSTSTOP;
    if (task_is_sidecar(task))
        return WAVE_SIDECARS;
    return task->leader ? WAVE_LEADER : WAVE_TASKS;
}

static bool is_dead(const struct task_context *task)
{
    return task->machine->phase == PHASE_DEAD;
}

static bool is_at_rest(const struct task_context *task)
{
    return is_dead(task) || task->machine->phase == PHASE_HELD;
}

static void emit(const struct context *all, enum effect_kind kind)
{
    vec_push(all->step->effects, (struct effect){.kind = kind, .task = NO_TASK});
}

/* ---- Up ---- */

/* Whether tasks of the next hook need not wait for this one any longer. */
static bool has_had_its_turn(const struct task_context *task)
{
    if (is_dead(task))
        return true;
    if (task_hook(task->task) == HOOK_PRESTART)
        return task_is_sidecar(task->task) && task->machine->phase == PHASE_RUNNING;
    return task->machine->started_at != 0 && task->machine->purpose != STOP_BY_REBOOT;
}

static void begin_tasks(const struct context *all)
{
    static const enum task_hook order[] = {HOOK_PRESTART, HOOK_NONE, HOOK_POSTSTART};
    for (size_t i = 0; i < ARRAY_LEN(order); i++) {
        bool next_may_begin = true;
        vec_each (task, &all->tasks) {
            if (task_hook(task->task) != order[i])
                continue;
            task_machine_begin(task);
            next_may_begin &= has_had_its_turn(task);
        }
        if (!next_may_begin)
            return;
    }
}

/* ---- Down ---- */

static void enter_way_down(const struct context *all, enum allocation_stage stage)
{
    if (all->machine->stage != STAGE_RESTARTING)
        all->machine->group_delay_ends = nanos_add(all->step->now, all->step->group->shutdown_delay);
    all->machine->stage = stage;
}

static void stop_because(const struct context *all, enum effect_kind note, size_t sibling)
{
    vec_each (task, &all->tasks)
        if (!is_dead(task) && task->index != sibling && wave_of(task->task) != WAVE_POSTSTOP)
            vec_push(all->step->effects,
                     (struct effect){.kind = note, .task = task->index, .sibling = sibling});
    enter_way_down(all, STAGE_STOPPING);
}

/* Starts the way down if the tasks themselves call for it. */
static void notice_end(const struct context *all)
{
    size_t failed = allocation_machine_failed_task(all->machine);
    bool leader_is_dead = false, work_is_left = false;
    vec_each (task, &all->tasks) {
        leader_is_dead |= task->task->leader && is_dead(task);
        work_is_left |= wave_of(task->task) <= WAVE_TASKS && !is_dead(task);
    }
    if (failed != NO_TASK)
        stop_because(all, NOTE_SIBLING_FAILED, failed);
    else if (leader_is_dead)
        stop_because(all, NOTE_LEADER_DEAD, NO_TASK);
    else if (!work_is_left)
        stop_because(all, NOTE_MAIN_DEAD, NO_TASK);
}

static void stop_task(const struct context *all, const struct task_context *task, enum stop_purpose purpose)
{
    if (purpose == STOP_TO_HOLD && task->machine->purpose < purpose)
        task->machine->cause = all->machine->is_set_up ? CAUSE_OPERATOR : CAUSE_SET_UP;
    task_machine_stop(task, purpose, MAX(all->machine->group_delay_ends - all->step->now, 0));
    if (all->machine->skip_delay)
        task_machine_skip_delay(task);
}

/* Stops the earliest wave that has anything left. True once no wave has. */
static bool stop_in_waves(const struct context *all, enum stop_purpose purpose)
{
    /* A task that is not alive serves no other, so it needs no turn, and must not start meanwhile. */
    vec_each (task, &all->tasks)
        if (wave_of(task->task) != WAVE_POSTSTOP && task->machine->phase != PHASE_RUNNING)
            stop_task(all, task, purpose);

    for (enum wave wave = WAVE_LEADER; wave < WAVE_POSTSTOP; wave++) {
        bool is_over = true;
        vec_each (task, &all->tasks) {
            if (wave_of(task->task) != wave)
                continue;
            stop_task(all, task, purpose);
            is_over &= is_at_rest(task);
        }
        if (!is_over)
            return false;
    }
    return true;
}

/* True once they have all ended. Without a set-up there is nowhere to run them. */
static bool run_poststop_tasks(const struct context *all)
{
    bool all_dead = true;
    vec_each (task, &all->tasks) {
        if (all->machine->is_set_up)
            task_machine_begin(task);
        else
            task_machine_stop(task, STOP_FOR_GOOD, 0);
        all_dead &= is_dead(task);
    }
    return all_dead;
}

static void begin_again(const struct context *all)
{
    if (!all->machine->is_set_up) {
        all->machine->stage = STAGE_SETTING_UP;
        emit(all, EFFECT_SET_UP);
        return;
    }
    vec_each (task, &all->tasks)
        task_machine_revive(task);
    all->machine->stage = STAGE_RUNNING;
}

/* Moves on as far as the tasks' phases allow. */
static void advance(const struct context *all)
{
    struct allocation_machine *machine = all->machine;
    if (machine->stage == STAGE_RESTARTING && allocation_machine_failed_task(machine) != NO_TASK)
        notice_end(all);
    if (machine->stage == STAGE_RESTARTING && stop_in_waves(all, STOP_TO_HOLD))
        begin_again(all);
    if (machine->stage == STAGE_RUNNING)
        notice_end(all);
    if (machine->stage == STAGE_RUNNING)
        begin_tasks(all);
    if (machine->stage == STAGE_STOPPING && stop_in_waves(all, STOP_FOR_GOOD))
        machine->stage = STAGE_POSTSTOP;
    if (machine->stage == STAGE_POSTSTOP && run_poststop_tasks(all)) {
        machine->stage = STAGE_TEARING_DOWN;
        emit(all, EFFECT_TEAR_DOWN);
    }
}

/* ---- Events ---- */

static void on_resume(const struct context *all)
{
    if (all->machine->stage == STAGE_SETTING_UP && !all->machine->set_up_again_at)
        emit(all, EFFECT_SET_UP);
    else if (all->machine->stage == STAGE_TEARING_DOWN)
        emit(all, EFFECT_TEAR_DOWN);
}

static void on_reboot(const struct context *all)
{
    struct allocation_machine *machine = all->machine;
    bool was_restarting_all = machine->stage == STAGE_RESTARTING && machine->is_set_up;
    machine->is_set_up = false;
    machine->group_delay_ends = machine->set_up_again_at = 0;
    machine->set_up_failures = (struct restart_count){0};
    if (was_restarting_all)
        vec_each (task, &all->tasks)
            task_machine_revive(task);
    if (machine->stage <= STAGE_RESTARTING)
        machine->stage = STAGE_SETTING_UP;
    on_resume(all);
}

static void on_set_up(const struct context *all)
{
    if (all->machine->stage != STAGE_SETTING_UP)
        return;
    all->machine->is_set_up = true;
    all->machine->stage = STAGE_RUNNING;
}

/* It keeps every task from starting, so the group's restart policy applies. */
static void on_set_up_failed(const struct context *all, bool fatal)
{
    struct allocation_machine *machine = all->machine;
    const struct life_step *step = all->step;
    if (machine->stage != STAGE_SETTING_UP)
        return;
    struct effect decision = {NOTE_NOT_RESTARTING, .reason = REASON_UNRECOVERABLE};
    if (!fatal)
        decision = restart_decide(&machine->set_up_failures, step->group->restart, step->now, step->random);
    vec_each (task, &all->tasks) {
        if (is_dead(task))
            continue;
        decision.task = task->index;
        decision.cause = task->machine->cause = CAUSE_SET_UP;
        vec_push(step->effects, decision);
        task->machine->failed = decision.kind == NOTE_NOT_RESTARTING;
    }
    if (decision.kind == NOTE_RESTARTING)
        machine->set_up_again_at = nanos_add(step->now, decision.duration);
    else
        machine->stage = STAGE_STOPPING;
}

static nanos set_up_deadline(const struct allocation_machine *machine)
{
    return machine->stage == STAGE_SETTING_UP && machine->set_up_again_at ? machine->set_up_again_at
                                                                          : NANOS_NEVER;
}

static void on_timer(const struct context *all)
{
    if (all->step->now < set_up_deadline(all->machine))
        return;
    all->machine->set_up_again_at = 0;
    emit(all, EFFECT_SET_UP);
}

static void on_set_up_lost(const struct context *all)
{
    if (all->machine->stage != STAGE_RUNNING && all->machine->stage != STAGE_RESTARTING)
        return;
    all->machine->is_set_up = false;
    enter_way_down(all, STAGE_RESTARTING);
}

static void on_stop(const struct context *all, const struct life_event *event)
{
    all->machine->skip_delay |= event->skip_delay;
    if (all->machine->stage >= STAGE_STOPPING)
        return;
    all->machine->is_ordered = true;
    enter_way_down(all, STAGE_STOPPING);
}

static void tell_tasks(const struct context *all, const struct life_event *event, size_t only)
{
    vec_each (task, &all->tasks)
        if (only == NO_TASK || only == task->index)
            task_machine_step(task, event);
}

static void handle(const struct context *all, const struct life_event *event)
{
    struct allocation_machine *machine = all->machine;
    switch (event->kind) {
    case LIFE_ON_RESUME:
        on_resume(all);
        tell_tasks(all, event, NO_TASK);
        return;
    case LIFE_ON_REBOOT:
        on_reboot(all);
        tell_tasks(all, event, NO_TASK);
        return;
    case LIFE_ON_SET_UP:
        on_set_up(all);
        return;
    case LIFE_ON_SET_UP_FAILED:
        on_set_up_failed(all, event->fatal);
        return;
    case LIFE_ON_SET_UP_LOST:
        on_set_up_lost(all);
        return;
    case LIFE_ON_STOP:
        on_stop(all, event);
        return;
    case LIFE_ON_RESTART_ALL:
        if (machine->stage == STAGE_RUNNING)
            enter_way_down(all, STAGE_RESTARTING);
        return;
    case LIFE_ON_TORN_DOWN:
        if (machine->stage == STAGE_TEARING_DOWN)
            machine->stage = STAGE_DONE;
        return;
    case LIFE_ON_TIMER:
        on_timer(all);
        tell_tasks(all, event, NO_TASK);
        return;
    case LIFE_ON_WITHDRAWN:
        tell_tasks(all, event, NO_TASK);
        return;
    case LIFE_ON_RESTART:
        if (machine->stage == STAGE_RUNNING)
            tell_tasks(all, event, event->task);
        return;
    case LIFE_ON_PREPARED:
    case LIFE_ON_STARTED:
    case LIFE_ON_START_FAILED:
    case LIFE_ON_EXITED:
    case LIFE_ON_FAIL:
        tell_tasks(all, event, event->task);
        return;
    }
}

void allocation_machine_init(struct allocation_machine *machine, const struct task_group *group)
{
    vec_each (task, &group->tasks)
        vec_push(&machine->tasks,
                 (struct task_machine){.name = text_dup(task->name), .deadline = NANOS_NEVER});
}

void allocation_machine_step(struct allocation_machine *machine, const struct life_event *event,
                             const struct life_step *step)
{
    struct context all = {.machine = machine, .step = step};
    vec_each (task, &machine->tasks)
        vec_push(&all.tasks,
                 (struct task_context){task, all.tasks.len, group_find_task(step->group, task->name), step});
    handle(&all, event);
    advance(&all);
    vec_clear(&all.tasks);
}

nanos allocation_machine_deadline(const struct allocation_machine *machine)
{
    nanos deadline = set_up_deadline(machine);
    vec_each (task, &machine->tasks)
        deadline = MIN(deadline, task->deadline);
    return deadline;
}

bool allocation_machine_awaits_withdrawal(const struct allocation_machine *machine)
{
    vec_each (task, &machine->tasks)
        if (task->phase == PHASE_WITHDRAWING)
            return true;
    return false;
}

bool allocation_machine_is_withdrawn(const struct allocation_machine *machine)
{
    return machine->stage > STAGE_RUNNING;
}

bool allocation_machine_task_is_withdrawn(const struct allocation_machine *machine, size_t task)
{
    return machine->stage == STAGE_RESTARTING || machine->stage == STAGE_STOPPING ||
           task_machine_is_stopping(&machine->tasks.items[task]);
}

size_t allocation_machine_failed_task(const struct allocation_machine *machine)
{
    for (size_t i = 0; i < machine->tasks.len; i++)
        if (machine->tasks.items[i].failed)
            return i;
    return NO_TASK;
}

enum allocation_progress allocation_machine_progress(const struct allocation_machine *machine)
{
    if (machine->stage == STAGE_DONE)
        return allocation_machine_failed_task(machine) == NO_TASK ? PROGRESS_COMPLETE : PROGRESS_FAILED;
    vec_each (task, &machine->tasks)
        if (task->alive || (task->started_at != 0 && machine->stage >= STAGE_STOPPING))
            return PROGRESS_RUNNING;
    return PROGRESS_PENDING;
}
