/* The commands that show one side of a job. */
#include "cli/lookup.h"
#include "cli/views.h"

static int find_job_and(struct client *client, const char *part, const char *option, struct value *answer)
{
    AUTO(value_clear) struct value job = {0};
    if (find_one(client, &any_job, operand(client->invocation, 0), &job) < 0)
        return -1;
    bool on = flag_is_on(client->invocation, text_equal(option, "diffs") ? "p" : option);
    return client_get(client, answer, "/v1/job/%s/%s?%s=%s", text_at(&job, "ID"), part, option,
                      bool_text(on));
}

/* The position of -version among the versions; 0 without that flag. */
static int choose_version(struct client *client, const struct value *history, size_t *at)
{
    int64_t wanted;
    const struct value_items *versions = items_at(history, "Versions");
    bool given = flag_value(client->invocation, "version", &wanted);
    for (*at = 0; *at < versions->len; ++*at)
        if (!given || int_at(&versions->items[*at], "Version") == wanted)
            return 0;
    return error_set(&client->err, "the job has no version %s",
                     text_or_empty(flag_text(client->invocation, "version")));
}

static void print_wrapped_job(const struct value *job)
{
    AUTO(value_clear) struct value wrapped = {0};
    value_set(&wrapped, "Job", value_copy(job));
    print_json(&wrapped);
}

static int inspect(struct client *client)
{
    AUTO(value_clear) struct value history = {0};
    if (!operand(client->invocation, 0)) {
        if (!wants_format(client->invocation))
            return error_set(&client->err, "\"job inspect\" needs JOB, or -json for all of them");
        return client_get(client, &history, "/v1/jobs") < 0
                   ? -1
                   : print_formatted(client->invocation, &history, &client->err);
    }
    size_t at;
    if (find_job_and(client, "versions", "diffs", &history) < 0 || choose_version(client, &history, &at) < 0)
        return -1;
    const struct value *job = &items_at(&history, "Versions")->items[at];
    return show_answer(client, job, print_wrapped_job);
}

static void print_version(const struct value *history, size_t at, bool full)
{
    const struct value *job = &items_at(history, "Versions")->items[at];
    const struct value_items *diffs = items_at(history, "Diffs");
    struct grid grid = {0};
    grid_row(&grid, "Version", int_cell(job, "Version"));
    grid_row(&grid, "Stable", bool_cell(job, "Stable"));
    grid_row(&grid, "Submit Date", when_cell(job, "SubmitTime"));
    if (full || at < diffs->len)
        grid_row(&grid, full ? "Full" : "Diff", full ? "JSON Job:" : BLANK);
    grid_print_pairs(&grid);
    if (full)
        print_json(job);
    else if (at < diffs->len)
        print_job_diff(&diffs->items[at], false);
}

static int show_history(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(value_clear) struct value history = {0};
    size_t first;
    if (find_job_and(client, "versions", "diffs", &history) < 0 ||
        choose_version(client, &history, &first) < 0)
        return -1;
    const struct value_items *versions = items_at(&history, "Versions");
    bool only_one = flag_text(invocation, "version") != NULL;
    if (wants_format(invocation))
        return print_formatted(
            invocation, only_one ? &versions->items[first] : value_at(&history, "Versions"), &client->err);
    for (size_t at = first; at < (only_one ? first + 1 : versions->len); at++) {
        if (at > first && at > items_at(&history, "Diffs")->len)
            say("\n");
        print_version(&history, at, flag_is_on(invocation, "full"));
    }
    return 0;
}

static int print_list(struct client *client, struct value *list, void (*print)(const struct value *list))
{
    sort_newest_first(list);
    return show_answer(client, list, print);
}

static int list_allocations(struct client *client)
{
    AUTO(value_clear) struct value list = {0};
    return find_job_and(client, "allocations", "all", &list) < 0
               ? -1
               : print_list(client, &list, print_allocations);
}

static int list_deployments(struct client *client)
{
    bool latest = flag_is_on(client->invocation, "latest");
    AUTO(value_clear) struct value answer = {0};
    if (find_job_and(client, latest ? "deployment" : "deployments", "all", &answer) < 0)
        return -1;
    return print_list(client, &answer, latest ? print_deployment : print_deployments);
}

#define VERSION_FLAG                                         \
    {                                                        \
        "version", "NUMBER", "Only this version.", &type_int \
    }
#define ALL_FLAG                                                       \
    {                                                                  \
        "all", NULL, "Include those of a purged job of the same name." \
    }

static const struct flag inspect_flags[] = {VERSION_FLAG, {0}};
static const struct flag history_flags[] = {
    {"p", NULL, "Show what each version changed."},
    {"full", NULL, "Show each version whole."},
    VERSION_FLAG,
    {0},
};
static const struct flag allocation_flags[] = {ALL_FLAG, {0}};
static const struct flag deployment_flags[] = {
    {"latest", NULL, "Show the latest one in full."}, ALL_FLAG, {0}};

const struct command job_read_commands[] = {
    {
        .name = "job inspect",
        .alias = "inspect",
        .operands = "JOB",
        .most = 1,
        .summary = "Print a job as the API's JSON",
        .example = "muster job inspect web",
        .flags = {inspect_flags, format_flags, client_flags},
        .ask = inspect,
    },
    {
        .name = "job history",
        ONE_OPERAND("JOB"),
        .summary = "List a job's versions",
        .example = "muster job history -p web",
        .flags = {history_flags, format_flags, client_flags},
        .ask = show_history,
    },
    {
        .name = "job allocs",
        ONE_OPERAND("JOB"),
        .summary = "List a job's allocations",
        .example = "muster job allocs web",
        .flags = {allocation_flags, verbose_flags, format_flags, client_flags},
        .ask = list_allocations,
    },
    {
        .name = "job deployments",
        ONE_OPERAND("JOB"),
        .summary = "List a job's deployments",
        .example = "muster job deployments -latest web",
        .flags = {deployment_flags, verbose_flags, format_flags, client_flags},
        .ask = list_deployments,
    },
    {0},
};
