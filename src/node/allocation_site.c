#include "node/allocation_site.h"

#include "base/log.h"
#include "node/directories.h"
#include "node/task_events.h"

struct allocation_site {
    struct allocation_runner *runner;
    bool is_held;
    struct timer withdrawal; /* Set while the tear-down waits for it. */
    struct directory_job *directory;
};

void allocation_site_free(struct allocation_runner *runner)
{
    AUTO(free_memory) struct allocation_site *site = TAKE(runner->site);
    if (!site)
        return;
    timer_stop(&site->withdrawal);
    directory_job_cancel(site->directory);
}

static struct allocation_site *begin(struct allocation_runner *runner)
{
    allocation_site_free(runner);
    runner->site = NEW(struct allocation_site);
    runner->site->runner = runner;
    return runner->site;
}

static void end(struct allocation_site *site, enum life_event_kind event)
{
    struct allocation_runner *runner = site->runner;
    allocation_site_free(runner);
    allocation_runner_step(runner, (struct life_event){event});
}

/* ---- Setting up ---- */

static void end_set_up(void *context, const struct error *err)
{
    struct allocation_site *site = context;
    if (err && site->runner->state->machine.stage == STAGE_SETTING_UP)
        vec_each (task, &site->runner->tasks)
            task_event_fails_task(task_event_with(task, "Setup Failure", "setup_error", err->message));
    end(site, err ? LIFE_ON_SET_UP_FAILED : LIFE_ON_SET_UP);
}

static void on_directory_made(void *context, const struct error *err)
{
    struct allocation_site *site = context;
    site->directory = NULL;
    end_set_up(site, err);
}

/* The directory of the allocation that this one replaces, if its data is to be kept. */
static const char *inherited_directory(const struct allocation_runner *runner)
{
    const struct ephemeral_disk *disk = allocation_runner_group(runner)->ephemeral_disk;
    const struct allocation_runner *previous =
        dict_get(&runner->node->runners, text_or_empty(runner->state->allocation->previous_allocation));
    if (!(disk->sticky || disk->migrate) || !previous || !allocation_runner_has_ended(previous))
        return NULL;
    return previous->directory;
}

static void make_directory(struct allocation_site *site)
{
    const struct allocation_runner *runner = site->runner;
    AUTO(strlist_clear) struct strlist tasks = {0};
    vec_each (task, &runner->state->machine.tasks)
        strlist_add(&tasks, task->name);
    site->is_held = false;
    site->directory = directories_make_shared(runner->directory, inherited_directory(runner), &tasks,
                                              on_directory_made, site);
}

void allocation_site_set_up(struct allocation_runner *runner)
{
    struct allocation_site *site = begin(runner);
    site->is_held = runner->node->holds_set_up;
    if (!site->is_held)
        make_directory(site);
}

void allocation_site_release(struct allocation_runner *runner)
{
    if (runner->site && runner->site->is_held)
        make_directory(runner->site);
}

/* ---- Tearing down ---- */

static void on_directory_retired(void *context, const struct error *err)
{
    struct allocation_site *site = context;
    site->directory = NULL;
    if (err)
        log_warn("node", "cannot remove the secrets of allocation %.8s: %s", site->runner->state->report.id,
                 err->message);
    end(site, LIFE_ON_TORN_DOWN);
}

static void after_withdrawal(struct timer *timer)
{
    struct allocation_site *site = CONTAINER_OF(timer, struct allocation_site, withdrawal);
    timer_stop(timer);
    site->directory = directories_retire(site->runner->directory, on_directory_retired, site);
}

void allocation_site_tear_down(struct allocation_runner *runner)
{
    timer_set_after(&begin(runner)->withdrawal, WITHDRAWAL_LIMIT, after_withdrawal);
}

void allocation_site_withdrawn(struct allocation_runner *runner)
{
    if (runner->site && timer_is_set(&runner->site->withdrawal))
        after_withdrawal(&runner->site->withdrawal);
}
