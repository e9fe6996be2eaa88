/* `status` of anything, and the commands about the servers themselves. */
#include "cli/status.h"

#include "cli/output.h"

static const struct {
    const char *context, *noun;
    int (*show)(struct client *client, const char *prefix);
} kinds[] = {
    {"jobs", "job", show_job},
    {"allocs", "allocation", show_allocation},
    {"nodes", "node", show_node},
    {"deployment", "deployment", show_deployment},
    {"evals", "evaluation", show_evaluation},
};

int search_everything(struct client *client, const char *prefix, struct value *answer)
{
    AUTO(strmap_clear) struct strmap request = {0};
    strmap_set(&request, "Prefix", prefix);
    strmap_set(&request, "Context", "all");
    return client_put(client, &type_strmap, &request, answer, "/v1/search");
}

static int status_of_anything(struct client *client)
{
    const char *prefix = operand(client->invocation, 0);
    if (!prefix)
        return list_jobs(client);
    AUTO(value_clear) struct value answer = {0};
    if (search_everything(client, prefix, &answer) < 0)
        return -1;

    AUTO(buf_clear) struct buf list = {0};
    size_t count = 0;
    size_t kind = 0;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        vec_each (match, items_at(value_at(&answer, "Matches"), kinds[i].context)) {
            if (text_equal(text_at(match, ""), prefix))
                return kinds[i].show(client, prefix);
            buf_printf(&list, "\n  %s %s", kinds[i].noun, text_at(match, ""));
            count++;
            kind = i;
        }
    }
    if (count == 0)
        return error_set(
            &client->err,
            "Unable to find any job, allocation, node, deployment or evaluation with the prefix \"%s\"",
            prefix);
    return count == 1 ? kinds[kind].show(client, prefix)
                      : error_set(&client->err, "Prefix \"%s\" matched several things:%s", prefix, list.data);
}

static void add_member(struct grid *grid, const struct value *member, const char *leader, bool detailed)
{
    AUTO(free_text) char *address = host_port_join(text_at(member, "Addr"), int_at(member, "Port"));
    grid_row(grid, text_at(member, "Name"), text_at(member, "Addr"), int_cell(member, "Port"),
             text_at(member, "Status"), bool_text(text_equal(address, leader)));
    if (detailed)
        grid_cells(grid, int_cell(member, "ProtocolCur"));
    grid_cells(grid, text_at(member, "Tags.raft_vsn"), text_at(member, "Tags.build"),
               text_at(member, "Tags.dc"), text_at(member, "Tags.region"));
    AUTO(buf_clear) struct buf tags = {0};
    vec_each (tag, members_at(member, "Tags"))
        buf_printf(&tags, "%s%s=%s", tags.len ? "," : "", tag->key, text_at(&tag->value, ""));
    if (detailed)
        grid_cells(grid, tags.data);
}

static int list_members(struct client *client)
{
    AUTO(value_clear) struct value members = {0};
    AUTO(value_clear) struct value leader = {0};
    if (client_get(client, &members, "/v1/agent/members") < 0 ||
        client_get(client, &leader, "/v1/status/leader?stale") < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, value_at(&members, "Members"), &client->err);
    bool detailed = output_is_verbose() || flag_is_on(client->invocation, "detailed");
    struct grid grid = {0};
    grid_row(&grid, "Name", "Address", "Port", "Status", "Leader");
    if (detailed)
        grid_cells(&grid, "Protocol");
    grid_cells(&grid, "Raft Version", "Build", "Datacenter", "Region");
    if (detailed)
        grid_cells(&grid, "Tags");
    vec_each (member, items_at(&members, "Members"))
        add_member(&grid, member, text_at(&leader, ""), detailed);
    grid_print(&grid);
    return 0;
}

static int collect_garbage(struct client *client)
{
    return client_put(client, NULL, NULL, NULL, "/v1/system/gc");
}

static const struct flag member_flags[] = {{"detailed", NULL, "The same as -verbose."}, {0}};

const struct command status_commands[] = {
    {
        .name = "status",
        .operands = "[ID]",
        .most = 1,
        .summary = "List jobs, or show whatever has an ID that starts so",
        .example = "muster status web\nmuster status 9719da2b",
        .flags = {job_status_flags, verbose_flags, format_flags, client_flags},
        .ask = status_of_anything,
    },
    {
        .name = "server members",
        .summary = "List the servers",
        .example = "muster server members",
        .flags = {member_flags, verbose_flags, format_flags, client_flags},
        .ask = list_members,
    },
    {
        .name = "system gc",
        .summary = "Remove every job, evaluation and allocation that has ended",
        .example = "muster system gc",
        .flags = {client_flags},
        .ask = collect_garbage,
    },
    {0},
};
