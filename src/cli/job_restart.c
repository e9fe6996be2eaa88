/* `job restart`: a job's allocations, one batch after another. */
#include "base/clock.h"
#include "cli/lookup.h"
#include "cli/monitor.h"
#include "cli/output.h"

#include <string.h>
#include <time.h>

#define CHECKS_POLL (200 * MILLISECOND)
#define DEFAULT_HEALTHY_DEADLINE (5 * MINUTE)

struct restart {
    struct client *client;
    struct value job;
    struct strlist groups, tasks; /* Empty for all. */
    struct strlist allocations;
    bool reschedule;
};

static void restart_clear(struct restart *restart)
{
    value_clear(&restart->job);
    strlist_clear(&restart->groups);
    strlist_clear(&restart->tasks);
    strlist_clear(&restart->allocations);
}

static bool group_has_task(const struct value *group, const char *task)
{
    return item_with(value_at(group, "Tasks"), "Name", task)->kind != VALUE_NULL;
}

static bool group_is_chosen(const struct restart *restart, const struct value *group)
{
    bool has_task = restart->tasks.len == 0;
    vec_each (task, &restart->tasks)
        has_task |= group_has_task(group, *task);
    return has_task && (restart->groups.len == 0 || strlist_has(&restart->groups, text_at(group, "Name")));
}

static int check_names(const struct restart *restart)
{
    const struct value *groups = value_at(&restart->job, "TaskGroups");
    vec_each (name, &restart->groups)
        if (item_with(groups, "Name", *name)->kind == VALUE_NULL)
            return error_set(&restart->client->err, "the job has no group \"%s\"", *name);
    vec_each (task, &restart->tasks) {
        bool found = false;
        vec_each (group, items_at(groups, ""))
            found |= group_is_chosen(restart, group) && group_has_task(group, *task);
        if (!found)
            return error_set(&restart->client->err, "no chosen group has a task \"%s\"", *task);
    }
    return 0;
}

static int choose_allocations(struct restart *restart)
{
    AUTO(value_clear) struct value all = {0};
    if (check_names(restart) < 0 ||
        client_get(restart->client, &all, "/v1/job/%s/allocations", text_at(&restart->job, "ID")) < 0)
        return -1;
    vec_each (allocation, items_at(&all, "")) {
        const struct value *group =
            item_with(value_at(&restart->job, "TaskGroups"), "Name", text_at(allocation, "TaskGroup"));
        if (text_equal(text_at(allocation, "ClientStatus"), "running") &&
            text_equal(text_at(allocation, "DesiredStatus"), "run") && group_is_chosen(restart, group))
            strlist_add(&restart->allocations, text_at(allocation, "ID"));
    }
    return 0;
}

static int restart_task(const struct restart *restart, const char *id, const char *task)
{
    AUTO(value_clear) struct value request = {0};
    value_set(&request, "TaskName", value_of_string(task));
    value_set(
        &request, "AllTasks",
        (struct value){.kind = VALUE_BOOL, .boolean = flag_is_on(restart->client->invocation, "all-tasks")});
    return client_put(restart->client, &type_value, &request, NULL, "/v1/client/allocation/%s/restart", id);
}

static void rest(nanos duration)
{
    nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
}

/* 0 as well when its node cannot be asked. */
static int64_t count_passing(struct client *client, const char *id)
{
    AUTO(value_clear) struct value checks = {0};
    int64_t passing = 0;
    client->is_following = false; /* Its node may be away for good. */
    if (client_get(client, &checks, "/v1/client/allocation/%s/checks", id) == 0)
        vec_each (check, members_at(&checks, ""))
            passing += text_equal(text_at(&check->value, "Status"), "success");
    return passing;
}

/* Leaves the allocation as it was beforehand in `before`, with the number of its passing checks. */
static int begin(const struct restart *restart, const char *id, struct value *before)
{
    struct client *client = restart->client;
    if (client_get(client, before, "/v1/allocation/%s", id) < 0)
        return -1;
    value_set(before, "Passing", (struct value){.kind = VALUE_INT, .integer = count_passing(client, id)});
    say_progress(false, "%s allocation \"%s\" of group \"%s\"",
                 restart->reschedule ? "Rescheduling" : "Restarting", id_text(id).text,
                 text_at(before, "TaskGroup"));
    if (restart->reschedule)
        return client_put(client, NULL, NULL, NULL, "/v1/allocation/%s/stop?no_shutdown_delay=%s", id,
                          bool_text(flag_is_on(client->invocation, "no-shutdown-delay")));
    vec_each (task, &restart->tasks)
        if (value_get(value_at(before, "TaskStates"), *task) && restart_task(restart, id, *task) < 0)
            return -1;
    return restart->tasks.len ? 0 : restart_task(restart, id, NULL);
}

static bool tasks_are_back(const struct restart *restart, const struct value *before, const struct value *now)
{
    vec_each (task, members_at(before, "TaskStates")) {
        const struct value *state = value_get(value_at(now, "TaskStates"), task->key);
        bool chosen = restart->tasks.len == 0 || strlist_has(&restart->tasks, task->key);
        if (chosen && text_equal(text_at(&task->value, "State"), "running") &&
            (time_at(state, "StartedAt") == time_at(&task->value, "StartedAt") ||
             text_equal(text_at(state, "State"), "pending")))
            return false;
    }
    return true;
}

/* A task that runs may not serve yet. The route for checks cannot block, so this polls. */
static int await_checks(const struct restart *restart, const struct value *before, const char *id)
{
    struct client *client = restart->client;
    const struct value *group =
        item_with(value_at(&restart->job, "TaskGroups"), "Name", text_at(before, "TaskGroup"));
    nanos patience = int_at(group, "Update.HealthyDeadline");
    patience = patience > 0 ? patience : DEFAULT_HEALTHY_DEADLINE;
    nanos deadline = nanos_add(clock_monotonic(), patience);
    AUTO(value_clear) struct value now = {0};
    for (; count_passing(client, id) < int_at(before, "Passing"); rest(CHECKS_POLL)) {
        if (client_get(client, &now, "/v1/allocation/%s", id) < 0)
            return -1;
        const char *status = text_at(&now, "ClientStatus");
        if (text_equal(status, "complete"))
            return 0;
        if (text_equal(status, "failed") || text_equal(status, "lost"))
            return error_set(&client->err, "allocation \"%s\" is %s", id_text(id).text, status);
        if (clock_monotonic() >= deadline)
            return error_set(&client->err, "the checks of allocation \"%s\" did not pass again within %s",
                             id_text(id).text, duration_text(patience).text);
    }
    return 0;
}

/* Until it, or what replaces it, serves again: only then may the next batch go down. */
static int await_return(const struct restart *restart, const struct value *before)
{
    struct client *client = restart->client;
    AUTO(free_text) char *id = text_dup(text_at(before, "ID"));
    AUTO(value_clear) struct value now = {0};
    for (uint64_t index = 0;;) {
        if (client_watch(client, &index, &now, "/v1/allocation/%s", id) < 0)
            return -1;
        const char *status = text_at(&now, "ClientStatus");
        bool is_original = text_equal(id, text_at(before, "ID"));
        if (*text_at(&now, "NextAllocation")) {
            text_set(&id, text_at(&now, "NextAllocation"));
            index = 0;
        } else if (text_equal(status, "failed") || text_equal(status, "lost")) {
            return error_set(&client->err, "allocation \"%s\" is %s", id_text(id).text, status);
        } else if (is_original ? !restart->reschedule &&
                                     (text_equal(status, "complete") || tasks_are_back(restart, before, &now))
                               : !text_equal(status, "pending")) {
            return await_checks(restart, before, id);
        }
    }
}

static int restart_batch(const struct restart *restart, size_t from, size_t to)
{
    AUTO(value_clear) struct value befores = {0};
    for (size_t i = from; i < to; i++) {
        value_append(&befores, (struct value){0});
        if (begin(restart, restart->allocations.items[i], &befores.list.items[i - from]) < 0)
            return -1;
    }
    vec_each (before, items_at(&befores, ""))
        if (await_return(restart, before) < 0)
            return -1;
    return 0;
}

static int read_batch_size(struct client *client, size_t total, size_t *size)
{
    AUTO(free_text) char *text = text_dup(text_or(flag_text(client->invocation, "batch-size"), "1"));
    bool is_share = text_ends_with(text, "%");
    if (is_share)
        *strrchr(text, '%') = '\0';
    uint64_t number;
    if (!text_to_uint(text, &number) || number == 0 || number > (is_share ? 100 : SIZE_MAX / 2))
        return error_set(&client->err, "-batch-size takes a number above 0, or a share such as 25%%");
    *size = is_share ? (total * number + 99) / 100 : number;
    return 0;
}

static bool may_go_on(const struct invocation *invocation, bool failed, nanos pause)
{
    bool yes = flag_is_on(invocation, "yes");
    if (failed && text_equal(flag_text(invocation, "on-error"), "fail"))
        return false;
    if (!yes && (failed || text_equal(flag_text(invocation, "batch-wait"), "ask")) &&
        !confirm("Go on with the next batch?"))
        return false;
    rest(pause);
    return true;
}

static int restart_all(const struct restart *restart, nanos pause)
{
    struct client *client = restart->client;
    size_t total = restart->allocations.len;
    size_t size = 1;
    if (read_batch_size(client, total, &size) < 0)
        return -1;
    say_progress(true, "Restarting %zu allocation%s", total, total == 1 ? "" : "s");
    int status = 0;
    for (size_t from = 0; from < total; from += size) {
        bool failed = restart_batch(restart, from, MIN(from + size, total)) < 0;
        if (failed)
            status = fail_with(&client->err);
        if (from + size < total && !may_go_on(client->invocation, failed, pause))
            return error_set(&client->err, "stopped after %zu of %zu allocations", from + size, total);
    }
    say_progress(true, "Job restart finished%s", status ? " with errors" : "");
    return status;
}

static int restart_job(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(restart_clear) struct restart restart = {client, .reschedule = flag_is_on(invocation, "reschedule")};
    flag_all(invocation, "group", &restart.groups);
    flag_all(invocation, "task", &restart.tasks);
    if (restart.tasks.len > 0 && (restart.reschedule || flag_is_on(invocation, "all-tasks")))
        return error_set(&client->err, "-task cannot go with -reschedule or -all-tasks");
    nanos pause = 0;
    const char *wait = text_or(flag_text(invocation, "batch-wait"), "ask");
    if (!text_equal(wait, "ask") && (!duration_parse(wait, &pause) || pause < 0))
        return error_set(&client->err, "-batch-wait takes a duration such as 30s, or \"ask\"");
    const char *on_error = text_or(flag_text(invocation, "on-error"), "ask");
    if (!text_equal(on_error, "ask") && !text_equal(on_error, "fail"))
        return error_set(&client->err, "-on-error takes \"ask\" or \"fail\"");
    if (find_one(client, &any_job, operand(invocation, 0), &restart.job) < 0 ||
        choose_allocations(&restart) < 0)
        return -1;
    return restart_all(&restart, pause);
}

static const struct flag restart_flags[] = {
    {"group", "NAME", "Only this group. May be repeated."},
    {"task", "NAME", "Only this task. May be repeated."},
    {"all-tasks", NULL, "Also run again the tasks that have finished."},
    {"reschedule", NULL, "Replace the allocations instead of restarting them in place."},
    {"no-shutdown-delay", NULL, "With -reschedule: do not wait between withdrawing services and signalling."},
    {"batch-size", "N|N%", "How many allocations go at once. The default is 1."},
    {"batch-wait", "DURATION|ask", "A pause between batches."},
    {"on-error", "ask|fail", "What to do after a failure. Without a terminal, both stop."},
    {"yes", NULL, "Go on without asking."},
    {0},
};

const struct command job_restart_commands[] = {
    {
        .name = "job restart",
        ONE_OPERAND("JOB"),
        .summary = "Restart a job's allocations, a batch at a time",
        .details = "Each batch runs, and its checks pass again, before the next is touched.",
        .example = "muster job restart -batch-size=25% -batch-wait=10s web",
        .flags = {restart_flags, verbose_flags, client_flags},
        .ask = restart_job,
    },
    {0},
};
