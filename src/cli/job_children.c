/* `job dispatch` and `job periodic force`. */
#include "cli/input.h"
#include "cli/lookup.h"
#include "cli/monitor.h"
#include "cli/output.h"
#include "scheduler/children.h"

DEFINE_CLEAR(dispatch_clear, struct dispatch, type_dispatch)

static int dispatch_job(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    const char *input = operand(invocation, 1);
    AUTO(dispatch_clear)
    struct dispatch request = {.id_prefix = text_dup(flag_text(invocation, "id-prefix-template"))};
    AUTO(value_clear) struct value job = {0};
    AUTO(value_clear) struct value answer = {0};
    if (input && read_input(input, DISPATCH_PAYLOAD_MAX, &request.payload, &client->err) < 0)
        return error_wrap(&client->err, "the payload");
    if (flag_pairs(invocation, "meta", &request.meta, &client->err) < 0 ||
        find_one(client, &any_job, operand(invocation, 0), &job) < 0)
        return -1;
    request.job_id = text_dup(text_at(&job, "ID"));
    if (client_put(client, &type_dispatch, &request, &answer, "/v1/job/%s/dispatch?idempotency_token=%s",
                   request.job_id, text_or_empty(flag_text(invocation, "idempotency-token"))) < 0)
        return -1;

    const char *evaluation = text_at(&answer, "EvalID");
    struct grid grid = {0};
    grid_row(&grid, "Dispatched Job ID", text_at(&answer, "DispatchedJobID"));
    if (*evaluation)
        grid_row(&grid, "Evaluation ID", id_text(evaluation).text);
    grid_print_pairs(&grid);
    if (!*evaluation || flag_is_on(invocation, "detach"))
        return 0;
    say("\n");
    return monitor_evaluation(client, evaluation);
}

static int force_launch(struct client *client)
{
    AUTO(value_clear) struct value job = {0};
    AUTO(value_clear) struct value answer = {0};
    if (find_one(client, &any_job, operand(client->invocation, 0), &job) < 0 ||
        client_put(client, NULL, NULL, &answer, "/v1/job/%s/periodic/force", text_at(&job, "ID")) < 0)
        return -1;
    if (flag_is_on(client->invocation, "detach"))
        say("Force periodic successful\n");
    return follow_outcome(client, &answer);
}

static const struct flag dispatch_flags[] = {
    {"meta", "KEY=VALUE", "A parameter. May be repeated."},
    {"idempotency-token", "TOKEN", "Dispatch nothing if an earlier dispatch had this token."},
    {"id-prefix-template", "TEXT", "Goes into the new job's ID."},
    {0},
};

const struct command job_child_commands[] = {
    {
        .name = "job dispatch",
        .operands = "JOB [PAYLOAD-FILE]",
        .least = 1,
        .most = 2,
        .summary = "Run a parameterized job once",
        .details = "PAYLOAD-FILE may be \"-\" for standard input.",
        .example = "muster job dispatch -meta size=large encode video.json",
        .flags = {dispatch_flags, monitor_flags, client_flags},
        .ask = dispatch_job,
    },
    {
        .name = "job periodic force",
        ONE_OPERAND("JOB"),
        .summary = "Launch a periodic job now",
        .example = "muster job periodic force backup",
        .flags = {monitor_flags, client_flags},
        .ask = force_launch,
    },
    {0},
};
