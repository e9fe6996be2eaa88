/* `muster monitor`: an agent's log, as it is written. */
#include "base/encoding.h"
#include "cli/json_lines.h"
#include "cli/lookup.h"
#include "cli/output.h"

#include <string.h>

static void print_frame(const struct value *frame, UNUSED void *context)
{
    AUTO(buf_clear) struct buf lines = {0};
    const char *data = text_at(frame, "Data");
    if (base64_decode(data, strlen(data), &lines) && lines.len > 0)
        say_lines(lines.data);
}

static int follow_log(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(value_clear) struct value node = {0};
    const char *node_prefix = flag_text(invocation, "node-id");
    if (!text_is_empty(node_prefix) && find_one(client, &any_node, node_prefix, &node) < 0)
        return -1;
    AUTO(free_text)
    char *target = client_path("/v1/agent/monitor?log_level=%s&log_json=%s&node_id=%s&server_id=%s",
                               text_or(flag_text(invocation, "log-level"), "info"),
                               bool_text(flag_is_on(invocation, "json")), text_at(&node, "ID"),
                               text_or_empty(flag_text(invocation, "server-id")));
    if (client_follow_lines(client, target, print_frame, NULL) < 0)
        return -1;
    return error_set(&client->err, "the agent has ended the stream");
}

static const struct flag log_flags[] = {
    {"log-level", "LEVEL",
     "trace, debug, info (the default), warn or error, whatever the agent's own level."},
    {"node-id", "NODE", "Follow that node instead; the start of its ID will do."},
    {"server-id", "NAME", "Follow that server instead, or with \"leader\" the leader."},
    {"json", NULL, "Print each line as a JSON object."},
    {0},
};

const struct command agent_monitor_commands[] = {
    {
        .name = "monitor",
        .summary = "Follow an agent's log",
        .example = "muster monitor -log-level=debug -server-id=leader",
        .flags = {log_flags, client_flags},
        .ask = follow_log,
    },
    {0},
};
