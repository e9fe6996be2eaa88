/* `alloc status` and `alloc checks`. */
#include "cli/lookup.h"
#include "cli/status.h"
#include "cli/usage_view.h"
#include "cli/views.h"
#include "cli/why.h"

static const char *health_of(const struct value *allocation)
{
    const struct value *healthy = value_at(allocation, "DeploymentStatus.Healthy");
    if (healthy->kind != VALUE_BOOL)
        return "unset";
    return healthy->boolean ? "healthy" : "unhealthy";
}

static void add_if_given(struct grid *grid, const char *title, const char *text)
{
    if (*text)
        grid_row(grid, title, text);
}

static void add_next_attempt(struct client *client, struct grid *grid, const struct value *allocation)
{
    const char *id = text_at(allocation, "FollowupEvalID");
    AUTO(value_clear) struct value followup = {0};
    if (*id && !*text_at(allocation, "NextAllocation") &&
        client_get(client, &followup, "/v1/evaluation/%s", id) == 0 &&
        text_equal(text_at(&followup, "Status"), "pending"))
        grid_row(grid, "Reschedule Eligibility", age_cell(&followup, "WaitUntil"));
}

static void add_placement_counts(struct grid *grid, const struct value *metrics)
{
    grid_row(grid, "Evaluated Nodes", int_cell(metrics, "NodesEvaluated"));
    grid_row(grid, "Filtered Nodes", int_cell(metrics, "NodesFiltered"));
    grid_row(grid, "Exhausted Nodes", int_cell(metrics, "NodesExhausted"));
    grid_row(grid, "Allocation Time", duration_text(int_at(metrics, "AllocationTime")).text);
    grid_row(grid, "Failures", int_cell(metrics, "CoalescedFailures"));
}

static void add_score(struct grid *grid, const struct value *score)
{
    AUTO(free_text) char *text = text_format("%.3g", float_at(score, ""));
    grid_cells(grid, text);
}

static void print_scores(const struct value *metrics)
{
    const struct value_items *nodes = items_at(metrics, "ScoreMetaData");
    say_heading("Placement Metrics");
    if (nodes->len == 0)
        return;
    const struct value_members *kinds = members_at(nodes->items, "Scores");
    struct grid grid = {0};
    grid_row(&grid, "Node");
    vec_each (kind, kinds)
        grid_cells(&grid, kind->key);
    grid_cells(&grid, "final score");
    vec_each (node, nodes) {
        grid_row(&grid, text_at(node, "NodeID"));
        vec_each (kind, kinds)
            add_score(&grid, value_get(value_at(node, "Scores"), kind->key));
        add_score(&grid, value_at(node, "NormScore"));
    }
    grid_print(&grid);
}

static void print_head(struct client *client, const struct value *allocation)
{
    struct grid grid = {0};
    grid_row(&grid, "ID", text_at(allocation, "ID"));
    grid_row(&grid, "Eval ID", id_cell(allocation, "EvalID"));
    grid_row(&grid, "Name", text_at(allocation, "Name"));
    grid_row(&grid, "Node ID", id_cell(allocation, "NodeID"));
    grid_row(&grid, "Node Name", text_at(allocation, "NodeName"));
    grid_row(&grid, "Job ID", text_at(allocation, "JobID"));
    grid_row(&grid, "Job Version", int_cell(allocation, "Job.Version"));
    grid_row(&grid, "Client Status", text_at(allocation, "ClientStatus"));
    grid_row(&grid, "Client Description", text_at(allocation, "ClientDescription"));
    grid_row(&grid, "Desired Status", text_at(allocation, "DesiredStatus"));
    grid_row(&grid, "Desired Description", text_at(allocation, "DesiredDescription"));
    grid_row(&grid, "Created", age_cell(allocation, "CreateTime"));
    grid_row(&grid, "Modified", age_cell(allocation, "ModifyTime"));
    if (*text_at(allocation, "DeploymentID")) {
        grid_row(&grid, "Deployment ID", id_cell(allocation, "DeploymentID"));
        grid_row(&grid, "Deployment Health", health_of(allocation));
        add_if_given(&grid, "Unhealthy Because", text_at(allocation, "DeploymentStatus.Reason"));
        add_if_given(&grid, "Canary", bool_at(allocation, "DeploymentStatus.Canary") ? "true" : "");
    }
    if (output_is_verbose())
        add_placement_counts(&grid, value_at(allocation, "Metrics"));
    size_t attempts = items_at(allocation, "RescheduleTracker.Events")->len;
    add_if_given(&grid, "Reschedule Attempts", attempts ? int_text((int64_t)attempts).text : "");
    add_if_given(&grid, "Replacement Alloc ID", id_cell(allocation, "NextAllocation"));
    add_next_attempt(client, &grid, allocation);
    vec_each (awaited, items_at(allocation, "WaitsFor"))
        grid_row(&grid, "Waits For Alloc ID", id_cell(awaited, ""));
    grid_print_pairs(&grid);
}

static void print_addresses(const struct value *allocation)
{
    const struct value *shared = value_at(allocation, "AllocatedResources.Shared");
    if (items_at(shared, "Ports")->len == 0)
        return;
    const struct value *network = items_at(shared, "Networks")->items;
    struct grid grid = {0};
    grid_row(&grid, "Label", "Dynamic", "Address");
    vec_each (port, items_at(shared, "Ports")) {
        bool is_static =
            item_with(value_at(network, "ReservedPorts"), "Label", text_at(port, "Label"))->kind !=
            VALUE_NULL;
        AUTO(free_text) char *label = text_format("*%s", text_at(port, "Label"));
        AUTO(free_text) char *address = host_port_join(text_at(port, "HostIP"), int_at(port, "Value"));
        if (int_at(port, "To") > 0)
            text_replace(&address, text_format("%s -> %s", address, int_cell(port, "To")));
        grid_row(&grid, label, is_static ? "no" : "yes", address);
    }
    const char *mode = text_at(network, "Mode");
    if (*mode && !text_equal(mode, "host"))
        say_in(BOLD, "\nAllocation Addresses (mode = \"%s\"):\n", mode);
    else
        say_heading("Allocation Addresses:");
    grid_print(&grid);
}

static void print_check_list(const struct value *checks)
{
    if (members_at(checks, "")->len == 0)
        return;
    struct grid grid = {0};
    grid_row(&grid, "Service", "Task", "Name", "Mode", "Status");
    vec_each (check, members_at(checks, ""))
        grid_row(&grid, text_at(&check->value, "Service"), text_or(text_at(&check->value, "Task"), "(group)"),
                 text_at(&check->value, "Check"), text_at(&check->value, "Mode"),
                 text_at(&check->value, "Status"));
    say_heading("Service Checks:");
    grid_print(&grid);
}

static char *task_addresses(const struct value *resources)
{
    static const char *const lists[] = {"ReservedPorts", "DynamicPorts"};
    struct buf all = {0};
    vec_each (network, items_at(resources, "Networks")) {
        for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
            vec_each (port, items_at(network, lists[i])) {
                AUTO(free_text) char *address = host_port_join(text_at(network, "IP"), int_at(port, "Value"));
                buf_printf(&all, "%s%s: %s", all.len ? ", " : "", text_at(port, "Label"), address);
            }
        }
    }
    return buf_take(&all);
}

static void print_task_resources(const struct value *allocation, const char *task, const struct value *usage)
{
    const struct value *resources = value_get(value_at(allocation, "TaskResources"), task);
    const struct value *used = value_at(value_get(value_at(usage, "Tasks"), task), "ResourceUsage");
    int64_t memory = int_at(resources, "MemoryMB") * MIB;
    int64_t held = int_at(used, int_at(used, "MemoryStats.RSS") ? "MemoryStats.RSS" : "MemoryStats.Usage");
    bool measured = used->kind != VALUE_NULL;
    AUTO(free_text) char *cpu = text_format("%s MHz", int_cell(resources, "CPU"));
    AUTO(free_text) char *addresses = task_addresses(resources);
    struct grid grid = {0};
    grid_row(&grid, "CPU", "Memory", "Disk", "Addresses");
    grid_row(&grid,
             measured ? mhz_of_text(int_at(used, "CpuStats.TotalTicks"), int_at(resources, "CPU")).text : cpu,
             (measured ? bytes_of_text(held, memory) : bytes_text(memory)).text,
             bytes_text(int_at(allocation, "Resources.DiskMB") * MIB).text, text_or(addresses, BLANK));
    say("Task Resources:\n");
    grid_print(&grid);
}

static void print_task_events(const struct value *state)
{
    struct grid grid = {0};
    grid_row(&grid, "Started At", when_cell(state, "StartedAt"));
    grid_row(&grid, "Finished At", when_cell(state, "FinishedAt"));
    grid_row(&grid, "Total Restarts", int_cell(state, "Restarts"));
    grid_row(&grid, "Last Restart", when_cell(state, "LastRestart"));
    say("\nTask Events:\n");
    grid_print_pairs(&grid);

    grid_row(&grid, "Time", "Type", "Description");
    const struct value_items *events = items_at(state, "Events");
    for (size_t i = events->len; i-- > 0;)
        grid_row(&grid, when_cell(&events->items[i], "Time"), text_at(&events->items[i], "Type"),
                 text_at(&events->items[i], "DisplayMessage"));
    say("\nRecent Events:\n");
    grid_print(&grid);
}

static char *lifecycle_of(const struct value *allocation, const char *name)
{
    const struct value *group =
        item_with(value_at(allocation, "Job.TaskGroups"), "Name", text_at(allocation, "TaskGroup"));
    const struct value *task = item_with(value_at(group, "Tasks"), "Name", name);
    return text_format("%s%s", text_or(text_at(task, "Lifecycle.Hook"), "main"),
                       bool_at(task, "Lifecycle.Sidecar") ? " sidecar" : "");
}

static void print_short(const struct value *allocation)
{
    struct grid grid = {0};
    grid_row(&grid, "ID", text_at(allocation, "ID"));
    grid_row(&grid, "Name", text_at(allocation, "Name"));
    grid_row(&grid, "Created", age_cell(allocation, "CreateTime"));
    grid_row(&grid, "Modified", age_cell(allocation, "ModifyTime"));
    grid_print_pairs(&grid);
    grid_row(&grid, "Name", "State", "Last Event", "Time", "Lifecycle");
    vec_each (task, members_at(allocation, "TaskStates")) {
        const struct value_items *events = items_at(&task->value, "Events");
        const struct value *last = events->len ? &events->items[events->len - 1] : NULL;
        AUTO(free_text) char *lifecycle = lifecycle_of(allocation, task->key);
        grid_row(&grid, task->key, text_at(&task->value, "State"), text_at(last, "Type"),
                 when_cell(last, "Time"), lifecycle);
    }
    say_heading("Tasks");
    grid_print(&grid);
}

static void print_in_full(struct client *client, const struct value *allocation)
{
    /* Only its node has these, and the rest is worth showing while that is away. */
    AUTO(value_clear) struct value checks = {0};
    AUTO(value_clear) struct value usage = {0};
    if (text_equal(text_at(allocation, "ClientStatus"), "running")) {
        client_get(client, &checks, "/v1/client/allocation/%s/checks", text_at(allocation, "ID"));
        client_get(client, &usage, "/v1/client/allocation/%s/stats", text_at(allocation, "ID"));
    }
    print_head(client, allocation);
    print_addresses(allocation);
    print_check_list(&checks);
    vec_each (task, members_at(allocation, "TaskStates")) {
        AUTO(free_text) char *lifecycle = lifecycle_of(allocation, task->key);
        AUTO(free_text) char *note = text_equal(lifecycle, "main") ? NULL : text_format(" (%s)", lifecycle);
        say_in(BOLD, "\nTask \"%s\"%s is \"%s\"\n", task->key, text_or_empty(note),
               text_at(&task->value, "State"));
        print_task_resources(allocation, task->key, &usage);
        if (flag_is_on(client->invocation, "stats"))
            print_task_stats(value_get(value_at(&usage, "Tasks"), task->key));
        print_task_events(&task->value);
    }
    if (output_is_verbose())
        print_scores(value_at(allocation, "Metrics"));
}

static bool has_had_trouble(const struct value *allocation)
{
    bool has_restarted = false;
    vec_each (task, members_at(allocation, "TaskStates"))
        has_restarted |= int_at(&task->value, "Restarts") > 0;
    const char *status = text_at(allocation, "ClientStatus");
    return has_restarted || text_equal(health_of(allocation), "unhealthy") ||
           !(text_equal(status, "running") || text_equal(status, "complete"));
}

int show_allocation(struct client *client, const char *prefix)
{
    AUTO(value_clear) struct value allocation = {0};
    if (find_one(client, &any_allocation, prefix, &allocation) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &allocation, &client->err);
    if (flag_is_on(client->invocation, "short"))
        print_short(&allocation);
    else
        print_in_full(client, &allocation);
    if (has_had_trouble(&allocation))
        mention_why(NULL, id_cell(&allocation, "ID"));
    return 0;
}

static int status(struct client *client)
{
    if (operand(client->invocation, 0))
        return show_allocation(client, operand(client->invocation, 0));
    if (!wants_format(client->invocation))
        return error_set(&client->err, "\"alloc status\" needs ALLOCATION, or -json for all of them");
    AUTO(value_clear) struct value all = {0};
    return client_get(client, &all, "/v1/allocations") < 0
               ? -1
               : print_formatted(client->invocation, &all, &client->err);
}

static int show_checks(struct client *client)
{
    static const char *const rows[][2] = {{"ID", "ID"},     {"Name", "Check"},      {"Group", "Group"},
                                          {"Task", "Task"}, {"Service", "Service"}, {"Status", "Status"},
                                          {"Mode", "Mode"}};
    AUTO(value_clear) struct value allocation = {0};
    AUTO(value_clear) struct value checks = {0};
    if (find_one(client, &any_allocation, operand(client->invocation, 0), &allocation) < 0 ||
        client_get(client, &checks, "/v1/client/allocation/%s/checks", text_at(&allocation, "ID")) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &checks, &client->err);
    say_in(BOLD, "Status of %zu Service Checks\n", members_at(&checks, "")->len);
    vec_each (check, members_at(&checks, "")) {
        struct grid grid = {0};
        for (size_t i = 0; i < ARRAY_LEN(rows); i++)
            grid_row(&grid, rows[i][0], text_or(text_at(&check->value, rows[i][1]), "(group)"));
        grid_row(&grid, "Timestamp", when_text(nanos_times(SECOND, int_at(&check->value, "Timestamp"))).text);
        grid_row(&grid, "Output", text_at(&check->value, "Output"));
        say("\n");
        grid_print_pairs(&grid);
    }
    return 0;
}

static const struct flag status_flags[] = {
    {"short", NULL, "Show only each task's latest event."},
    {"stats", NULL, "Show each task's use of memory and CPU in detail."},
    {0},
};

const struct command allocation_status_commands[] = {
    {
        .name = "alloc status",
        .operands = "ALLOCATION",
        .most = 1,
        .summary = "Show an allocation with its tasks' events",
        .example = "muster alloc status 9719da2b",
        .flags = {status_flags, verbose_flags, format_flags, client_flags},
        .ask = status,
    },
    {
        .name = "alloc checks",
        ONE_OPERAND("ALLOCATION"),
        .summary = "Show the latest result of each of an allocation's checks",
        .example = "muster alloc checks 9719da2b",
        .flags = {verbose_flags, format_flags, client_flags},
        .ask = show_checks,
    },
    {0},
};
