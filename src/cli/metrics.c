/* `operator metrics`: what one agent has counted and measured. */
#include "cli/client.h"
#include "cli/output.h"
#include "cli/views.h"

static int show_metrics(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    bool is_for_prometheus = text_equal(flag_text(invocation, "format"), "prometheus");
    bool is_reshaped = wants_format(invocation) || flag_is_on(invocation, "pretty");
    if (is_for_prometheus && wants_format(invocation))
        return error_set(&client->err, "-json and -t cannot be used with -format=prometheus");
    if (is_for_prometheus || !is_reshaped)
        return client_copy(client, is_for_prometheus ? "/v1/metrics?format=prometheus" : "/v1/metrics", NULL);

    AUTO(value_clear) struct value answer = {0};
    if (client_get(client, &answer, "/v1/metrics") < 0)
        return -1;
    return show_answer(client, &answer, print_json);
}

static const struct type type_format = ENUM_TYPE("json", "prometheus");

static const struct flag metrics_flags[] = {
    {"format", "NAME", "json, the default, or prometheus.", &type_format},
    {"pretty", NULL, "Indent the JSON."},
    {0},
};

const struct command metrics_commands[] = {
    {
        .name = "operator metrics",
        .summary = "Print an agent's metrics",
        .details =
            "Each agent has its own. Prometheus's format needs prometheus_metrics = true in the agent's "
            "telemetry block.",
        .example = "muster operator metrics -format=prometheus",
        .flags = {metrics_flags, format_flags, client_flags},
        .ask = show_metrics,
    },
    {0},
};
