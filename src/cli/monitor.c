#include "cli/monitor.h"

#include "base/clock.h"
#include "cli/views.h"
#include "cli/why.h"

const struct flag monitor_flags[] = {
    {"detach", NULL, "Print the evaluation's ID and return, without following it."},
    {"verbose", NULL, "Show whole IDs."},
    {0},
};

void say_progress(bool is_step, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);
    say_in(is_step ? BOLD : PLAIN, "%s %s: %s\n", is_step ? "==>" : "   ", when_text(clock_wall()).text,
           message);
}

static int report_allocations(struct client *client, const struct value *evaluation)
{
    AUTO(value_clear) struct value allocations = {0};
    if (client_get(client, &allocations, "/v1/evaluation/%s/allocations", text_at(evaluation, "ID")) < 0)
        return -1;
    vec_each (item, items_at(&allocations, ""))
        say_progress(false, "Allocation \"%s\" %s: node \"%s\", group \"%s\"", id_cell(item, "ID"),
                     int_at(item, "CreateIndex") < int_at(evaluation, "CreateIndex") ? "modified" : "created",
                     id_cell(item, "NodeID"), text_at(item, "TaskGroup"));
    return 0;
}

int monitor_evaluation(struct client *client, const char *id)
{
    say_progress(true, "Monitoring evaluation \"%s\"", id_text(id).text);
    AUTO(value_clear) struct value evaluation = {0};
    uint64_t index = 0;
    const char *status;
    do {
        if (client_watch(client, &index, &evaluation, "/v1/evaluation/%s", id) < 0)
            return -1;
        status = text_at(&evaluation, "Status");
    } while (text_equal(status, "pending") || text_equal(status, "blocked"));

    say_progress(false, "Evaluation triggered by job \"%s\"", text_at(&evaluation, "JobID"));
    if (text_equal(text_at(&evaluation, "TriggeredBy"), "job-register") &&
        int_at(&evaluation, "JobModifyIndex") < int_at(&evaluation, "CreateIndex"))
        say_progress(false, "The job is unchanged, so there is no new version");
    if (report_allocations(client, &evaluation) < 0)
        return -1;
    bool placed = members_at(&evaluation, "FailedTGAllocs")->len == 0;
    say_progress(true, "Evaluation \"%s\" finished with status \"%s\"%s", id_text(id).text, status,
                 placed ? "" : " but failed to place all allocations:");
    print_placement_failures(value_at(&evaluation, "FailedTGAllocs"), "    ");
    if (!placed && *text_at(&evaluation, "BlockedEval"))
        say_progress(false, "Evaluation \"%s\" waiting for additional capacity to place remainder",
                     id_cell(&evaluation, "BlockedEval"));
    if (!placed)
        mention_why(text_at(&evaluation, "Namespace"), text_at(&evaluation, "JobID"));
    if (text_equal(status, "failed"))
        return error_set(&client->err, "%s", text_at(&evaluation, "StatusDescription"));

    const char *deployment = text_at(&evaluation, "DeploymentID");
    int result = *deployment ? monitor_deployment(client, deployment) : 0;
    return result == 0 && !placed ? EXIT_NOT_PLACED : result;
}

int follow_outcome(struct client *client, const struct value *answer)
{
    const char *id = text_at(answer, "EvalID");
    if (*id && !flag_is_on(client->invocation, "detach"))
        return monitor_evaluation(client, id);
    if (*id)
        say("Evaluation ID: %s\n", id);
    return 0;
}
