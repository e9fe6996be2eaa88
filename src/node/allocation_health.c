#include "node/allocation_health.h"

#include "model/registration_changes.h"
#include "node/registry/services.h"
#include "node/task_events.h"

/* How long the registry may take to learn its checks' results again after the agent has restarted. */
#define CHECKS_RESTORE_LIMIT (5 * SECOND)

enum {
    OUTPUT_IN_REASON_MAX = 512
};

/* Names the first check that holds the allocation up, and sets whose it is. NULL if there is none. */
static char *blame_check(const struct allocation_runner *runner, const char **task)
{
    AUTO(free_vec) struct check_reports checks = {0};
    services_checks(runner->services, &checks);
    vec_each (check, &checks) {
        if (check->is_acceptable)
            continue;
        *task = check->task;
        AUTO(free_text)
        char *which = check_name_is_default(check->name) ? text_dup("the check")
                                                         : text_format("check \"%s\"", check->name);
        if (!check->is_evidence)
            return text_format("%s of service \"%s\" has given no result", which, check->service);
        AUTO(free_text)
        char *output = health_output_excerpt(check->definition, check->output, OUTPUT_IN_REASON_MAX);
        return text_format("%s of service \"%s\" is not passing: %s", which, check->service,
                           text_or_empty(output));
    }
    return NULL;
}

/* `task` is NULL when it concerns every main task. */
static void explain(struct allocation_runner *runner, const char *name, const char *reason)
{
    vec_each (task, &runner->tasks) {
        const struct task *spec = task_runner_task(task);
        if (name ? text_equal(name, spec->name) : task_hook(spec) == HOOK_NONE)
            task_event_with(task, "Alloc Unhealthy", "message", reason);
    }
    if (name)
        text_replace(&runner->state->report.verdict_reason, text_format("task \"%s\": %s", name, reason));
    else
        text_set(&runner->state->report.verdict_reason, reason);
}

static void explain_failure(struct allocation_runner *runner)
{
    const struct allocation_machine *machine = &runner->state->machine;
    size_t failed = allocation_machine_failed_task(machine);
    if (failed == NO_TASK)
        explain(runner, NULL, "Unhealthy because of dead task");
    else
        explain(runner, machine->tasks.items[failed].name, "Unhealthy because of failed task");
}

static void explain_lateness(struct allocation_runner *runner, const struct readiness_input *input)
{
    struct time_text deadline = duration_text(input->policy.healthy_deadline);
    vec_each (task, &runner->tasks) {
        if (readiness_task_is_well(task_runner_task(task), task_runner_machine(task)))
            continue;
        AUTO(free_text)
        char *reason = text_format("Task not running by healthy_deadline of %s", deadline.text);
        explain(runner, task_runner_machine(task)->name, reason);
        return;
    }

    const char *owner = NULL;
    bool checks_count = input->policy.source == HEALTH_FROM_CHECKS && !input->checks_pass;
    AUTO(free_text) char *check = checks_count ? blame_check(runner, &owner) : NULL;
    AUTO(free_text)
    char *reason = checks_count
                       ? text_format("Not healthy by healthy_deadline of %s: %s", deadline.text,
                                     text_or(check, "its services are not registered"))
                       : text_format("Task not running for min_healthy_time of %s by healthy_deadline of %s",
                                     duration_text(input->policy.min_healthy_time).text, deadline.text);
    explain(runner, owner, reason);
}

static void pronounce(struct allocation_runner *runner, const struct readiness_input *input)
{
    enum readiness_verdict verdict = runner->state->readiness.verdict;
    runner->state->report.verdict = verdict == READINESS_HEALTHY ? VERDICT_HEALTHY : VERDICT_UNHEALTHY;
    if (verdict == READINESS_TASK_FAILED)
        explain_failure(runner);
    else if (verdict == READINESS_TOO_LATE)
        explain_lateness(runner, input);
    session_report(runner->node->session, &runner->report, true);
}

/* It may have ended while the agent was away. */
static bool has_unheard_task(const struct allocation_runner *runner)
{
    vec_each (task, &runner->tasks)
        if (task->is_unheard)
            return true;
    return false;
}

nanos allocation_health_judge(struct allocation_runner *runner)
{
    struct readiness *readiness = &runner->state->readiness;
    if (!runner->services || runner->is_restoring)
        return NANOS_NEVER;
    const struct task_group *group = allocation_runner_group(runner);
    struct readiness_input input = {
        .policy = readiness_policy_of(group, !text_is_empty(runner->state->allocation->deployment_id)),
        .group = group,
        .machine = &runner->state->machine,
        .now = clock_monotonic(),
    };
    bool needs_checks = input.policy.source == HEALTH_FROM_CHECKS && readiness_is_open(readiness, &input);
    services_await_health(runner->services, needs_checks || runner->state->may_hold_slot);
    input.checks_pass = needs_checks && services_healthy(runner->services);
    bool is_in_doubt = (needs_checks && !input.checks_pass) || has_unheard_task(runner);
    if (is_in_doubt && input.now < runner->checks_known_at && input.machine->stage == STAGE_RUNNING)
        return runner->checks_known_at;
    runner->checks_known_at = 0;

    struct readiness before = *readiness;
    readiness_step(readiness, &input);
    if (!type_equal(&type_readiness, &before, readiness))
        allocation_runner_changed(runner);
    if (readiness->verdict != before.verdict) {
        pronounce(runner, &input);
        services_await_health(runner->services, runner->state->may_hold_slot);
    }
    return readiness_deadline(readiness, &input);
}

void allocation_health_update(struct allocation_runner *runner)
{
    struct allocation_record *state = runner->state;
    const char *deployment = state->allocation->deployment_id;
    if (text_is_empty(deployment) || text_equal(deployment, state->report.deployment_id))
        return;
    text_set(&state->report.deployment_id, deployment);
    state->report.verdict = VERDICT_NONE;
    text_set(&state->report.verdict_reason, NULL);
    state->readiness = (struct readiness){0};
}

void allocation_health_restore(struct allocation_runner *runner, bool is_same_boot)
{
    struct readiness *readiness = &runner->state->readiness;
    runner->state->slot_readiness = (struct readiness){0};
    if (is_same_boot)
        runner->checks_known_at = clock_monotonic() + CHECKS_RESTORE_LIMIT;
    else
        *readiness = (struct readiness){.verdict = readiness->verdict};
}
