#include "node/allocation_site.h"

#include "base/log.h"
#include "node/directories.h"
#include "node/disk_fetch.h"
#include "node/group_network.h"
#include "node/task_events.h"

struct allocation_site {
    struct allocation_runner *runner;
    bool is_held;
    struct timer withdrawal; /* Set while the tear-down waits for it. */
    struct directory_job *directory;
    struct disk_fetch *fetch;
    char *incoming; /* Where the fetch puts what it brings. */
    struct network_job *network;
    struct pause_request *check;
    bool tear_down_is_due; /* A network is never left half made, so it waits for that. */
};

void allocation_site_free(struct allocation_runner *runner)
{
    AUTO(free_memory) struct allocation_site *site = TAKE(runner->site);
    if (!site)
        return;
    timer_stop(&site->withdrawal);
    directory_job_cancel(site->directory);
    disk_fetch_cancel(site->fetch);
    free(site->incoming);
    network_job_cancel(site->network);
    if (site->check)
        driver_pause_cancel(site->check);
}

static struct allocation_site *begin(struct allocation_runner *runner)
{
    allocation_site_free(runner);
    runner->site = NEW(struct allocation_site);
    runner->site->runner = runner;
    return runner->site;
}

static void end(struct allocation_site *site, struct life_event event)
{
    struct allocation_runner *runner = site->runner;
    allocation_site_free(runner);
    allocation_runner_step(runner, event);
}

/* ---- Setting up ---- */

static void end_set_up(void *context, const struct error *err)
{
    struct allocation_site *site = context;
    struct allocation_runner *runner = site->runner;
    site->network = NULL;
    if (site->tear_down_is_due) {
        allocation_site_tear_down(runner);
        allocation_runner_step(runner, (struct life_event){LIFE_ON_TIMER});
        return;
    }
    if (err && runner->state->machine.stage == STAGE_SETTING_UP)
        vec_each (task, &runner->tasks)
            task_event_with(task, "Setup Failure", "setup_error", err->message);
    end(site, (struct life_event){err ? LIFE_ON_SET_UP_FAILED : LIFE_ON_SET_UP,
                                  .fatal = err && err->kind == ERROR_INVALID});
}

static void on_directory_made(void *context, const struct error *err)
{
    struct allocation_site *site = context;
    site->directory = NULL;
    if (!err && site->runner->state->machine.stage == STAGE_SETTING_UP)
        site->network = group_network_set_up(site->runner, end_set_up, site);
    if (!site->network)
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

static void make_shared(struct allocation_site *site, const char *previous, directory_done *done)
{
    AUTO(strlist_clear) struct strlist tasks = {0};
    vec_each (task, &site->runner->state->machine.tasks)
        strlist_add(&tasks, task->name);
    site->directory = directories_make_shared(site->runner->directory, previous, &tasks, done, site);
}

/* Removes what no task has taken over. */
static void clear_incoming(void *context, const struct error *err)
{
    struct allocation_site *site = context;
    if (err)
        on_directory_made(site, err);
    else
        site->directory = directories_remove(site->incoming, on_directory_made, site);
}

static void on_fetched(void *context, const struct error *err)
{
    struct allocation_site *site = context;
    site->fetch = NULL;
    bool is_absent = err && err->kind == ERROR_NOT_FOUND;
    if (is_absent) {
        AUTO(free_text) char *message = text_format("Starting with an empty disk: %s", err->message);
        log_warn("node", "allocation %.8s: %s", site->runner->state->report.id, message);
        vec_each (task, &site->runner->tasks)
            task_event_with(task, "Disk Not Migrated", "message", message);
    }
    if (err)
        clear_incoming(site, is_absent ? NULL : err);
    else
        make_shared(site, site->incoming, clear_incoming);
}

static void fetch_disk(void *context, const struct error *err)
{
    struct allocation_site *site = context;
    const struct allocation_runner *runner = site->runner;
    site->directory = NULL;
    if (err) {
        on_directory_made(site, err);
        return;
    }
    site->incoming = text_format("%s/alloc/incoming", runner->directory);
    site->fetch = disk_fetch_start(runner->node->options.servers, runner->state->report.id, site->incoming,
                                   on_fetched, site);
}

/* Of a predecessor that never ran, only the servers know where the data is. */
static bool must_fetch_disk(const struct allocation_runner *runner)
{
    const char *id = runner->state->allocation->previous_allocation;
    if (!allocation_runner_group(runner)->ephemeral_disk->migrate || text_is_empty(id) ||
        allocation_runner_has_run(runner))
        return false;
    const struct allocation_runner *previous = dict_get(&runner->node->runners, id);
    return !previous || !allocation_runner_has_run(previous);
}

static void make_directory(struct allocation_site *site)
{
    site->is_held = false;
    if (must_fetch_disk(site->runner))
        make_shared(site, NULL, fetch_disk);
    else
        make_shared(site, inherited_directory(site->runner), on_directory_made);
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

static void on_pause_checked(void *context, const struct pause_container *pause,
                             const struct error *err UNUSED)
{
    struct allocation_site *site = context;
    struct allocation_runner *runner = site->runner;
    site->check = NULL;
    allocation_site_free(runner);
    if (!pause || (!pause->created && text_equal(pause->id, runner->state->network.pause_container)))
        return;
    vec_each (task, &runner->tasks)
        if (task_runner_machine(task)->phase != PHASE_DEAD)
            task_event_with(task, "Restart Signaled", "restart_reason",
                            "Docker has lost the group's network");
    allocation_runner_step(runner, (struct life_event){LIFE_ON_SET_UP_LOST});
}

void allocation_site_check(struct allocation_runner *runner)
{
    const struct allocation_record *state = runner->state;
    if (runner->site || !state->machine.is_set_up || state->machine.stage > STAGE_POSTSTOP ||
        text_is_empty(state->network.pause_container))
        return;
    AUTO(free_text) char *hostname = allocation_runner_hostname(runner);
    struct allocation_site *site = begin(runner);
    site->check = driver_pause_ensure(state->report.id, hostname, on_pause_checked, site);
}

/* ---- Tearing down ---- */

static void on_directory_retired(void *context, const struct error *err)
{
    struct allocation_site *site = context;
    site->directory = NULL;
    if (err)
        log_warn("node", "cannot remove the secrets of allocation %.8s: %s", site->runner->state->report.id,
                 err->message);
    end(site, (struct life_event){LIFE_ON_TORN_DOWN});
}

static void retire_directory(void *context, const struct error *err UNUSED)
{
    struct allocation_site *site = context;
    site->network = NULL;
    site->directory = directories_retire(site->runner->directory, on_directory_retired, site);
}

static void after_withdrawal(struct timer *timer)
{
    struct allocation_site *site = CONTAINER_OF(timer, struct allocation_site, withdrawal);
    timer_stop(timer);
    site->network = group_network_tear_down(site->runner, retire_directory, site);
    if (!site->network)
        retire_directory(site, NULL);
}

void allocation_site_tear_down(struct allocation_runner *runner)
{
    if (runner->site && runner->site->network)
        runner->site->tear_down_is_due = true;
    else
        timer_set_after(&begin(runner)->withdrawal, WITHDRAWAL_LIMIT, after_withdrawal);
}

void allocation_site_withdrawn(struct allocation_runner *runner)
{
    if (runner->site && timer_is_set(&runner->site->withdrawal))
        after_withdrawal(&runner->site->withdrawal);
}

bool allocation_site_is_fetching(const struct allocation_site *site)
{
    return site && site->fetch;
}
