/* `job status`. */
#include "cli/status.h"

#include "cli/lookup.h"
#include "cli/views.h"

static const char *type_of(const struct value *job)
{
    bool periodic = bool_at(job, "Periodic") || value_at(job, "Periodic")->kind == VALUE_OBJECT;
    bool batch = text_equal(text_at(job, "Type"), "batch");
    if (periodic)
        return batch ? "batch/periodic" : "sysbatch/periodic";
    if (bool_at(job, "ParameterizedJob"))
        return batch ? "batch/parameterized" : "sysbatch/parameterized";
    return text_at(job, "Type");
}

static const char *status_of(const struct value *job)
{
    if (!bool_at(job, "Stop"))
        return text_at(job, "Status");
    return text_equal(text_at(job, "Status"), "dead") ? "dead (stopped)" : "running (stopped)";
}

int list_jobs(struct client *client)
{
    AUTO(value_clear) struct value jobs = {0};
    if (get_list(client, "/v1/jobs", &jobs) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &jobs, &client->err);
    if (items_at(&jobs, "")->len == 0) {
        say("No running jobs\n");
        return 0;
    }
    bool everywhere = text_equal(client->namespace, "*");
    struct grid grid = {0};
    grid_row(&grid, "ID");
    if (everywhere)
        grid_cells(&grid, "Namespace");
    grid_cells(&grid, "Type", "Priority", "Status", "Submit Date");
    vec_each (job, items_at(&jobs, "")) {
        grid_row(&grid, text_at(job, "ID"));
        if (everywhere)
            grid_cells(&grid, text_at(job, "Namespace"));
        grid_cells(&grid, type_of(job), int_cell(job, "Priority"), status_of(job),
                   when_cell(job, "SubmitTime"));
    }
    grid_print(&grid);
    mention_next_page(client);
    return 0;
}

static bool is_periodic(const struct value *job)
{
    return value_at(job, "Periodic")->kind == VALUE_OBJECT;
}

static bool is_parameterized(const struct value *job)
{
    return value_at(job, "ParameterizedJob")->kind == VALUE_OBJECT && !bool_at(job, "Dispatched");
}

static void print_head(const struct value *job)
{
    AUTO(free_text) char *datacenters = joined_at(job, "Datacenters", ",");
    struct grid grid = {0};
    grid_row(&grid, "ID", text_at(job, "ID"));
    grid_row(&grid, "Name", text_at(job, "Name"));
    grid_row(&grid, "Submit Date", when_cell(job, "SubmitTime"));
    grid_row(&grid, "Type", text_at(job, "Type"));
    grid_row(&grid, "Priority", int_cell(job, "Priority"));
    grid_row(&grid, "Datacenters", datacenters);
    grid_row(&grid, "Namespace", text_at(job, "Namespace"));
    grid_row(&grid, "Node Pool", text_at(job, "NodePool"));
    grid_row(&grid, "Status", status_of(job));
    if (*text_at(job, "StatusDescription"))
        grid_row(&grid, "Status Description", text_at(job, "StatusDescription"));
    grid_row(&grid, "Periodic", bool_text(is_periodic(job)));
    grid_row(&grid, "Parameterized", bool_text(is_parameterized(job)));
    if (time_at(job, "NextPeriodicLaunch")) {
        AUTO(free_text)
        char *next =
            text_format("%s (%s)", when_cell(job, "NextPeriodicLaunch"), age_cell(job, "NextPeriodicLaunch"));
        grid_row(&grid, "Next Periodic Launch", next);
    }
    grid_print_pairs(&grid);
}

static void print_summary(const struct value *summary)
{
    static const char *const columns[] = {"Queued",   "Starting", "Running", "Failed",
                                          "Complete", "Lost",     "Unknown"};
    struct grid grid = {0};
    grid_row(&grid, "Task Group");
    grid_add(&grid, columns, ARRAY_LEN(columns));
    vec_each (group, members_at(summary, "Summary")) {
        grid_row(&grid, group->key);
        for (size_t i = 0; i < ARRAY_LEN(columns); i++)
            grid_cells(&grid, int_cell(&group->value, columns[i]));
    }
    say_heading("Summary");
    grid_print(&grid);
}

static int print_children(struct client *client, const struct value *job, const struct value *summary)
{
    bool periodic = !is_parameterized(job);
    struct grid grid = {0};
    if (!periodic) {
        AUTO(free_text) char *required = joined_at(job, "ParameterizedJob.MetaRequired", ", ");
        AUTO(free_text) char *optional = joined_at(job, "ParameterizedJob.MetaOptional", ", ");
        grid_row(&grid, "Payload", text_at(job, "ParameterizedJob.Payload"));
        grid_row(&grid, "Required Metadata", required);
        grid_row(&grid, "Optional Metadata", optional);
        say_heading("Parameterized Job");
        grid_print_pairs(&grid);
    }
    grid_row(&grid, "Pending", "Running", "Dead");
    grid_row(&grid, int_cell(summary, "Children.Pending"), int_cell(summary, "Children.Running"),
             int_cell(summary, "Children.Dead"));
    say_heading(periodic ? "Children Job Summary" : "Parameterized Job Summary");
    grid_print(&grid);

    AUTO(value_clear) struct value children = {0};
    if (client_get(client, &children, "/v1/jobs?prefix=%s%s", text_at(job, "ID"),
                   periodic ? "/periodic-" : "/dispatch-") < 0)
        return -1;
    grid_row(&grid, "ID", "Status");
    vec_each (child, items_at(&children, ""))
        if (text_equal(text_at(child, "ParentID"), text_at(job, "ID")))
            grid_row(&grid, text_at(child, "ID"), text_at(child, "Status"));
    if (grid.len == 1) {
        say("\nNo %s instances of %s job found\n", periodic ? "launched" : "dispatched",
            periodic ? "periodic" : "parameterized");
        grid_clear(&grid);
        return 0;
    }
    say_heading(periodic ? "Previously Launched Jobs" : "Dispatched Jobs");
    grid_print(&grid);
    return 0;
}

static void print_evaluations(const struct value *evaluations)
{
    struct grid grid = {0};
    grid_row(&grid, "ID", "Priority", "Triggered By", "Status", "Placement Failures");
    vec_each (item, items_at(evaluations, ""))
        grid_row(&grid, id_cell(item, "ID"), int_cell(item, "Priority"), text_at(item, "TriggeredBy"),
                 text_at(item, "Status"), placement_failures_cell(item));
    say_heading("Evaluations");
    grid_print(&grid);
}

/* Only while something still waits for room. */
static void print_latest_failure(const struct value *evaluations)
{
    if (item_with(evaluations, "Status", "blocked")->kind == VALUE_NULL)
        return;
    vec_each (evaluation, items_at(evaluations, "")) {
        const struct value_members *failures = members_at(evaluation, "FailedTGAllocs");
        if (failures->len == 0)
            continue;
        say_heading("Placement Failure");
        vec_each (group, failures) {
            say(group == failures->items ? "Task Group \"%s\":\n" : "\nTask Group \"%s\":\n", group->key);
            print_placement_reasons(&group->value, "  ");
        }
        return;
    }
}

static void print_next_attempts(const struct value *allocations, const struct value *evaluations)
{
    struct grid grid = {0};
    AUTO(strmap_clear) struct strmap shown = {0};
    vec_each (allocation, items_at(allocations, "")) {
        const char *id = text_at(allocation, "FollowupEvalID"), *group = text_at(allocation, "TaskGroup");
        if (!*id || *text_at(allocation, "NextAllocation") || strmap_get(&shown, group))
            continue;
        const struct value *followup = item_with(evaluations, "ID", id);
        if (!text_equal(text_at(followup, "Status"), "pending"))
            continue;
        if (shown.len == 0)
            grid_row(&grid, "Task Group", "Eval ID", "Eval Time");
        strmap_set(&shown, group, id);
        grid_row(&grid, group, id_cell(followup, "ID"), age_cell(followup, "WaitUntil"));
    }
    if (shown.len == 0)
        return;
    say_heading("Future Rescheduling Attempts");
    grid_print(&grid);
}

static void print_latest_deployment(const struct value *deployment)
{
    if (deployment->kind == VALUE_NULL)
        return;
    struct grid grid = {0};
    grid_row(&grid, "ID", id_cell(deployment, "ID"));
    grid_row(&grid, "Status", text_at(deployment, "Status"));
    grid_row(&grid, "Description", text_at(deployment, "StatusDescription"));
    say_heading("Latest Deployment");
    grid_print_pairs(&grid);
    print_deployment_groups(deployment);
}

static int print_work(struct client *client, const char *id, const struct value *summary)
{
    AUTO(value_clear) struct value evaluations = {0};
    AUTO(value_clear) struct value deployment = {0};
    AUTO(value_clear) struct value allocations = {0};
    if (client_get(client, &evaluations, "/v1/job/%s/evaluations", id) < 0 ||
        client_get(client, &deployment, "/v1/job/%s/deployment", id) < 0 ||
        client_get(client, &allocations, "/v1/job/%s/allocations?task_states=false&all=%s", id,
                   bool_text(flag_is_on(client->invocation, "all-allocs"))) < 0)
        return -1;
    sort_newest_first(&evaluations);
    sort_newest_first(&allocations);
    print_summary(summary);
    if (output_is_verbose() || flag_is_on(client->invocation, "evals"))
        print_evaluations(&evaluations);
    print_latest_failure(&evaluations);
    print_next_attempts(&allocations, &evaluations);
    print_latest_deployment(&deployment);
    say_heading("Allocations");
    print_allocations(&allocations);
    return 0;
}

int show_job(struct client *client, const char *prefix)
{
    AUTO(value_clear) struct value job = {0};
    AUTO(value_clear) struct value summary = {0};
    if (find_one(client, &any_job, prefix, &job) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &job, &client->err);
    print_head(&job);
    if (flag_is_on(client->invocation, "short"))
        return 0;
    if (client_get(client, &summary, "/v1/job/%s/summary", text_at(&job, "ID")) < 0)
        return -1;
    if (is_periodic(&job) || is_parameterized(&job))
        return print_children(client, &job, &summary);
    return print_work(client, text_at(&job, "ID"), &summary);
}

static int job_status(struct client *client)
{
    const char *prefix = operand(client->invocation, 0);
    return prefix ? show_job(client, prefix) : list_jobs(client);
}

const struct flag job_status_flags[] = {
    {"short", NULL, "Show only the first block."},
    {"evals", NULL, "Show the job's evaluations."},
    {"all-allocs", NULL, "Include the allocations of a purged job of the same name."},
    {0},
};

const struct command job_status_commands[] = {
    {
        .name = "job status",
        .operands = "[JOB]",
        .most = 1,
        .summary = "List jobs, or show one with its deployment and allocations",
        .example = "muster job status web",
        .flags = {job_status_flags, verbose_flags, format_flags, page_flags, client_flags},
        .ask = job_status,
    },
    {0},
};
