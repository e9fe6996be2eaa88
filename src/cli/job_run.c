/* The commands that send a job file: `job run` and `job plan`. */
#include "api/nomad/requests.h"
#include "base/shell_word.h"
#include "cli/job_file.h"
#include "cli/monitor.h"
#include "cli/views.h"

#include <string.h>

enum {
    EXIT_PLAN_HAS_CHANGES = 1,
    EXIT_PLAN_FAILED = 255
};

/* What the file says outranks the flags and the environment, as in Nomad. */
static void follow_job(struct client *client, const struct job *job)
{
    if (!text_is_empty(job->namespace))
        text_set(&client->namespace, job->namespace);
    if (!text_is_empty(job->region))
        text_set(&client->region, job->region);
}

static int submit(struct client *client, const struct job_file *file, struct value *answer)
{
    const struct invocation *invocation = client->invocation;
    struct job_submission submission = {
        .source = file->source.data,
        .format = (char *)file->format,
        .variables = file->variable_files.data,
        .variable_flags = file->variables,
    };
    struct job_request request = {
        .job = file->job,
        .submission = &submission,
        .preserve_counts = flag_is_on(invocation, "preserve-counts"),
    };
    request.enforce_index = flag_value(invocation, "check-index", &request.job_modify_index);
    flag_value(invocation, "eval-priority", &request.eval_priority);
    follow_job(client, file->job);
    return client_put(client, &type_job_request, &request, answer, "/v1/jobs");
}

static int run_job(struct client *client)
{
    AUTO(job_file_clear) struct job_file file = {0};
    if (job_file_read(client->invocation, &file) < 0)
        return 1;
    if (flag_is_on(client->invocation, "output")) {
        job_file_print(&file);
        return 0;
    }
    AUTO(value_clear) struct value answer = {0};
    /* The server's warnings are these same ones, without their places in the file. */
    if (job_file_validate(&file) < 0)
        return 1;
    job_offer_vault_token(file.job, flag_text(client->invocation, "vault-token"));
    if (submit(client, &file, &answer) < 0)
        return -1;
    if (flag_is_on(client->invocation, "detach") || !*text_at(&answer, "EvalID"))
        say("Job registration successful\n");
    if (*text_at(&answer, "NextPeriodicLaunch"))
        say("Approximate next launch time: %s (%s)\n", when_cell(&answer, "NextPeriodicLaunch"),
            age_cell(&answer, "NextPeriodicLaunch"));
    return follow_outcome(client, &answer);
}

static bool plan_changes_allocations(const struct value *plan)
{
    static const char *const kinds[] = {"Place", "Stop", "Migrate", "DestructiveUpdate", "Canary"};
    vec_each (group, members_at(plan, "Annotations.DesiredTGUpdates"))
        for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
            if (int_at(&group->value, kinds[i]) > 0)
                return true;
    return false;
}

static void print_dry_run(const struct value *plan)
{
    say_in(BOLD, "Scheduler dry-run:\n");
    if (members_at(plan, "FailedTGAllocs")->len == 0)
        say_in(GREEN, "- All tasks successfully allocated.\n");
    else
        say_in(YELLOW, "- WARNING: Failed to place all allocations.\n");
    print_placement_failures(value_at(plan, "FailedTGAllocs"), "  ");
    if (time_at(plan, "NextPeriodicLaunch"))
        say("- If submitted now, next periodic launch would be at %s (%s).\n",
            when_cell(plan, "NextPeriodicLaunch"), age_cell(plan, "NextPeriodicLaunch"));
}

static void print_catalog_effect(const struct value *plan)
{
    if (members_at(plan, "Catalog")->len + items_at(plan, "CatalogWarnings")->len == 0)
        return;
    say_heading("Effect on services:");
    vec_each (group, members_at(plan, "Catalog"))
        say("- Group \"%s\": %s\n", group->key, text_at(&group->value, "Summary"));
    vec_each (warning, items_at(plan, "CatalogWarnings"))
        say_in(YELLOW, "- WARNING: %s\n", text_at(warning, ""));
}

static void add_shell_word(struct buf *line, const char *word)
{
    AUTO(free_text) char *quoted = shell_word(word);
    buf_printf(line, " %s", quoted);
}

static void print_next_step(const struct invocation *invocation, const struct value *plan)
{
    static const char *const carried[] = {"var", "var-file", "hcl1", "json", "namespace"};
    AUTO(buf_clear) struct buf line = {0};
    buf_printf(&line, "muster job run -check-index %s", int_cell(plan, "JobModifyIndex"));
    vec_each (given, &invocation->flags) {
        for (size_t i = 0; i < ARRAY_LEN(carried); i++) {
            AUTO(free_text) char *word = text_format("-%s=%s", given->flag->name, given->value);
            if (text_equal(given->flag->name, carried[i]))
                add_shell_word(&line, word);
        }
    }
    add_shell_word(&line, operand(invocation, 0));
    say_in(BOLD, "\nJob Modify Index: %s\n", int_cell(plan, "JobModifyIndex"));
    say("To submit the job, unless somebody has changed it since this plan, run:\n\n%s\n", line.data);
}

static int plan_job(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(job_file_clear) struct job_file file = {0};
    if (job_file_read(invocation, &file) < 0 || job_file_validate(&file) < 0)
        return EXIT_PLAN_FAILED;
    job_offer_vault_token(file.job, flag_text(invocation, "vault-token"));
    struct job_request request = {.job = file.job, .diff = true};
    flag_value(invocation, "diff", &request.diff);
    follow_job(client, file.job);
    AUTO(value_clear) struct value plan = {0};
    if (client_put(client, &type_job_request, &request, &plan, "/v1/job/%s/plan", file.job->id) < 0)
        return -1;
    if (request.diff)
        print_job_diff(value_at(&plan, "Diff"), output_is_verbose());
    print_dry_run(&plan);
    print_catalog_effect(&plan);
    print_next_step(invocation, &plan);
    return plan_changes_allocations(&plan) ? EXIT_PLAN_HAS_CHANGES : 0;
}

static const struct flag run_flags[] = {
    {"check-index", "INDEX", "Submit only if the job's modify index is still this; 0 for a new job.",
     &type_uint},
    {"eval-priority", "NUMBER", "The evaluation's priority, if not the job's.", &type_int},
    {"output", NULL, "Print the job as the API's JSON instead of submitting it. Needs no agent."},
    {"policy-override", NULL, "Accepted for Nomad's scripts. muster has no such policies."},
    {"preserve-counts", NULL, "Keep the counts that the groups have now."},
    {0},
};

static const struct flag plan_flags[] = {
    {"diff", NULL, "Show the diff. On by default."},
    {"policy-override", NULL, "Accepted for Nomad's scripts. muster has no such policies."},
    {0},
};

const struct command job_run_commands[] = {
    {
        .name = "job run",
        .alias = "run",
        .operands = "FILE",
        .least = 1,
        .most = 1,
        .summary = "Run a job, or update it",
        .details =
            "Shows progress until the job is healthy. FILE may be \"-\" for standard input. Exits with 0 "
            "when "
            "the job is placed and healthy, 2 when some of it did not fit, and 1 for any other failure.",
        .example = "muster job run web.nomad.hcl",
        .flags = {run_flags, monitor_flags, job_file_flags, client_flags},
        .ask = run_job,
    },
    {
        .name = "job plan",
        .alias = "plan",
        .operands = "FILE",
        .least = 1,
        .most = 1,
        .summary = "Show what running a job would change, and what it would do to traffic",
        .details = "Changes nothing. Exits with 0 when no allocation would be made or stopped, 1 when some "
                   "would, and "
                   "255 on an error.",
        .example = "muster job plan web.nomad.hcl",
        .flags = {plan_flags, verbose_flags, job_file_flags, client_flags},
        .usage_status = EXIT_PLAN_FAILED,
        .ask = plan_job,
    },
    {0},
};
