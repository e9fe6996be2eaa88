/* The commands about deployments. */
#include "api/nomad/requests.h"
#include "cli/lookup.h"
#include "cli/monitor.h"
#include "cli/status.h"
#include "cli/views.h"

static int list(struct client *client)
{
    AUTO(value_clear) struct value deployments = {0};
    if (get_list(client, "/v1/deployments", &deployments) < 0)
        return -1;
    sort_newest_first(&deployments);
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &deployments, &client->err);
    print_deployments(&deployments);
    mention_next_page(client);
    return 0;
}

int show_deployment(struct client *client, const char *prefix)
{
    AUTO(value_clear) struct value deployment = {0};
    if (find_one(client, &any_deployment, prefix, &deployment) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &deployment, &client->err);
    if (flag_is_on(client->invocation, "monitor"))
        return monitor_deployment(client, text_at(&deployment, "ID"));
    print_deployment(&deployment);
    return 0;
}

static int status(struct client *client)
{
    const char *prefix = operand(client->invocation, 0);
    return prefix ? show_deployment(client, prefix) : list(client);
}

/* `done`, unless NULL, is the word that says what has happened to it. */
static int change(struct client *client, const struct value *deployment, const char *action,
                  struct deployment_request request, const char *done)
{
    const char *id = text_at(deployment, "ID");
    request.deployment_id = (char *)id;
    AUTO(value_clear) struct value answer = {0};
    if (client_put(client, &type_deployment_request, &request, &answer, "/v1/deployment/%s/%s", action, id) <
        0)
        return -1;
    if (done && value_at(&answer, "RevertedJobVersion")->kind == VALUE_INT)
        say("Deployment \"%s\" %s. Auto-reverted to job version %s.\n", id, done,
            int_cell(&answer, "RevertedJobVersion"));
    else if (done)
        say("Deployment \"%s\" %s\n", id, done);
    return request.pause ? 0 : follow_outcome(client, &answer);
}

static int find_and_change(struct client *client, const char *action, struct deployment_request request,
                           const char *done)
{
    AUTO(value_clear) struct value deployment = {0};
    if (find_one(client, &any_deployment, operand(client->invocation, 0), &deployment) < 0)
        return -1;
    return change(client, &deployment, action, request, done);
}

static int promote_found(struct client *client, const struct value *deployment)
{
    AUTO(strlist_clear) struct strlist groups = {0};
    flag_all(client->invocation, "group", &groups);
    return change(client, deployment, "promote",
                  (struct deployment_request){.all = groups.len == 0, .groups = groups}, NULL);
}

static int promote(struct client *client)
{
    AUTO(value_clear) struct value deployment = {0};
    return find_one(client, &any_deployment, operand(client->invocation, 0), &deployment) < 0
               ? -1
               : promote_found(client, &deployment);
}

static int promote_job(struct client *client)
{
    AUTO(value_clear) struct value job = {0};
    AUTO(value_clear) struct value deployment = {0};
    if (find_one(client, &any_job, operand(client->invocation, 0), &job) < 0 ||
        client_get(client, &deployment, "/v1/job/%s/deployment", text_at(&job, "ID")) < 0)
        return -1;
    if (deployment.kind == VALUE_NULL)
        return error_set(&client->err, "Job \"%s\" has no deployment to promote", text_at(&job, "ID"));
    return promote_found(client, &deployment);
}

static int fail_deployment(struct client *client)
{
    return find_and_change(client, "fail", (struct deployment_request){0}, "failed");
}

static int pause_deployment(struct client *client)
{
    return find_and_change(client, "pause", (struct deployment_request){.pause = true}, "paused");
}

static int resume(struct client *client)
{
    return find_and_change(client, "pause", (struct deployment_request){0}, "resumed");
}

static const struct flag status_flags[] = {
    {"monitor", NULL, "Follow it until it ends."},
    {"wait", "DURATION", "Accepted for Nomad's scripts. muster hears of each change at once.",
     &type_duration},
    {0},
};

static const struct flag promote_flags[] = {
    {"group", "NAME", "Promote only this group. May be repeated."},
    {0},
};

const struct command deployment_commands[] = {
    {
        .name = "deployment list",
        .summary = "List deployments",
        .example = "muster deployment list",
        .flags = {verbose_flags, format_flags, page_flags, client_flags},
        .ask = list,
    },
    {
        .name = "deployment status",
        .operands = "[DEPLOYMENT]",
        .most = 1,
        .summary = "Show a deployment",
        .example = "muster deployment status -monitor 02e29428",
        .flags = {status_flags, verbose_flags, format_flags, client_flags},
        .ask = status,
    },
    {
        .name = "deployment promote",
        ONE_OPERAND("DEPLOYMENT"),
        .summary = "Accept a deployment's canaries, and roll out the rest",
        .example = "muster deployment promote 02e29428",
        .flags = {promote_flags, monitor_flags, client_flags},
        .ask = promote,
    },
    {
        .name = "job promote",
        ONE_OPERAND("JOB"),
        .summary = "Accept the canaries of a job's latest deployment",
        .example = "muster job promote web",
        .flags = {promote_flags, monitor_flags, client_flags},
        .ask = promote_job,
    },
    {
        .name = "deployment fail",
        ONE_OPERAND("DEPLOYMENT"),
        .summary = "End a deployment as failed, and revert it if it has auto_revert",
        .example = "muster deployment fail 02e29428",
        .flags = {monitor_flags, client_flags},
        .ask = fail_deployment,
    },
    {
        .name = "deployment pause",
        ONE_OPERAND("DEPLOYMENT"),
        .summary = "Have a deployment place nothing more for now",
        .example = "muster deployment pause 02e29428",
        .flags = {verbose_flags, client_flags},
        .ask = pause_deployment,
    },
    {
        .name = "deployment resume",
        ONE_OPERAND("DEPLOYMENT"),
        .summary = "Let a paused deployment go on",
        .example = "muster deployment resume 02e29428",
        .flags = {monitor_flags, client_flags},
        .ask = resume,
    },
    {0},
};
