/* A task's templates: it starts once all are on disk, and their `change_mode` applies when one changes.
 *
 * One function, `review`, compares what has been written with what the task has been told of. Both are in
 * the allocation's record, so a change is acted on once, even if the agent restarts in between. */
#include "node/allocation_runner.h"
#include "node/task_events.h"
#include "node/task_steps.h"
#include "node/templates/renderer.h"

/* Most answers come at once, and are not worth an event. */
#define MISSING_GRACE SECOND

#define RESTART_REASON "Template with change_mode restart re-rendered"

enum {
    SCRIPT_OUTPUT_MAX = 512
};

struct template_step {
    struct task_runner *task;
    VEC(struct renderer) renderers; /* They never move. */
    bool is_preparing;
    struct deferred review;

    struct timer missing_timer;
    char *reported_missing;

    nanos act_at; /* The end of the splay; 0 while nothing has changed. */
    struct timer splay;
    struct slot_request slot;
    struct command *script;
    const struct change_script *script_spec;
};

static void review(struct deferred *deferred);

static void review_soon(void *state)
{
    struct template_step *step = state;
    defer(&step->review, review);
}

static void *open_templates(struct task_runner *task)
{
    if (task_runner_task(task)->templates.len == 0)
        return NULL;
    struct template_step *step = NEW(struct template_step);
    step->task = task;
    return step;
}

static void start_renderers(struct template_step *step, bool are_on_disk)
{
    while (step->renderers.len < task_runner_task(step->task)->templates.len)
        vec_add(&step->renderers);
    for (size_t i = 0; i < step->renderers.len; i++)
        renderer_start(&step->renderers.items[i], step->task, i, are_on_disk, review_soon, step);
}

static void give_variables(const struct template_step *step)
{
    strmap_clear(&step->task->variables);
    vec_each (renderer, &step->renderers)
        strmap_set_all(&step->task->variables, &renderer->variables);
}

/* ---- What is missing ---- */

static char *all_missing(const struct template_step *step)
{
    AUTO(strlist_clear) struct strlist parts = {0};
    vec_each (renderer, &step->renderers)
        if (renderer->missing && !strlist_has(&parts, renderer->missing))
            strlist_add(&parts, renderer->missing);
    return strlist_join(&parts, ", ");
}

static void report_missing(struct timer *timer)
{
    struct template_step *step = CONTAINER_OF(timer, struct template_step, missing_timer);
    text_replace(&step->reported_missing, all_missing(step));
    AUTO(free_text) char *message = text_format("Missing: %s", step->reported_missing);
    task_event_with(step->task, "Template", "message", message);
}

static void review_missing(struct template_step *step)
{
    AUTO(free_text) char *missing = all_missing(step);
    if (text_is_empty(missing))
        text_set(&step->reported_missing, NULL);
    if (text_equal(missing, step->reported_missing))
        timer_stop(&step->missing_timer);
    else if (!timer_is_set(&step->missing_timer))
        timer_set_after(&step->missing_timer, MISSING_GRACE, report_missing);
}

/* ---- Acting on changes ---- */

static bool has_news(const struct renderer *renderer)
{
    const struct template_mark *mark = renderer_mark(renderer);
    return mark->written != mark->applied && renderer->spec.change_mode != CHANGE_NOOP;
}

static void mark_applied(const struct renderer *renderer)
{
    struct template_mark *mark = renderer_mark(renderer);
    mark->applied = mark->written;
    allocation_runner_changed(renderer->task->allocation);
}

static const struct renderer *first_with_news(const struct template_step *step, enum change_mode mode)
{
    vec_each (renderer, &step->renderers)
        if (has_news(renderer) && renderer->spec.change_mode == mode)
            return renderer;
    return NULL;
}

/* The new run takes in every change: see finish_preparing. */
static void restart(struct slot_request *request)
{
    struct template_step *step = CONTAINER_OF(request, struct template_step, slot);
    restart_slot_cancel(request);
    task_runner_restart(step->task, RESTART_REASON, CAUSE_TEMPLATE);
}

static void ask_to_restart(struct template_step *step)
{
    if (!restart_slot_is_needed(step->task->allocation)) {
        restart(&step->slot);
    } else if (!step->slot.runner) {
        task_event_with(step->task, "Template", "message",
                        "Re-rendered; the restart takes its turn within update.max_parallel");
        restart_slot_ask(&step->slot, step->task->allocation, restart);
    }
}

/* Templates that ask for the same signal share one. */
static void send_signal(struct template_step *step, const char *signal)
{
    vec_each (renderer, &step->renderers)
        if (renderer->spec.change_mode == CHANGE_SIGNAL && text_equal(renderer->spec.change_signal, signal))
            mark_applied(renderer);
    struct error err;
    if (task_runner_signal(step->task, signal, "Template re-rendered", &err) < 0)
        task_runner_event(step->task, "Template", "Template failed to send signal %s: %s", signal,
                          err.message);
}

static void on_script_ended(void *context, const struct command_result *result, const struct buf *output)
{
    struct template_step *step = context;
    const struct change_script *spec = step->script_spec;
    step->script = NULL;
    review_soon(step);
    if (!result->error && !result->timed_out && result->code == 0) {
        task_runner_event(step->task, "Task hook message",
                          "Template successfully ran script %s. Exit code: 0", spec->command);
        return;
    }
    AUTO(free_text)
    char *ending = result->error       ? text_dup(result->error->message)
                   : result->timed_out ? text_format("it took over %s", duration_text(spec->timeout).text)
                                       : text_format("exit code %d", result->code);
    task_runner_event(step->task, "Task hook failed", "Template failed to run script %s: %s%s%s",
                      spec->command, ending, output->len > 0 ? ": " : "", buf_text(output));
    if (spec->fail_on_error && task_runner_machine(step->task)->phase == PHASE_RUNNING)
        task_runner_fail(step->task, "Template script failed, task is being killed");
}

static void run_script(struct template_step *step, const struct renderer *renderer)
{
    mark_applied(renderer);
    step->script_spec = renderer->spec.change_script;
    AUTO(strlist_clear) struct strlist argv = {0};
    strlist_add(&argv, step->script_spec->command);
    strlist_add_all(&argv, &step->script_spec->args);
    AUTO(task_env_clear) struct task_env env = task_runner_env(step->task, false);
    vec_each (word, &argv)
        text_replace(word, task_env_expand(&env, *word));
    step->script = task_runner_script(step->task, &argv, step->script_spec->timeout, SCRIPT_OUTPUT_MAX,
                                      on_script_ended, step);
}

static void on_splay_over(struct timer *timer)
{
    review_soon(CONTAINER_OF(timer, struct template_step, splay));
}

/* Whether there are changes, and the longest splay among them has been served. */
static bool is_time_to_act(struct template_step *step)
{
    nanos splay = -1;
    vec_each (renderer, &step->renderers)
        if (has_news(renderer))
            splay = MAX(splay, renderer->spec.splay);
    nanos now = clock_monotonic();
    if (splay < 0)
        step->act_at = 0;
    else if (!step->act_at)
        step->act_at =
            nanos_add(now, (nanos)random_below(&step->task->allocation->node->random, (uint64_t)splay));
    timer_set(&step->splay, step->act_at > now ? step->act_at : NANOS_NEVER, on_splay_over);
    return step->act_at && step->act_at <= now;
}

static void act_on_changes(struct template_step *step)
{
    bool is_running = task_runner_machine(step->task)->phase == PHASE_RUNNING &&
                      task_runner_is_running(step->task) &&
                      step->task->allocation->state->machine.stage == STAGE_RUNNING;
    bool is_due = is_running && is_time_to_act(step);
    if (is_due && first_with_news(step, CHANGE_RESTART)) {
        ask_to_restart(step);
        return;
    }
    for (const struct renderer *renderer; is_due && (renderer = first_with_news(step, CHANGE_SIGNAL));)
        send_signal(step, renderer->spec.change_signal);
    if (is_due && !step->script && first_with_news(step, CHANGE_SCRIPT))
        run_script(step, first_with_news(step, CHANGE_SCRIPT));
    if (is_due)
        is_time_to_act(step); /* The next change gets a splay of its own. */
    if (step->slot.runner) {
        restart_slot_cancel(&step->slot);
        allocation_runner_step(step->task->allocation, (struct life_event){LIFE_ON_TIMER});
    }
}

/* ---- The step ---- */

static void finish_preparing(struct template_step *step)
{
    vec_each (renderer, &step->renderers)
        if (!renderer->is_on_disk)
            return;
    vec_each (renderer, &step->renderers)
        mark_applied(renderer);
    give_variables(step);
    step->is_preparing = false;
    step->act_at = 0;
    task_step_done(step->task, NULL, NULL);
}

static void review(struct deferred *deferred)
{
    struct template_step *step = CONTAINER_OF(deferred, struct template_step, review);
    if (task_runner_machine(step->task)->purpose == STOP_FOR_GOOD &&
        task_machine_is_stopping(task_runner_machine(step->task)))
        return;
    bool is_busy = false;
    vec_each (renderer, &step->renderers) {
        is_busy |= renderer_is_busy(renderer);
        if (renderer->failure) {
            AUTO(free_text) char *reason = text_format("Template failed: %s", renderer->failure);
            task_runner_fail(step->task, reason);
            return;
        }
    }
    review_missing(step);
    if (is_busy)
        return;
    if (step->is_preparing)
        finish_preparing(step);
    else
        act_on_changes(step);
}

/* A restart does not wait for data that has gone missing since: the task gets the files that it had. */
static void prepare_templates(void *state)
{
    struct template_step *step = state;
    step->is_preparing = true;
    restart_slot_cancel(&step->slot);
    vec_each (renderer, &step->renderers)
        renderer_hurry(renderer, task_runner_task(step->task)->restart->render_templates);
    if (step->renderers.len == 0)
        start_renderers(step, false);
    review_soon(step);
}

static void resume_templates(void *state)
{
    struct template_step *step = state;
    if (step->renderers.len == 0)
        start_renderers(step, true);
    give_variables(step);
}

static void close_templates(void *state)
{
    struct template_step *step = state;
    defer_cancel(&step->review);
    timer_stop(&step->missing_timer);
    timer_stop(&step->splay);
    restart_slot_cancel(&step->slot);
    if (step->script)
        command_cancel(step->script);
    vec_each (renderer, &step->renderers)
        renderer_clear(renderer);
    vec_clear(&step->renderers);
    free(step->reported_missing);
    free(step);
}

const struct task_step template_step = {open_templates, prepare_templates, resume_templates, close_templates,
                                        review_soon};
