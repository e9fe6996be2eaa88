#include "cli/views.h"

#include <inttypes.h>

int show_answer(struct client *client, const struct value *answer, void (*print)(const struct value *answer))
{
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, answer, &client->err);
    print(answer);
    return 0;
}

void print_allocations(const struct value *list)
{
    if (items_at(list, "")->len == 0) {
        say("No allocations placed\n");
        return;
    }
    bool verbose = output_is_verbose();
    struct grid grid = {0};
    /* Only a node's list has whole allocations, with their jobs. */
    bool names_nodes = verbose && !value_get(items_at(list, "")->items, "Job");
    if (verbose)
        grid_row(&grid, "ID", "Eval ID", "Node ID");
    else
        grid_row(&grid, "ID", "Node ID");
    if (names_nodes)
        grid_cells(&grid, "Node Name");
    grid_cells(&grid, "Task Group", "Version", "Desired", "Status", "Created", "Modified");
    vec_each (item, items_at(list, "")) {
        if (verbose)
            grid_row(&grid, text_at(item, "ID"), text_at(item, "EvalID"), text_at(item, "NodeID"));
        else
            grid_row(&grid, id_cell(item, "ID"), id_cell(item, "NodeID"));
        if (names_nodes)
            grid_cells(&grid, text_at(item, "NodeName"));
        grid_cells(&grid, text_at(item, "TaskGroup"),
                   int_cell(item, value_get(item, "Job") ? "Job.Version" : "JobVersion"),
                   text_at(item, "DesiredStatus"), text_at(item, "ClientStatus"),
                   age_cell(item, "CreateTime"), age_cell(item, "ModifyTime"));
    }
    grid_print(&grid);
}

void print_deployments(const struct value *list)
{
    if (items_at(list, "")->len == 0) {
        say("No deployments found\n");
        return;
    }
    struct grid grid = {0};
    grid_row(&grid, "ID", "Job ID", "Job Version", "Status", "Description");
    vec_each (item, items_at(list, ""))
        grid_row(&grid, id_cell(item, "ID"), text_at(item, "JobID"), int_cell(item, "JobVersion"),
                 text_at(item, "Status"), text_at(item, "StatusDescription"));
    grid_print(&grid);
}

/* As in Nomad, a column appears only when some group has a use for it. */
struct group_columns {
    bool revert, canaries, deadline;
};

static void add_group_row(struct grid *grid, struct group_columns columns, const char *const cells[9])
{
    const bool shown[] = {true, columns.revert, columns.canaries, true, columns.canaries, true,
                          true, true,           columns.deadline};
    vec_add(grid);
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        if (shown[i])
            grid_cells(grid, cells[i]);
}

void print_deployment_groups(const struct value *deployment)
{
    struct group_columns columns = {0};
    vec_each (group, members_at(deployment, "TaskGroups")) {
        columns.revert |= bool_at(&group->value, "AutoRevert");
        columns.canaries |= int_at(&group->value, "DesiredCanaries") > 0;
        columns.deadline |= int_at(&group->value, "ProgressDeadline") > 0;
    }
    struct grid grid = {0};
    add_group_row(&grid, columns,
                  (const char *[]){"Task Group", "Auto Revert", "Promoted", "Desired", "Canaries", "Placed",
                                   "Healthy", "Unhealthy", "Progress Deadline"});
    vec_each (member, members_at(deployment, "TaskGroups")) {
        const struct value *group = &member->value;
        add_group_row(
            &grid, columns,
            (const char *[]){member->key, bool_cell(group, "AutoRevert"),
                             int_at(group, "DesiredCanaries") > 0 ? bool_cell(group, "Promoted") : "N/A",
                             int_cell(group, "DesiredTotal"), int_cell(group, "DesiredCanaries"),
                             int_cell(group, "PlacedAllocs"), int_cell(group, "HealthyAllocs"),
                             int_cell(group, "UnhealthyAllocs"), when_cell(group, "RequireProgressBy")});
    }
    say_heading("Deployed");
    grid_print(&grid);
}

void print_placement_reasons(const struct value *metrics, const char *indent)
{
    if (int_at(metrics, "NodesEvaluated") == 0)
        say("%s* No nodes were eligible for evaluation\n", indent);
    vec_each (each, members_at(metrics, "NodesAvailable"))
        if (int_at(&each->value, "") == 0)
            say("%s* No nodes are available in datacenter \"%s\"\n", indent, each->key);
    vec_each (each, members_at(metrics, "ClassFiltered"))
        say("%s* Class \"%s\": %s nodes excluded by filter\n", indent, each->key, int_cell(&each->value, ""));
    vec_each (each, members_at(metrics, "ConstraintFiltered"))
        say("%s* Constraint \"%s\": %s nodes excluded by filter\n", indent, each->key,
            int_cell(&each->value, ""));
    if (int_at(metrics, "NodesExhausted") > 0)
        say("%s* Resources exhausted on %s nodes\n", indent, int_cell(metrics, "NodesExhausted"));
    vec_each (each, members_at(metrics, "ClassExhausted"))
        say("%s* Class \"%s\" exhausted on %s nodes\n", indent, each->key, int_cell(&each->value, ""));
    vec_each (each, members_at(metrics, "DimensionExhausted"))
        say("%s* Dimension \"%s\" exhausted on %s nodes\n", indent, each->key, int_cell(&each->value, ""));
}

void print_placement_failures(const struct value *failures, const char *indent)
{
    AUTO(free_text) char *deeper = text_format("%s  ", indent);
    vec_each (group, members_at(failures, "")) {
        int64_t count = int_at(&group->value, "CoalescedFailures") + 1;
        say_in(YELLOW, "%sTask Group \"%s\" (failed to place %" PRId64 " allocation%s):\n", indent,
               group->key, count, count == 1 ? "" : "s");
        print_placement_reasons(&group->value, deeper);
    }
}

const char *placement_failures_cell(const struct value *evaluation)
{
    if (text_equal(text_at(evaluation, "Status"), "blocked"))
        return "N/A - In Progress";
    return bool_text(members_at(evaluation, "FailedTGAllocs")->len > 0);
}

void print_deployment(const struct value *deployment)
{
    if (deployment->kind == VALUE_NULL) {
        say("No deployment found\n");
        return;
    }
    struct grid grid = {0};
    grid_row(&grid, "ID", id_cell(deployment, "ID"));
    grid_row(&grid, "Job ID", text_at(deployment, "JobID"));
    grid_row(&grid, "Job Version", int_cell(deployment, "JobVersion"));
    grid_row(&grid, "Status", text_at(deployment, "Status"));
    grid_row(&grid, "Description", text_at(deployment, "StatusDescription"));
    grid_print_pairs(&grid);
    print_deployment_groups(deployment);
}
