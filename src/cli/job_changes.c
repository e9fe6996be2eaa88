/* The commands that change a job without its file. */
#include "api/nomad/requests.h"
#include "cli/lookup.h"
#include "cli/monitor.h"
#include "cli/output.h"

static int stop_one(struct client *client, const char *prefix)
{
    const struct invocation *invocation = client->invocation;
    AUTO(value_clear) struct value job = {0};
    if (find_one(client, &any_job, prefix, &job) < 0)
        return -1;
    const char *id = text_at(&job, "ID");
    AUTO(free_text) char *question = text_format("Are you sure you want to stop job \"%s\"?", id);
    if (!text_equal(id, prefix) && !flag_is_on(invocation, "yes") && !confirm(question))
        return error_set(&client->err, "job \"%s\" was not stopped: give its whole ID, or -yes", id);

    AUTO(value_clear) struct value answer = {0};
    if (client_delete(client, &answer, "/v1/job/%s?purge=%s&no_shutdown_delay=%s&eval_priority=%s", id,
                      bool_text(flag_is_on(invocation, "purge")),
                      bool_text(flag_is_on(invocation, "no-shutdown-delay")),
                      text_or(flag_text(invocation, "eval-priority"), "0")) < 0)
        return -1;
    if (!flag_is_on(invocation, "detach"))
        return follow_outcome(client, &answer);
    if (*text_at(&answer, "EvalID"))
        say("%s\n", text_at(&answer, "EvalID"));
    return 0;
}

/* One failure does not spare the other jobs. */
static int stop(struct client *client)
{
    AUTO(free_text) char *namespace = text_dup(client->namespace);
    int worst = 0;
    vec_each (prefix, &client->invocation->operands) {
        text_set(&client->namespace, namespace);
        int status = stop_one(client, *prefix);
        if (status < 0)
            status = fail_with(&client->err);
        worst = MAX(worst, status);
    }
    return worst;
}

static int change_and_follow(struct client *client, const struct value *job, const char *change,
                             const struct type *type, const void *request)
{
    AUTO(value_clear) struct value answer = {0};
    if (client_put(client, type, request, &answer, "/v1/job/%s/%s", text_at(job, "ID"), change) < 0)
        return -1;
    return follow_outcome(client, &answer);
}

static int revert(struct client *client)
{
    struct version_request request = {0};
    if (!text_to_uint(operand(client->invocation, 1), &request.job_version))
        return error_set(&client->err, "the version must be a number, not \"%s\"",
                         operand(client->invocation, 1));
    AUTO(value_clear) struct value job = {0};
    if (find_one(client, &any_job, operand(client->invocation, 0), &job) < 0)
        return -1;
    request.job_id = (char *)text_at(&job, "ID");
    request.vault_token =
        (char *)text_or(flag_text(client->invocation, "vault-token"), getenv("VAULT_TOKEN"));
    return change_and_follow(client, &job, "revert", &type_version_request, &request);
}

static int evaluate(struct client *client)
{
    AUTO(value_clear) struct value job = {0};
    if (find_one(client, &any_job, operand(client->invocation, 0), &job) < 0)
        return -1;
    struct version_request request = {
        .job_id = (char *)text_at(&job, "ID"),
        .options.force_reschedule = flag_is_on(client->invocation, "force-reschedule"),
    };
    if (!flag_is_on(client->invocation, "detach"))
        return change_and_follow(client, &job, "evaluate", &type_version_request, &request);
    AUTO(value_clear) struct value answer = {0};
    if (client_put(client, &type_version_request, &request, &answer, "/v1/job/%s/evaluate", request.job_id) <
        0)
        return -1;
    say("Created eval ID: \"%s\"\n", id_cell(&answer, "EvalID"));
    return 0;
}

static int scale(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    const char *wanted = operand(invocation, invocation->operands.len - 1);
    int64_t count;
    if (!text_to_int(wanted, &count))
        return error_set(&client->err, "the count must be a number, not \"%s\"", wanted);
    AUTO(value_clear) struct value job = {0};
    if (find_one(client, &any_job, operand(invocation, 0), &job) < 0)
        return -1;
    const struct value_items *groups = items_at(&job, "TaskGroups");
    if (invocation->operands.len == 2 && groups->len != 1)
        return error_set(&client->err, "the job has %zu groups: name one before the count", groups->len);

    AUTO(strmap_clear) struct strmap target = {0};
    strmap_set(&target, "Job", text_at(&job, "ID"));
    strmap_set(&target, "Group",
               invocation->operands.len == 3 ? operand(invocation, 1) : text_at(groups->items, "Name"));
    struct scale_request request = {target,
                                    {.count = &count, .message = (char *)"submitted using the command line"}};
    return change_and_follow(client, &job, "scale", &type_scale_request, &request);
}

static const struct flag stop_flags[] = {
    {"purge", NULL, "Also remove the job and its versions."},
    {"no-shutdown-delay", NULL, "Do not wait between withdrawing services and signalling tasks."},
    {"yes", NULL, "Do not ask when JOB is only a prefix."},
    {"eval-priority", "NUMBER", "The evaluation's priority, if not the job's.", &type_int},
    {"global", NULL, "Accepted for Nomad's scripts. A muster job is in one region."},
    {0},
};

static const struct flag evaluate_flags[] = {
    {"force-reschedule", NULL, "Replace failed allocations now, whatever their policy says."},
    {0},
};

static const struct flag revert_flags[] = {
    {"consul-token", "TOKEN",
     "Accepted for Nomad's scripts. muster registers services with the agent's token."},
    {"vault-token", "TOKEN",
     "Shows that you hold that version's Vault policies. The default is VAULT_TOKEN."},
    {0},
};

const struct command job_change_commands[] = {
    {
        .name = "job stop",
        .alias = "stop",
        .operands = "JOB...",
        .least = 1,
        .most = ANY_NUMBER,
        .summary = "Stop a job",
        .details =
            "Its services are withdrawn first. Then come shutdown_delay, the signal, and kill_timeout.",
        .example = "muster job stop -purge web",
        .flags = {stop_flags, monitor_flags, client_flags},
        .ask = stop,
    },
    {
        .name = "job revert",
        .operands = "JOB VERSION",
        .least = 2,
        .most = 2,
        .summary = "Run an earlier version of a job again",
        .example = "muster job revert web 3",
        .flags = {revert_flags, monitor_flags, client_flags},
        .ask = revert,
    },
    {
        .name = "job scale",
        .operands = "JOB [GROUP] COUNT",
        .least = 2,
        .most = 3,
        .summary = "Change the count of a group",
        .example = "muster job scale web frontend 5",
        .flags = {monitor_flags, client_flags},
        .ask = scale,
    },
    {
        .name = "job eval",
        ONE_OPERAND("JOB"),
        .summary = "Have the scheduler look at a job again",
        .example = "muster job eval -force-reschedule web",
        .flags = {evaluate_flags, monitor_flags, client_flags},
        .ask = evaluate,
    },
    {0},
};
