/* The commands about nodes. */
#include "cli/node.h"

#include "api/nomad/requests.h"
#include "cli/lookup.h"
#include "cli/status.h"
#include "cli/usage_view.h"
#include "cli/views.h"

bool may_be_running(const struct value *allocation)
{
    const char *status = text_at(allocation, "ClientStatus");
    return text_equal(status, "running") || text_equal(status, "pending");
}

static int add_running_count(struct client *client, const struct value *node, struct grid *grid)
{
    AUTO(value_clear) struct value allocations = {0};
    if (client_get(client, &allocations, "/v1/node/%s/allocations", text_at(node, "ID")) < 0)
        return -1;
    int64_t count = 0;
    vec_each (allocation, items_at(&allocations, ""))
        count += text_equal(text_at(allocation, "ClientStatus"), "running");
    grid_cells(grid, int_text(count).text);
    return 0;
}

int print_nodes(struct client *client, const struct value *nodes)
{
    bool with_os = flag_is_on(client->invocation, "os");
    bool with_count = flag_is_on(client->invocation, "allocs");
    AUTO(grid_clear) struct grid grid = {0};
    grid_row(&grid, "ID", "Node Pool", "DC", "Name", "Class");
    if (with_os)
        grid_cells(&grid, "OS");
    if (output_is_verbose())
        grid_cells(&grid, "Address", "Version");
    grid_cells(&grid, "Drain", "Eligibility", "Status");
    if (with_count)
        grid_cells(&grid, "Running Allocs");
    vec_each (node, items_at(nodes, "")) {
        grid_row(&grid, id_cell(node, "ID"), text_at(node, "NodePool"), text_at(node, "Datacenter"),
                 text_at(node, "Name"), text_at(node, "NodeClass"));
        if (with_os)
            grid_cells(&grid, value_get_string(value_at(node, "Attributes"), "os.name"));
        if (output_is_verbose())
            grid_cells(&grid, text_at(node, "Address"), text_at(node, "Version"));
        grid_cells(&grid, bool_cell(node, "Drain"), text_at(node, "SchedulingEligibility"),
                   text_at(node, "Status"));
        if (with_count && add_running_count(client, node, &grid) < 0)
            return -1;
    }
    grid_print(&grid);
    return 0;
}

static int list_nodes(struct client *client)
{
    AUTO(value_clear) struct value nodes = {0};
    if (get_list(client, "/v1/nodes?os=true", &nodes) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &nodes, &client->err);
    if (flag_is_on(client->invocation, "quiet")) {
        vec_each (node, items_at(&nodes, ""))
            say("%s\n", text_at(node, "ID"));
    } else if (items_at(&nodes, "")->len == 0) {
        if (output_is_terminal()) /* Scripts count the lines. */
            say("No nodes registered\n");
    } else if (print_nodes(client, &nodes) < 0) {
        return -1;
    }
    mention_next_page(client);
    return 0;
}

static void add_names_row(struct grid *grid, const char *title, const struct value *node, const char *path)
{
    AUTO(buf_clear) struct buf names = {0};
    vec_each (member, members_at(node, path)) {
        const struct value *detected = value_get(&member->value, "Detected");
        if (!detected || bool_at(detected, ""))
            buf_printf(&names, "%s%s%s", names.len ? "," : "", member->key,
                       detected && !bool_at(&member->value, "Healthy") ? " (unhealthy)" : "");
    }
    grid_row(grid, title, names.data);
}

static char *describe_drain(const struct value *node)
{
    const struct value *drain = value_at(node, "DrainStrategy");
    if (drain->kind == VALUE_NULL)
        return text_dup("false");
    int64_t deadline = int_at(drain, "Deadline");
    return text_format("true; %s%s%s", deadline > 0 ? when_cell(drain, "ForceDeadline") : "",
                       deadline > 0   ? " deadline"
                       : deadline < 0 ? "force drain"
                                      : "no deadline",
                       bool_at(drain, "IgnoreSystemJobs") ? "; ignoring system jobs" : "");
}

static void print_head(const struct value *node, const struct value *host, bool is_short)
{
    struct grid grid = {0};
    grid_row(&grid, "ID", text_at(node, "ID"));
    grid_row(&grid, "Name", text_at(node, "Name"));
    grid_row(&grid, "Node Pool", text_at(node, "NodePool"));
    grid_row(&grid, "Class", text_at(node, "NodeClass"));
    grid_row(&grid, "DC", text_at(node, "Datacenter"));
    AUTO(free_text) char *drain = describe_drain(node);
    grid_row(&grid, "Drain", drain);
    grid_row(&grid, "Eligibility", text_at(node, "SchedulingEligibility"));
    grid_row(&grid, "Status", text_at(node, "Status"));
    grid_row(&grid, "CSI Controllers", "");
    grid_row(&grid, "CSI Drivers", "");
    if (!is_short && int_at(host, "Uptime") > 0)
        grid_row(&grid, "Uptime", duration_text(nanos_times(SECOND, int_at(host, "Uptime"))).text);
    if (is_short || !output_is_verbose()) {
        add_names_row(&grid, "Host Volumes", node, "HostVolumes");
        add_names_row(&grid, "Host Networks", node, "HostNetworks");
        grid_row(&grid, "CSI Volumes", "");
        add_names_row(&grid, is_short ? "Drivers" : "Driver Status", node, "Drivers");
    }
    grid_print_pairs(&grid);
}

static void print_events(const struct value *node)
{
    struct grid grid = {0};
    grid_row(&grid, "Time", "Subsystem", "Message");
    if (output_is_verbose())
        grid_cells(&grid, "Details");
    const struct value_items *events = items_at(node, "Events");
    for (size_t i = events->len; i-- > 0;) {
        const struct value *event = &events->items[i];
        grid_row(&grid, when_cell(event, "Timestamp"), text_at(event, "Subsystem"),
                 text_at(event, "Message"));
        AUTO(buf_clear) struct buf details = {0};
        vec_each (detail, members_at(event, "Details"))
            buf_printf(&details, "%s%s: %s", details.len ? ", " : "", detail->key,
                       text_at(&detail->value, ""));
        if (output_is_verbose())
            grid_cells(&grid, details.data);
    }
    say_heading("Node Events");
    grid_print(&grid);
}

struct amounts {
    int64_t mhz, memory, disk;
};

static void print_use(const char *title, struct amounts used, struct amounts all)
{
    struct grid grid = {0};
    grid_row(&grid, "CPU", "Memory", "Disk");
    grid_row(&grid, mhz_of_text(used.mhz, all.mhz).text, bytes_of_text(used.memory, all.memory).text,
             bytes_of_text(used.disk, all.disk).text);
    say_heading(title);
    grid_print(&grid);
}

static void add_resources(struct amounts *sum, const struct value *resources, int sign)
{
    sum->mhz += sign * int_at(resources, "CPU");
    sum->memory += sign * int_at(resources, "MemoryMB") * MIB;
    sum->disk += sign * int_at(resources, "DiskMB") * MIB;
}

static void print_resources(struct client *client, const struct value *node, const struct value *allocations,
                            const struct value *host)
{
    struct amounts given = {0};
    struct amounts usable = {0};
    vec_each (allocation, items_at(allocations, ""))
        add_resources(&given, value_at(allocation, "Resources"), may_be_running(allocation));
    add_resources(&usable, value_at(node, "Resources"), 1);
    add_resources(&usable, value_at(node, "Reserved"), -1);
    print_use("Allocated Resources", given, usable);
    if (host->kind != VALUE_NULL)
        print_allocation_usage(client, allocations, usable.mhz, usable.memory);
    if (host->kind != VALUE_NULL)
        print_use("Host Resource Utilization",
                  (struct amounts){int_at(host, "CPUTicksConsumed"), int_at(host, "Memory.Used"),
                                   int_at(host, "AllocDirStats.Used")},
                  (struct amounts){int_at(node, "Resources.CPU"), int_at(host, "Memory.Total"),
                                   int_at(host, "AllocDirStats.Size")});
}

static void print_drivers(const struct value *node)
{
    struct grid grid = {0};
    grid_row(&grid, "Driver", "Detected", "Healthy", "Message", "Time");
    vec_each (driver, members_at(node, "Drivers"))
        grid_row(&grid, driver->key, bool_cell(&driver->value, "Detected"),
                 bool_cell(&driver->value, "Healthy"), text_at(&driver->value, "HealthDescription"),
                 when_cell(&driver->value, "UpdateTime"));
    say_heading("Drivers");
    grid_print(&grid);
}

/* `titles` and `members` end with NULL. */
static void print_offers(const char *heading, const struct value *offers, const char *const *titles,
                         const char *const *members)
{
    if (members_at(offers, "")->len == 0)
        return;
    struct grid grid = {0};
    grid_row(&grid, "Name");
    for (const char *const *title = titles; *title; title++)
        grid_cells(&grid, *title);
    vec_each (offer, members_at(offers, "")) {
        grid_row(&grid, offer->key);
        for (const char *const *member = members; *member; member++) {
            const struct value *cell = value_at(&offer->value, *member);
            grid_cells(&grid, cell->kind == VALUE_BOOL ? bool_cell(cell, "") : text_at(cell, ""));
        }
    }
    say_heading(heading);
    grid_print(&grid);
}

static void print_details(const struct value *node)
{
    const char *const network[] = {"CIDR", "Interface", "ReservedPorts", NULL};
    print_offers("Host Volumes", value_at(node, "HostVolumes"), (const char *[]){"ReadOnly", "Source", NULL},
                 (const char *[]){"ReadOnly", "Path", NULL});
    print_offers("Host Networks", value_at(node, "HostNetworks"), network, network);
    print_drivers(node);
}

int show_node(struct client *client, const char *prefix)
{
    AUTO(value_clear) struct value node = {0};
    AUTO(value_clear) struct value allocations = {0};
    AUTO(value_clear) struct value host = {0};
    if (find_one(client, &any_node, prefix, &node) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &node, &client->err);
    if (client_get(client, &allocations, "/v1/node/%s/allocations", text_at(&node, "ID")) < 0)
        return -1;
    /* A node that is away has no figures, and all the rest is still worth showing. */
    client_get(client, &host, "/v1/client/stats?node_id=%s", text_at(&node, "ID"));

    bool is_short = flag_is_on(client->invocation, "short");
    print_head(&node, &host, is_short);
    if (!is_short) {
        if (output_is_verbose())
            print_details(&node);
        print_events(&node);
        print_resources(client, &node, &allocations, &host);
        if (flag_is_on(client->invocation, "stats"))
            print_host_stats(&host);
    }
    sort_newest_first(&allocations);
    say_heading("Allocations");
    print_allocations(&allocations);
    if (output_is_verbose()) {
        print_map("Attributes", value_at(&node, "Attributes"));
        print_map("Meta", value_at(&node, "Meta"));
    }
    return 0;
}

/* The operand, or with -self the agent's own node. NULL for neither. */
static int name_node(struct client *client, char **prefix)
{
    *prefix = text_dup(operand(client->invocation, 0));
    if (!flag_is_on(client->invocation, "self"))
        return 0;
    AUTO(value_clear) struct value self = {0};
    if (client_get(client, &self, "/v1/agent/self") < 0)
        return -1;
    text_set(prefix, text_at(&self, "stats.client.node_id"));
    return **prefix ? 0 : error_set(&client->err, "the agent at %s is not a node", client->address);
}

static int status(struct client *client)
{
    AUTO(free_text) char *prefix = NULL;
    if (name_node(client, &prefix) < 0)
        return -1;
    return prefix ? show_node(client, prefix) : list_nodes(client);
}

int find_named_node(struct client *client, struct value *node)
{
    AUTO(free_text) char *prefix = NULL;
    return name_node(client, &prefix) < 0 ? -1 : find_one(client, &any_node, prefix, node);
}

static int set_eligibility(struct client *client)
{
    bool enable = flag_is_on(client->invocation, "enable");
    if (enable == flag_is_on(client->invocation, "disable"))
        return error_set(&client->err, "give either -enable or -disable");
    AUTO(value_clear) struct value node = {0};
    if (find_named_node(client, &node) < 0)
        return -1;
    struct eligibility_request request = {(char *)text_at(&node, "ID"),
                                          (char *)(enable ? "eligible" : "ineligible")};
    if (client_put(client, &type_eligibility_request, &request, NULL, "/v1/node/%s/eligibility",
                   request.node_id) < 0)
        return -1;
    say("Node \"%s\" scheduling eligibility set: %s for scheduling\n", request.node_id, request.eligibility);
    return 0;
}

static const struct flag status_flags[] = {
    SELF_FLAG,
    {"short", NULL, "Leave out events and resources."},
    {"stats", NULL, "Show the use of each processor and disk, and of memory."},
    {"allocs", NULL, "In the list, count each node's running allocations."},
    {"os", NULL, "In the list, show each node's operating system."},
    {"quiet", NULL, "List only the IDs."},
    {0},
};

static const struct flag eligibility_flags[] = {
    {"enable", NULL, "Let new allocations go there."},
    {"disable", NULL, "Keep new allocations away. Those that are there stay."},
    SELF_FLAG,
    {0},
};

const struct command node_commands[] = {
    {
        .name = "node status",
        .operands = "[NODE]",
        .most = 1,
        .summary = "List nodes, or show one with its resources and allocations",
        .example = "muster node status -self -verbose",
        .flags = {status_flags, verbose_flags, format_flags, page_flags, client_flags},
        .ask = status,
    },
    {
        .name = "node eligibility",
        .operands = "[NODE]",
        .most = 1,
        .summary = "Allow or forbid new allocations on a node",
        .example = "muster node eligibility -disable -self",
        .flags = {eligibility_flags, client_flags},
        .ask = set_eligibility,
    },
    {0},
};
