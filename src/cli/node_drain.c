/* Emptying a node, and forgetting one. */
#include "api/nomad/requests.h"
#include "base/clock.h"
#include "cli/node.h"
#include "cli/output.h"

#define DEFAULT_DEADLINE HOUR

PRINTF(1, 2) static void tell(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);
    say("%s: %s\n", when_text(clock_wall()).text, message);
}

static void tell_changes(const struct value *before, const struct value *after)
{
    const char *id = text_at(after, "ID"), *status = text_at(after, "ClientStatus");
    bool is_wanted = text_equal(text_at(after, "DesiredStatus"), "run");
    if (is_wanted && may_be_running(after) && *text_at(after, "NextAllocation") &&
        !*text_at(before, "NextAllocation"))
        tell("Alloc \"%s\" runs on until its replacement \"%s\" is healthy", id,
             text_at(after, "NextAllocation"));
    if (before->kind == VALUE_NULL)
        return;
    if (bool_at(after, "DesiredTransition.Migrate") && !bool_at(before, "DesiredTransition.Migrate"))
        tell("Alloc \"%s\" marked for migration", id);
    if (!is_wanted && text_equal(text_at(before, "DesiredStatus"), "run"))
        tell("Alloc \"%s\" draining", id);
    if (!text_equal(status, text_at(before, "ClientStatus")))
        tell("Alloc \"%s\" status %s -> %s", id, text_at(before, "ClientStatus"), status);
}

static int count_running(const struct value *allocations, bool ignores_system)
{
    int running = 0;
    vec_each (allocation, items_at(allocations, ""))
        running += may_be_running(allocation) &&
                   !(ignores_system && text_equal(text_at(allocation, "Job.Type"), "system"));
    return running;
}

/* One query can wait on only one thing, so the allocations are read each time that it ends. */
static int monitor(struct client *client, const char *id, struct value *known, bool ignores_system)
{
    for (uint64_t index = 0;;) {
        AUTO(value_clear) struct value node = {0};
        struct value allocations = {0};
        if (client_watch(client, &index, &node, "/v1/node/%s?wait=1s", id) < 0 ||
            client_get(client, &allocations, "/v1/node/%s/allocations", id) < 0)
            return -1;
        vec_each (allocation, items_at(&allocations, ""))
            tell_changes(item_with(known, "ID", text_at(allocation, "ID")), allocation);
        value_clear(known);
        *known = allocations;
        if (value_at(&node, "DrainStrategy")->kind != VALUE_NULL)
            continue;
        if (text_equal(text_at(&node, "LastDrain.Status"), "canceled"))
            return error_set(&client->err, "the drain of node \"%s\" was cancelled", id);
        tell("Drain complete for node %s", id);
        if (count_running(known, ignores_system) == 0)
            tell("All allocations on node \"%s\" have stopped", id);
        return 0;
    }
}

static int check_flags(const struct invocation *invocation, struct error *err)
{
    bool enable = flag_is_on(invocation, "enable");
    int deadlines = (flag_text(invocation, "deadline") != NULL) + flag_is_on(invocation, "force") +
                    flag_is_on(invocation, "no-deadline");
    if (enable + flag_is_on(invocation, "disable") + flag_is_on(invocation, "monitor") != 1)
        return error_set(err, "give one of -enable, -disable and -monitor");
    if (deadlines > 1)
        return error_set(err, "give at most one of -deadline, -force and -no-deadline");
    if (!enable && (deadlines || flag_is_on(invocation, "ignore-system")))
        return error_set(err, "-deadline, -force, -no-deadline and -ignore-system go with -enable");
    nanos deadline = DEFAULT_DEADLINE;
    flag_value(invocation, "deadline", &deadline);
    if (deadline <= 0)
        return error_set(err, "-deadline must be positive: use -force or -no-deadline");
    if (!operand(invocation, 0) && !flag_is_on(invocation, "self"))
        return error_set(err, "name a node, or give -self");
    return 0;
}

static int send_order(struct client *client, const char *id)
{
    const struct invocation *invocation = client->invocation;
    bool enable = flag_is_on(invocation, "enable");
    struct drain_spec spec = {DEFAULT_DEADLINE, flag_is_on(invocation, "ignore-system")};
    flag_value(invocation, "deadline", &spec.deadline);
    if (flag_is_on(invocation, "force"))
        spec.deadline = -SECOND;
    if (flag_is_on(invocation, "no-deadline"))
        spec.deadline = 0;
    AUTO(strmap_clear) struct strmap meta = {0};
    if (flag_pairs(invocation, "meta", &meta, &client->err) < 0)
        return -1;
    if (flag_text(invocation, "m"))
        strmap_set(&meta, enable ? "message" : "cancel_message", flag_text(invocation, "m"));
    struct drain_request request = {(char *)id, enable ? &spec : NULL,
                                    !flag_is_on(invocation, "keep-ineligible"), meta};
    return client_put(client, &type_drain_request, &request, NULL, "/v1/node/%s/drain", id);
}

/* A prefix may have found another node than was meant. */
static int confirm_node(struct client *client, const char *verb, const struct value *node)
{
    const char *named = operand(client->invocation, 0);
    if (!named || text_equal(named, text_at(node, "ID")) || flag_is_on(client->invocation, "yes"))
        return 0;
    AUTO(free_text)
    char *question = text_format("Are you sure you want to %s node \"%s\" (%s)?", verb, text_at(node, "ID"),
                                 text_at(node, "Name"));
    return confirm(question) ? 0 : error_set(&client->err, "not confirmed: give the whole ID, or -yes");
}

static int drain(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(value_clear) struct value node = {0};
    AUTO(value_clear) struct value allocations = {0};
    if (check_flags(invocation, &client->err) < 0 || find_named_node(client, &node) < 0)
        return -1;
    const char *id = text_at(&node, "ID");
    if (flag_is_on(invocation, "monitor")) {
        if (value_at(&node, "DrainStrategy")->kind == VALUE_NULL) {
            say("No drain strategy set\n");
            return 0;
        }
        tell("Monitoring node \"%s\": Ctrl-C to detach monitoring", id);
        return monitor(client, id, &allocations, bool_at(&node, "DrainStrategy.IgnoreSystemJobs"));
    }
    bool enable = flag_is_on(invocation, "enable");
    if (confirm_node(client, enable ? "enable drain mode for" : "disable drain mode for", &node) < 0 ||
        client_get(client, &allocations, "/v1/node/%s/allocations", id) < 0 || send_order(client, id) < 0)
        return -1;
    if (!enable || flag_is_on(invocation, "detach")) {
        say("Node \"%s\" drain strategy %s\n", id, enable ? "set" : "unset");
        return 0;
    }
    tell("Ctrl-C to stop monitoring: will not cancel the node drain");
    tell("Node \"%s\" drain strategy set", id);
    return monitor(client, id, &allocations, flag_is_on(invocation, "ignore-system"));
}

static int purge(struct client *client)
{
    AUTO(value_clear) struct value node = {0};
    if (find_named_node(client, &node) < 0 || confirm_node(client, "purge", &node) < 0 ||
        client_put(client, NULL, NULL, NULL, "/v1/node/%s/purge", text_at(&node, "ID")) < 0)
        return -1;
    say("Node \"%s\" purged\n", text_at(&node, "ID"));
    return 0;
}

#define YES_FLAG                                                             \
    {                                                                        \
        "yes", NULL, "Do not ask whether a prefix has found the right node." \
    }

static const struct flag drain_flags[] = {
    {"enable", NULL, "Start the drain, or change its deadline."},
    {"disable", NULL, "Cancel the drain, and make the node eligible again."},
    {"monitor", NULL, "Only follow a drain that is under way."},
    {"deadline", "DURATION", "Stop whatever is left after this long. The default is 1h.", &type_duration},
    {"force", NULL, "Stop everything at once."},
    {"no-deadline", NULL, "Wait for as long as it takes."},
    {"ignore-system", NULL, "Leave system jobs running."},
    {"keep-ineligible", NULL, "With -disable, keep new allocations away."},
    {"detach", NULL, "Return without following the drain."},
    {"m", "TEXT", "A message to keep with the drain."},
    {"meta", "KEY=VALUE", "More to keep with it. May be repeated."},
    SELF_FLAG,
    YES_FLAG,
    {0},
};

static const struct flag purge_flags[] = {YES_FLAG, {0}};

const struct command node_drain_commands[] = {
    {
        .name = "node drain",
        .operands = "[NODE]",
        .most = 1,
        .summary = "Move all work off a node",
        .details =
            "Services move at the pace of their migrate blocks, batch jobs may finish until the deadline, "
            "and system jobs stop last. The node stays ineligible afterwards.",
        .example = "muster node drain -enable -self -m \"new kernel\"\nmuster node drain -disable -self",
        .flags = {drain_flags, client_flags},
        .ask = drain,
    },
    {
        .name = "node purge",
        ONE_OPERAND("NODE"),
        .summary = "Forget a node that is gone for good, and replace its allocations now",
        .example = "muster node purge f4e8a9e5",
        .flags = {purge_flags, client_flags},
        .ask = purge,
    },
    {0},
};
