/* The commands about a node's meta. */
#include "api/nomad/requests.h"
#include "cli/lookup.h"
#include "cli/output.h"

#include <string.h>

/* The whole ID of the node that -node-id names, or "" for the agent's own. */
static int choose_node(struct client *client, char **id)
{
    const char *prefix = flag_text(client->invocation, "node-id");
    AUTO(value_clear) struct value node = {0};
    if (prefix && find_one(client, &any_node, prefix, &node) < 0)
        return -1;
    text_set(id, text_at(&node, "ID"));
    return 0;
}

static int read_meta(struct client *client)
{
    AUTO(free_text) char *id = NULL;
    AUTO(value_clear) struct value meta = {0};
    if (choose_node(client, &id) < 0 || client_get(client, &meta, "/v1/client/metadata?node_id=%s", id) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &meta, &client->err);
    print_map("All Meta", value_at(&meta, "Meta"));
    print_map("Dynamic Meta", value_at(&meta, "Dynamic"));
    print_map("Static Meta", value_at(&meta, "Static"));
    return 0;
}

static int apply_meta(struct client *client)
{
    AUTO(node_meta_request_clear) struct node_meta_request request = {0};
    vec_each (pair, &client->invocation->operands) {
        const char *equals = strchr(*pair, '=');
        AUTO(free_text) char *key = mem_dup(*pair, equals ? (size_t)(equals - *pair) : strlen(*pair));
        value_set(&request.meta, key, value_of_string(equals ? equals + 1 : ""));
    }
    AUTO(strlist_clear) struct strlist unset = {0};
    strlist_split(&unset, flag_text(client->invocation, "unset"), ',');
    vec_each (key, &unset)
        value_set(&request.meta, *key, (struct value){0});
    if (request.meta.kind == VALUE_NULL)
        return error_set(&client->err, "give -unset, or at least one KEY=VALUE");
    if (choose_node(client, &request.node_id) < 0)
        return -1;
    return client_put(client, &type_node_meta_request, &request, NULL, "/v1/client/metadata?node_id=%s",
                      request.node_id);
}

static const struct flag node_flags[] = {
    {"node-id", "NODE", "The node. The default is the agent's own."},
    {0},
};

static const struct flag apply_flags[] = {
    {"unset", "KEYS", "Keys to remove, separated by commas."},
    {0},
};

const struct command node_meta_commands[] = {
    {
        .name = "node meta read",
        .summary = "Show a node's meta, and where each key comes from",
        .example = "muster node meta read -node-id f4e8a9e5",
        .flags = {node_flags, format_flags, client_flags},
        .ask = read_meta,
    },
    {
        .name = "node meta apply",
        .operands = "[KEY=VALUE...]",
        .most = ANY_NUMBER,
        .summary = "Change a node's meta while it runs",
        .example = "muster node meta apply -unset testing rack=r2",
        .flags = {node_flags, apply_flags, client_flags},
        .ask = apply_meta,
    },
    {0},
};
