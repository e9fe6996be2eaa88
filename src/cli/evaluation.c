/* The commands about evaluations. */
#include "model/evaluation.h"
#include "cli/lookup.h"
#include "cli/monitor.h"
#include "cli/status.h"
#include "cli/views.h"

/* The API leaves out empty strings, which Nomad's command prints, and scripts test. */
static void fill_omitted(struct value *evaluation)
{
    fields_each (field, &type_evaluation)
        if (field->type == &type_string && evaluation->kind == VALUE_OBJECT &&
            !value_get(evaluation, field->json_name))
            value_set(evaluation, field->json_name, value_of_string(""));
}

static int list(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(free_text)
    char *path = client_path("/v1/evaluations?job=%s&status=%s", text_or_empty(flag_text(invocation, "job")),
                             text_or_empty(flag_text(invocation, "status")));
    AUTO(value_clear) struct value evaluations = {0};
    if (get_list(client, path, &evaluations) < 0)
        return -1;
    sort_newest_first(&evaluations);
    for (size_t i = 0; i < items_at(&evaluations, "")->len; i++)
        fill_omitted(&evaluations.list.items[i]);
    if (wants_format(invocation))
        return print_formatted(invocation, &evaluations, &client->err);
    if (items_at(&evaluations, "")->len == 0) {
        say("No evals found\n");
        return 0;
    }
    struct grid grid = {0};
    grid_row(&grid, "ID", "Priority", "Triggered By", "Job ID", "Namespace", "Node ID", "Status",
             "Placement Failures");
    vec_each (item, items_at(&evaluations, ""))
        grid_row(&grid, id_cell(item, "ID"), int_cell(item, "Priority"), text_at(item, "TriggeredBy"),
                 text_at(item, "JobID"), text_at(item, "Namespace"), id_cell(item, "NodeID"),
                 text_at(item, "Status"), placement_failures_cell(item));
    grid_print(&grid);
    mention_next_page(client);
    return 0;
}

static void print_evaluation(const struct value *evaluation)
{
    struct grid grid = {0};
    grid_row(&grid, "ID", id_cell(evaluation, "ID"));
    grid_row(&grid, "Create Time", age_cell(evaluation, "CreateTime"));
    grid_row(&grid, "Modify Time", age_cell(evaluation, "ModifyTime"));
    grid_row(&grid, "Status", text_at(evaluation, "Status"));
    grid_row(&grid, "Status Description",
             text_or(text_at(evaluation, "StatusDescription"), text_at(evaluation, "Status")));
    grid_row(&grid, "Type", text_at(evaluation, "Type"));
    grid_row(&grid, "TriggeredBy", text_at(evaluation, "TriggeredBy"));
    grid_row(&grid, "Job ID", text_at(evaluation, "JobID"));
    grid_row(&grid, "Namespace", text_at(evaluation, "Namespace"));
    grid_row(&grid, "Priority", int_cell(evaluation, "Priority"));
    grid_row(&grid, "Placement Failures", placement_failures_cell(evaluation));
    if (time_at(evaluation, "WaitUntil"))
        grid_row(&grid, "Wait Until", when_cell(evaluation, "WaitUntil"));
    if (output_is_verbose()) {
        grid_row(&grid, "Previous Eval", text_at(evaluation, "PreviousEval"));
        grid_row(&grid, "Next Eval", text_at(evaluation, "NextEval"));
        grid_row(&grid, "Blocked Eval", text_at(evaluation, "BlockedEval"));
    }
    grid_print_pairs(&grid);
    if (members_at(evaluation, "FailedTGAllocs")->len == 0)
        return;
    say_heading("Failed Placements");
    print_placement_failures(value_at(evaluation, "FailedTGAllocs"), "");
    if (*text_at(evaluation, "BlockedEval"))
        say("\nEvaluation \"%s\" waiting for additional capacity to place remainder\n",
            id_cell(evaluation, "BlockedEval"));
}

int show_evaluation(struct client *client, const char *prefix)
{
    AUTO(value_clear) struct value evaluation = {0};
    if (find_one(client, &any_evaluation, prefix, &evaluation) < 0)
        return -1;
    fill_omitted(&evaluation);
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &evaluation, &client->err);
    if (flag_is_on(client->invocation, "monitor"))
        return monitor_evaluation(client, text_at(&evaluation, "ID"));
    print_evaluation(&evaluation);
    return 0;
}

static int status(struct client *client)
{
    const char *prefix = operand(client->invocation, 0);
    return prefix ? show_evaluation(client, prefix) : list(client);
}

static const struct flag list_flags[] = {
    {"job", "ID", "Only those of this job."},
    {"status", "STATUS", "Only those that are pending, blocked, complete, failed or canceled."},
    {0},
};

static const struct flag status_flags[] = {{"monitor", NULL, "Follow it until it ends."}, {0}};

const struct command evaluation_commands[] = {
    {
        .name = "eval list",
        .summary = "List evaluations",
        .example = "muster eval list -status=blocked",
        .flags = {list_flags, verbose_flags, format_flags, page_flags, client_flags},
        .ask = list,
    },
    {
        .name = "eval status",
        .operands = "[EVALUATION]",
        .most = 1,
        .summary = "Show an evaluation, and what it could not place",
        .example = "muster eval status a256b92d",
        .flags = {status_flags, verbose_flags, format_flags, client_flags},
        .ask = status,
    },
    {0},
};
