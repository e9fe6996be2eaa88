#include "node/allocation_runner.h"

#include "base/log.h"
#include "node/allocation_health.h"
#include "node/allocation_site.h"
#include "node/allocation_view.h"
#include "node/directories.h"
#include "node/task_events.h"
#include "node/task_steps.h"
#include "node/vault/token_step.h"

/* Until a start is due nothing depends on the record, and an early sync would only delay that one's. */
#define FIRST_SAVE_PATIENCE (100 * MILLISECOND)
#define SAVE_RETRY_DELAY SECOND

const struct task_group *allocation_runner_group(const struct allocation_runner *runner)
{
    return allocation_group(runner->state->allocation);
}

bool allocation_runner_has_ended(const struct allocation_runner *runner)
{
    return runner->state->machine.stage == STAGE_DONE;
}

struct task_runner *allocation_runner_task(const struct allocation_runner *runner, const char *name,
                                           struct error *err)
{
    vec_each (task, &runner->tasks)
        if (text_equal(task_runner_machine(task)->name, name))
            return task;
    error_of_kind(err, ERROR_INVALID, "unknown task name \"%s\"", text_or_empty(name));
    return NULL;
}

struct task_env allocation_runner_env(const struct allocation_runner *runner)
{
    return task_env_build(
        &(struct task_env_input){.allocation = runner->state->allocation, .node = runner->node->self});
}

char *allocation_runner_hostname(const struct allocation_runner *runner)
{
    const struct networks *networks = &allocation_runner_group(runner)->networks;
    if (!networks->len || text_is_empty(networks->items[0].hostname))
        return text_format("%.8s", runner->state->report.id);
    AUTO(task_env_clear) struct task_env env = allocation_runner_env(runner);
    return task_env_expand(&env, networks->items[0].hostname);
}

/* ---- Storing ---- */

static void save(struct timer *timer);

static void retry_save(struct allocation_runner *runner, const struct error *err)
{
    log_error("node", "cannot store allocation %.8s, so its tasks run on but none starts: %s",
              runner->state->report.id, err->message);
    timer_set_after(&runner->save_timer, SAVE_RETRY_DELAY, save);
    vec_each (task, &runner->tasks)
        task->awaited_save = 0;
}

static struct life_event stop_event(const struct allocation *allocation)
{
    return (struct life_event){LIFE_ON_STOP, .skip_delay = allocation->desired_transition.no_shutdown_delay};
}

static const struct allocation_record *durable_record(const struct allocation_runner *runner)
{
    return state_get(store_durable(runner->node->store), &node_allocations_table,
                     KEY(runner->state->report.id));
}

static void on_saved(void *context, uint64_t index, const struct error *err)
{
    struct allocation_runner *runner = context;
    if (runner->stop_is_due && (err || allocation_is_terminal(durable_record(runner)->allocation))) {
        runner->stop_is_due = false;
        allocation_runner_step(runner, stop_event(runner->state->allocation));
    }
    if (err)
        retry_save(runner, err);
    else
        vec_each (task, &runner->tasks)
            task_runner_saved(task, index);
    if (allocation_machine_awaits_withdrawal(&runner->state->machine))
        allocation_runner_review(runner);
}

static void save(struct timer *timer)
{
    struct allocation_runner *runner = CONTAINER_OF(timer, struct allocation_runner, save_timer);
    struct error err;
    uint64_t index = records_save(runner->node->store, runner->state, on_saved, runner, &err);
    if (!index)
        retry_save(runner, &err);
    vec_each (task, &runner->tasks)
        if (!task->awaited_save)
            task->awaited_save = index;
}

void allocation_runner_flush(struct allocation_runner *runner)
{
    if (!timer_is_set(&runner->save_timer) && !timer_is_set(&runner->reasons.timer))
        return;
    timer_stop(&runner->save_timer);
    save(&runner->save_timer);
}

bool allocation_runner_has_run(const struct allocation_runner *runner)
{
    vec_each (task, &runner->state->machine.tasks)
        if (task->run > 0)
            return true;
    return false;
}

void allocation_runner_save(struct allocation_runner *runner)
{
    if (allocation_runner_has_run(runner) || runner->state->machine.stage > STAGE_RUNNING)
        timer_set_after(&runner->save_timer, 0, save);
    else if (!timer_is_set(&runner->save_timer))
        timer_set_after(&runner->save_timer, FIRST_SAVE_PATIENCE, save);
}

void allocation_runner_changed(struct allocation_runner *runner)
{
    allocation_runner_save(runner);
    session_report(runner->node->session, &runner->report, false);
}

/* ---- Reporting ---- */

/* Returns whether its state changed. */
static bool describe_task(struct task_runner *task)
{
    const struct task_machine *machine = task_runner_machine(task);
    struct task_state *state = task_runner_state(task);
    enum task_status before = state->state;
    state->state = machine->phase == PHASE_DEAD ? TASK_DEAD : machine->alive ? TASK_RUNNING : TASK_PENDING;
    state->failed = machine->failed;
    if (state->state != TASK_DEAD)
        state->finished_at = 0;
    else if (!state->finished_at)
        state->finished_at = clock_wall();
    return state->state != before;
}

static void describe(struct allocation_runner *runner)
{
    static const struct {
        enum client_status status;
        const char *description;
    } words[] = {
        [PROGRESS_PENDING] = {CLIENT_PENDING, "No tasks have started"},
        [PROGRESS_RUNNING] = {CLIENT_RUNNING, "Tasks are running"},
        [PROGRESS_COMPLETE] = {CLIENT_COMPLETE, "All tasks have completed"},
        [PROGRESS_FAILED] = {CLIENT_FAILED, "Failed tasks"},
    };
    struct allocation_report *report = &runner->state->report;
    enum allocation_progress progress = allocation_machine_progress(&runner->state->machine);
    bool is_news = report->client_status != words[progress].status;
    report->client_status = words[progress].status;
    text_set(&report->client_description, words[progress].description);
    vec_each (task, &runner->tasks)
        is_news |= describe_task(task);
    if (is_news)
        session_report(runner->node->session, &runner->report, true);
}

/* ---- Stepping ---- */

static void carry_out(struct allocation_runner *runner, const struct effect *effect)
{
    if (effect->kind == EFFECT_SET_UP)
        allocation_site_set_up(runner);
    else if (effect->kind == EFFECT_TEAR_DOWN)
        allocation_site_tear_down(runner);
    else
        task_runner_carry_out(&runner->tasks.items[effect->task], effect);
    if (effect->kind == EFFECT_RELEASE)
        allocation_site_check(runner);
}

static void step_machine(struct allocation_runner *runner, const struct life_event *event)
{
    AUTO(free_vec) struct effects effects = {0};
    struct life_step step = {
        .job = runner->state->allocation->job,
        .group = allocation_runner_group(runner),
        .now = clock_monotonic(),
        .max_kill_timeout = runner->node->options.config->max_kill_timeout,
        .random = &runner->node->random,
        .effects = &effects,
    };
    struct allocation_machine before = {0};
    type_copy(&type_allocation_machine, &before, &runner->state->machine);
    allocation_machine_step(&runner->state->machine, event, &step);
    if (!type_equal(&type_allocation_machine, &before, &runner->state->machine)) {
        runner->view_is_shown = false;
        allocation_runner_changed(runner);
    }
    type_clear(&type_allocation_machine, &before);

    vec_each (effect, &effects)
        carry_out(runner, effect);
    vec_each (task, &runner->tasks) {
        if (task_runner_machine(task)->phase != PHASE_DEAD)
            continue;
        task_runner_clear(task);
        task_vault_revoke(task);
    }
}

static void notice_restored(struct allocation_runner *runner)
{
    vec_each (task, &runner->tasks)
        if (task->is_unconfirmed)
            return;
    runner->is_restoring = false;
    runner->node->runner_moved_on(runner->node);
}

/* After a crash, an exit that we had caused would otherwise pass for a failure, and be restarted. */
static bool stops_are_stored(const struct allocation_runner *runner)
{
    const struct allocation_record *stored = durable_record(runner);
    vec_each (task, &runner->tasks) {
        const struct task_machine *now = task_runner_machine(task);
        const struct task_machine *then = stored && task->index < stored->machine.tasks.len
                                              ? &stored->machine.tasks.items[task->index]
                                              : NULL;
        if (now->phase == PHASE_WITHDRAWING &&
            !(then && then->run == now->run && task_machine_is_stopping(then)))
            return store_is_failing(runner->node->store);
    }
    return true;
}

static void show_services(struct allocation_runner *runner)
{
    if (runner->is_restoring)
        notice_restored(runner);
    if (runner->is_restoring || !runner->services)
        return;
    if (!runner->view_is_shown)
        allocation_view_show(runner);
    runner->view_is_shown = true;
    if (!services_withdrawn(runner->services))
        return;
    if (allocation_machine_awaits_withdrawal(&runner->state->machine) && stops_are_stored(runner))
        vec_push(&runner->events, (struct life_event){LIFE_ON_WITHDRAWN});
    allocation_site_withdrawn(runner);
}

static void on_timer(struct timer *timer)
{
    allocation_runner_review(CONTAINER_OF(timer, struct allocation_runner, timer));
}

static void settle(struct allocation_runner *runner)
{
    nanos next_review = restart_slot_review(runner);
    nanos next_judgement = allocation_health_judge(runner);
    next_judgement = MIN(next_judgement, next_review);
    vec_each (task, &runner->tasks)
        task_steps_notice(task);
    describe(runner);
    timer_set(&runner->timer, MIN(allocation_machine_deadline(&runner->state->machine), next_judgement),
              on_timer);
    if (allocation_runner_has_ended(runner) && runner->services) {
        services_remove(TAKE(runner->services));
        runner->node->runner_moved_on(runner->node);
    }
}

static void take_event(struct allocation_runner *runner, struct life_event event)
{
    vec_push(&runner->events, event);
    if (runner->is_stepping)
        return;
    runner->is_stepping = true;
    for (size_t i = 0; i < runner->events.len; i++) {
        event = runner->events.items[i];
        step_machine(runner, &event);
        if (i + 1 == runner->events.len)
            show_services(runner);
    }
    vec_clear(&runner->events);
    runner->is_stepping = false;
    settle(runner);
}

void allocation_runner_step(struct allocation_runner *runner, struct life_event event)
{
    runner->view_is_shown = false;
    take_event(runner, event);
}

void allocation_runner_review(struct allocation_runner *runner)
{
    take_event(runner, (struct life_event){LIFE_ON_TIMER});
}

void allocation_runner_restart_running(struct allocation_runner *runner, const char *reason,
                                       enum restart_cause cause)
{
    bool was_stepping = runner->is_stepping;
    runner->is_stepping = true;
    vec_each (task, &runner->tasks)
        task_runner_restart(task, reason, cause);
    runner->is_stepping = was_stepping;
    allocation_runner_step(runner, (struct life_event){LIFE_ON_TIMER});
}

void allocation_runner_step_soon(struct allocation_runner *runner)
{
    timer_set_after(&runner->timer, 0, on_timer);
}

void allocation_runner_confirm(struct allocation_runner *runner, struct task_runner *task)
{
    if (!runner->is_restoring)
        return;
    vec_each (other, &runner->tasks)
        other->is_unconfirmed &= task && other != task;
    allocation_runner_step(runner, (struct life_event){LIFE_ON_TIMER});
}

/* ---- Coming and going ---- */

static struct allocation_runner *create(struct node_context *node, struct allocation_record *state)
{
    struct allocation_runner *runner = NEW(struct allocation_runner);
    runner->node = node;
    runner->state = state;
    runner->directory = text_format("%s/%s", node->alloc_dir, state->report.id);
    runner->report.report = &state->report;
    allocation_reasons_open(runner);
    for (size_t i = 0; i < state->machine.tasks.len; i++)
        vec_push(&runner->tasks, (struct task_runner){.allocation = runner, .index = i});
    if (!allocation_runner_has_ended(runner))
        runner->services = allocation_view_open(runner);
    text_set(&state->boot_id, clock_boot_id());
    silence_watch(&node->silence, allocation_runner_group(runner));
    return runner;
}

/* It has been here before, and the node's record was damaged or removed. Its processes were ended at
 * restore, as nobody's. A service can simply start again; batch work may have been done already. */
static void resume_without_record(struct allocation_runner *runner)
{
    const struct job *job = runner->state->allocation->job;
    bool must_fail = job_is_batch(job) || job->is_stand_in;
    log_warn("node", "the record of allocation %.8s is lost: it is %s", runner->state->report.id,
             must_fail ? "reported as failed" : "started again");
    vec_each (task, &runner->tasks) {
        task_event_with(task, "Failed Restoring Task", "message",
                        "The node's record of this task was damaged or lost");
        /* The old run may still be on its way out, under any lower number. */
        task_runner_machine(task)->run = (uint64_t)(clock_wall() / SECOND);
    }
    allocation_runner_step(
        runner, (struct life_event){must_fail ? LIFE_ON_SET_UP_FAILED : LIFE_ON_RESUME, .fatal = true});
}

struct allocation_runner *allocation_runner_new(struct node_context *node,
                                                const struct allocation *allocation)
{
    struct allocation_record *state = record_new(&type_allocation_record);
    state->allocation = record_ref(allocation);
    state->report.id = text_dup(allocation->id);
    state->report.deployment_id = text_dup(allocation->deployment_id);
    allocation_machine_init(&state->machine, job_find_group(allocation->job, allocation->task_group));

    struct allocation_runner *runner = create(node, state);
    vec_each (task, &runner->tasks)
        task_runner_event(task, "Received", "Task received by client");
    if (allocation_is_terminal(allocation))
        allocation_runner_step(runner, stop_event(allocation));
    else if (allocation->client_status != CLIENT_PENDING || allocation->job->is_stand_in ||
             records_were_damaged(node->store, allocation->id))
        resume_without_record(runner);
    else
        allocation_runner_step(runner, (struct life_event){LIFE_ON_RESUME});
    return runner;
}

struct allocation_runner *allocation_runner_restore(struct node_context *node,
                                                    const struct allocation_record *stored)
{
    bool is_same_boot = text_equal(stored->boot_id, clock_boot_id());
    struct allocation_runner *runner = create(node, record_edit(stored));
    if (allocation_runner_has_ended(runner))
        return runner;

    allocation_health_restore(runner, is_same_boot);
    vec_each (task, &runner->tasks) {
        task->is_unconfirmed = is_same_boot && task_runner_machine(task)->phase == PHASE_STARTING;
        runner->is_restoring |= task->is_unconfirmed;
    }
    allocation_runner_step(runner, (struct life_event){is_same_boot ? LIFE_ON_RESUME : LIFE_ON_REBOOT});
    if (allocation_is_terminal(stored->allocation))
        allocation_runner_step(runner, stop_event(stored->allocation));
    allocation_site_check(runner);
    return runner;
}

static bool has_same_tasks(const struct allocation_runner *runner, const struct allocation *allocation)
{
    const struct task_group *group =
        allocation->job ? job_find_group(allocation->job, allocation->task_group) : NULL;
    if (!group || group->tasks.len != runner->tasks.len)
        return false;
    vec_each (task, &runner->state->machine.tasks)
        if (!group_find_task(group, task->name))
            return false;
    return true;
}

static bool is_starting_a_run(const struct allocation_runner *runner)
{
    vec_each (task, &runner->tasks)
        if (task->run && task_runner_machine(task)->phase == PHASE_STARTING)
            return true;
    return false;
}

void allocation_runner_update(struct allocation_runner *runner, const struct allocation *allocation)
{
    /* Whatever they last heard may predate a crash, or a time in which they took the node for lost. */
    if (!allocation_has_ended(allocation))
        session_report(runner->node->session, &runner->report, false);
    if (allocation_runner_has_ended(runner))
        return;

    const struct allocation *known = runner->state->allocation;
    if (allocation->alloc_modify_index != known->alloc_modify_index && !allocation->job->is_stand_in &&
        has_same_tasks(runner, allocation)) {
        record_assign(&runner->state->allocation, allocation);
        allocation_health_update(runner);
        silence_watch(&runner->node->silence, allocation_runner_group(runner));
        allocation_runner_changed(runner);
        /* A stop kills such a run at once, so the order itself is stored first. See stops_are_stored. */
        runner->stop_is_due = allocation_is_terminal(allocation) && is_starting_a_run(runner);
    }
    bool stops_now = allocation_is_terminal(allocation) && !runner->stop_is_due;
    allocation_runner_step(runner, stops_now ? stop_event(allocation) : (struct life_event){LIFE_ON_TIMER});
}

static void on_directory_removed(void *context, const struct error *err)
{
    struct allocation_runner *runner = context;
    if (err)
        log_warn("node", "cannot remove all of allocation %.8s: %s", runner->state->report.id, err->message);
    runner->removal = NULL;
    runner->state->directory_removed = true;
    timer_set_after(&runner->save_timer, 0, save);
    runner->node->runner_moved_on(runner->node);
}

void allocation_runner_remove_directory(struct allocation_runner *runner)
{
    if (!runner->removal && !runner->state->directory_removed)
        runner->removal = directories_remove(runner->directory, on_directory_removed, runner);
}

void allocation_runner_free(struct allocation_runner *runner)
{
    store_forget(runner->node->store, runner);
    timer_stop(&runner->timer);
    timer_stop(&runner->save_timer);
    report_slot_withdraw(&runner->report);
    restart_slot_cancel(&runner->slot_release);
    directory_job_cancel(runner->removal);
    allocation_site_free(runner);
    services_remove(runner->services);
    timer_stop(&runner->reasons.timer);
    vec_each (task, &runner->tasks)
        task_runner_clear(task);
    vec_clear(&runner->tasks);
    record_unref(runner->state);
    free(runner->directory);
    free(runner);
}
