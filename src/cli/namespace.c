/* The commands about namespaces. */
#include "model/namespace.h"
#include "base/json.h"
#include "cli/client.h"
#include "cli/input.h"
#include "cli/output.h"

#include <sys/stat.h>

static int apply(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    const char *name = operand(invocation, 0);
    AUTO(unref_record) struct namespace *namespace = record_new(&type_namespace);
    struct stat found;
    if (text_equal(name, "-") || (stat(name, &found) == 0 && !S_ISDIR(found.st_mode))) {
        if (read_specification(name, &type_namespace, namespace) < 0)
            return 1;
    } else {
        /* What the flags leave out stays as it is. */
        AUTO(free_text) char *path = client_path("/v1/namespace/%s", name);
        AUTO(buf_clear) struct buf current = {0};
        if (client_call(client, "GET", path, NULL, &current) == 0)
            json_decode(&type_namespace, current.data, current.len, 0, namespace, NULL);
        else if (client->status != 404)
            return -1;
        text_set(&namespace->name, name);
    }
    flag_value(invocation, "description", &namespace->description);
    flag_value(invocation, "quota", &namespace->quota);
    if (client_put(client, &type_namespace, namespace, NULL, "/v1/namespace") < 0)
        return -1;
    say("Successfully applied namespace \"%s\"!\n", namespace->name);
    return 0;
}

static int list(struct client *client)
{
    AUTO(value_clear) struct value all = {0};
    if (client_get(client, &all, "/v1/namespaces") < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &all, &client->err);
    struct grid grid = {0};
    grid_row(&grid, "Name", "Description");
    vec_each (namespace, items_at(&all, ""))
        grid_row(&grid, text_at(namespace, "Name"), text_at(namespace, "Description"));
    grid_print(&grid);
    return 0;
}

static int find_namespace(struct client *client, const char *prefix, struct value *found)
{
    AUTO(value_clear) struct value list = {0};
    if (client_get(client, &list, "/v1/namespaces?prefix=%s", prefix) < 0)
        return -1;
    const struct value_items *all = items_at(&list, "");
    const struct value *match = all->len == 1 ? all->items : item_with(&list, "Name", prefix);
    if (match->kind == VALUE_NULL)
        return error_set(&client->err, "Prefix \"%s\" matched %s namespaces", prefix,
                         all->len ? "multiple" : "no");
    *found = value_copy(match);
    return 0;
}

static int status(struct client *client)
{
    AUTO(value_clear) struct value namespace = {0};
    if (find_namespace(client, operand(client->invocation, 0), &namespace) < 0)
        return -1;
    if (wants_format(client->invocation) ||
        text_equal(client->invocation->command->name, "namespace inspect"))
        return print_formatted(client->invocation, &namespace, &client->err);
    AUTO(free_text) char *enabled = joined_at(&namespace, "Capabilities.EnabledTaskDrivers", ",");
    AUTO(free_text) char *disabled = joined_at(&namespace, "Capabilities.DisabledTaskDrivers", ",");
    struct grid grid = {0};
    grid_row(&grid, "Name", text_at(&namespace, "Name"));
    grid_row(&grid, "Description", text_at(&namespace, "Description"));
    grid_row(&grid, "Quota", text_at(&namespace, "Quota"));
    grid_row(&grid, "EnabledDrivers", text_or(enabled, "*"));
    grid_row(&grid, "DisabledDrivers", disabled);
    grid_print_pairs(&grid);
    if (members_at(&namespace, "Meta")->len > 0)
        print_map("Metadata", value_at(&namespace, "Meta"));
    return 0;
}

static int delete_namespace(struct client *client)
{
    const char *name = operand(client->invocation, 0);
    if (client_delete(client, NULL, "/v1/namespace/%s", name) < 0)
        return -1;
    say("Successfully deleted namespace \"%s\"!\n", name);
    return 0;
}

static const struct flag apply_flags[] = {
    {"description", "TEXT", "What the namespace is for."},
    {"quota", "NAME", "Refused: muster has no quotas."},
    {"json", NULL, "The file is JSON. muster sees that by itself."},
    {0},
};

const struct command namespace_commands[] = {
    {
        .name = "namespace apply",
        ONE_OPERAND("NAME|FILE"),
        .summary = "Make a namespace, or change one",
        .example = "muster namespace apply -description=\"Before production\" staging",
        .flags = {apply_flags, client_flags},
        .ask = apply,
    },
    {
        .name = "namespace list",
        .summary = "List namespaces",
        .example = "muster namespace list",
        .flags = {format_flags, client_flags},
        .ask = list,
    },
    {
        .name = "namespace status",
        ONE_OPERAND("NAME"),
        .summary = "Show a namespace",
        .example = "muster namespace status staging",
        .flags = {format_flags, client_flags},
        .ask = status,
    },
    {
        .name = "namespace inspect",
        ONE_OPERAND("NAME"),
        .summary = "Print a namespace as the API's JSON",
        .example = "muster namespace inspect staging",
        .flags = {format_flags, client_flags},
        .ask = status,
    },
    {
        .name = "namespace delete",
        ONE_OPERAND("NAME"),
        .summary = "Remove a namespace that has no live job and no variable",
        .example = "muster namespace delete staging",
        .flags = {client_flags},
        .ask = delete_namespace,
    },
    {0},
};
