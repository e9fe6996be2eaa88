/* The commands about the built-in catalog's intentions. They take the flags of `consul intention`. */
#include "base/json.h"
#include "cli/client.h"
#include "cli/output.h"
#include "state/catalog_connect.h"

/* As `consul intention check` has them. */
enum {
    EXIT_DENIED = 1,
    EXIT_CANNOT_CHECK = 2
};

DEFINE_CLEAR(intention_clear, struct intention, type_intention)

static int list(struct client *client)
{
    AUTO(value_clear) struct value intentions = {0};
    if (client_get(client, &intentions, "/v1/connect/intentions") < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &intentions, &client->err);
    if (items_at(&intentions, "")->len == 0) {
        say("No intentions found, so every connection is allowed\n");
        return 0;
    }
    struct grid grid = {0};
    grid_row(&grid, "Source", "Destination", "Action", "Precedence", "Description");
    vec_each (item, items_at(&intentions, ""))
        grid_row(&grid, text_at(item, "SourceName"), text_at(item, "DestinationName"),
                 text_at(item, "Action"), int_cell(item, "Precedence"), text_at(item, "Description"));
    grid_print(&grid);
    return 0;
}

/* The one between exactly the two operands. `*id` stays NULL if there is none. */
static int find(struct client *client, char **id)
{
    const char *source = operand(client->invocation, 0), *destination = operand(client->invocation, 1);
    AUTO(value_clear) struct value matches = {0};
    if (client_get(client, &matches, "/v1/connect/intentions/match?by=source&name=%s", source) < 0)
        return -1;
    vec_each (member, members_at(&matches, ""))
        vec_each (item, items_at(&member->value, ""))
            if (text_equal(text_at(item, "SourceName"), source) &&
                text_equal(text_at(item, "DestinationName"), destination))
                text_set(id, text_at(item, "ID"));
    return 0;
}

static int create(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    bool denies = flag_is_on(invocation, "deny");
    if (denies && flag_is_on(invocation, "allow"))
        return error_of_kind(&client->err, ERROR_INVALID, "give -allow or -deny, not both");
    AUTO(intention_clear)
    struct intention intention = {
        .source = text_dup(operand(invocation, 0)),
        .destination = text_dup(operand(invocation, 1)),
        .description = text_dup(flag_text(invocation, "description")),
        .action = denies ? INTENTION_DENIES : INTENTION_ALLOWS,
    };
    if (flag_pairs(invocation, "meta", &intention.meta, &client->err) < 0 || find(client, &intention.id) < 0)
        return -1;
    if (intention.id && !flag_is_on(invocation, "replace"))
        return error_of_kind(&client->err, ERROR_CONFLICT, "%s => %s has an intention already: add -replace",
                             intention.source, intention.destination);
    AUTO(buf_clear) struct buf body = {0};
    json_encode(&type_intention, &intention, 0, &body);
    AUTO(free_text)
    char *path = client_path(intention.id ? "/v1/connect/intentions/%s" : "/v1/connect/intentions%s",
                             text_or_empty(intention.id));
    if (client_call(client, intention.id ? "PUT" : "POST", path, &body, NULL) < 0)
        return -1;
    say("%s: %s => %s (%s)\n", intention.id ? "Updated" : "Created", intention.source, intention.destination,
        denies ? "deny" : "allow");
    return 0;
}

static int delete_intention(struct client *client)
{
    AUTO(free_text) char *id = NULL;
    if (find(client, &id) < 0)
        return -1;
    if (!id)
        return error_of_kind(&client->err, ERROR_NOT_FOUND, "%s => %s has no intention",
                             operand(client->invocation, 0), operand(client->invocation, 1));
    if (client_delete(client, NULL, "/v1/connect/intentions/%s", id) < 0)
        return -1;
    say("Intention deleted.\n");
    return 0;
}

static int check(struct client *client)
{
    AUTO(value_clear) struct value verdict = {0};
    if (client_get(client, &verdict, "/v1/connect/intentions/check?source=%s&destination=%s",
                   operand(client->invocation, 0), operand(client->invocation, 1)) < 0)
        return -1;
    say("%s\n", bool_at(&verdict, "Allowed") ? "Allowed" : "Denied");
    return bool_at(&verdict, "Allowed") ? 0 : EXIT_DENIED;
}

static const struct flag create_flags[] = {
    {"allow", NULL, "Allow the connections. This is the default."},           {"deny", NULL, "Refuse them."},
    {"replace", NULL, "Replace the intention that these two already have."},  {"description", "TEXT", "Why."},
    {"meta", "KEY=VALUE", "Anything else to keep with it. May be repeated."}, {0},
};

#define TWO_SERVICES .operands = "SOURCE DESTINATION", .least = 2, .most = 2

const struct command intention_commands[] = {
    {
        .name = "intention list",
        .summary = "List the mesh's intentions, in the order in which they apply",
        .example = "muster intention list",
        .flags = {format_flags, client_flags},
        .ask = list,
    },
    {
        .name = "intention create",
        TWO_SERVICES,
        .summary = "Allow or refuse connections from one service to another",
        .details = "Either may be *, for any service. A connection that no intention covers is allowed.",
        .example = "muster intention create -deny '*' '*'\nmuster intention create web db",
        .flags = {create_flags, client_flags},
        .ask = create,
    },
    {
        .name = "intention delete",
        TWO_SERVICES,
        .summary = "Delete an intention",
        .example = "muster intention delete web db",
        .flags = {client_flags},
        .ask = delete_intention,
    },
    {
        .name = "intention check",
        TWO_SERVICES,
        .summary = "Say whether one service may connect to another",
        .details = "It exits with 0 if it may, 1 if not, and 2 if it cannot tell.",
        .example = "muster intention check web db",
        .flags = {client_flags},
        .usage_status = EXIT_CANNOT_CHECK,
        .ask = check,
    },
    {0},
};
