#include "explain/teller.h"

#include "scheduler/reschedule.h"
#include "scheduler/run.h"

#include <string.h>

/* ---- What became of it ---- */

static bool was_drained(const struct state *state, const struct allocation *allocation)
{
    const struct node *node = state_node(state, allocation->node_id);
    const struct drain_history *drain = node ? node->last_drain : NULL;
    return drain && drain->started_at <= allocation->stopped_at &&
           (node->drain || allocation->stopped_at <= drain->updated_at);
}

const char *stop_in_words(const struct teller *teller, const struct allocation *allocation)
{
    const struct listing *listing = state_listing(teller->state, allocation->namespace, allocation->job_id);
    const char *description = allocation->desired_description;
    if (text_equal(description, STOP_UPDATED))
        return "a new version of the job needed new processes";
    if (text_equal(description, STOP_RESCHEDULED))
        return "it had failed, and was being replaced";
    if (allocation->client_status == CLIENT_LOST)
        return "its node was down";
    if (text_equal(description, STOP_MIGRATED))
        return was_drained(teller->state, allocation) ? "its node was being drained"
                                                      : "it was being moved, by a drain or on request";
    if (text_equal(description, STOP_NOT_NEEDED))
        return !listing || (listing->job->stop && listing->status_time <= allocation->stopped_at)
                   ? "the job was stopped"
                   : "the job no longer needed it";
    return text_equal(description, STOP_RECONNECTED) ? "it had a double after its node came back"
                                                     : text_or(description, "no reason was given");
}

static void tell_sequel(struct teller *teller, const struct allocation *allocation)
{
    const struct evaluation *followup =
        state_evaluation(teller->state, text_or_empty(allocation->followup_eval_id));
    const struct listing *listing = state_listing(teller->state, allocation->namespace, allocation->job_id);
    const struct task_group *group = allocation_group(allocation);
    const struct reschedule_policy *policy = group ? group->reschedule : NULL;
    struct about about = {allocation, allocation->task_group};
    if (!text_is_empty(allocation->next_allocation)) {
        add_finding(teller, about, CONCERN_NOTE, "replaced", "Allocation %.8s was replaced by %.8s.",
                    allocation->id, allocation->next_allocation);
    } else if (followup && !evaluation_has_ended(followup) && followup->wait_until) {
        add_finding(teller, about, CONCERN_PROBLEM, "rescheduling",
                    "Allocation %.8s is due to be replaced at %s.", allocation->id,
                    clock_of(teller, followup->wait_until).text);
    } else if (policy && listing && !listing->job->stop && allocation->desired_status == DESIRED_RUN &&
               allocation->client_status == CLIENT_FAILED &&
               reschedule_delay(policy, allocation->reschedule_tracker, end_of(allocation)) == NANOS_NEVER) {
        add_finding(teller, about, CONCERN_PROBLEM, "not-replaced",
                    "Allocation %.8s is not replaced, since its reschedule block allows %s.", allocation->id,
                    policy->attempts ? phrase_of("only %s in %s", count_of(policy->attempts, "attempt").text,
                                                 duration_text(policy->interval).text)
                                           .text
                                     : "no attempts");
    }
}

static void tell_unhealthy(struct teller *teller, const struct allocation *allocation)
{
    const struct allocation_deployment *status = allocation->deployment_status;
    bool is_late = strstr(text_or_empty(status->reason), "healthy_deadline") != NULL;
    if (!is_late && allocation->client_status == CLIENT_FAILED)
        return; /* Its task's failure says more. */
    add_finding(teller, (struct about){allocation, allocation->task_group}, CONCERN_PROBLEM, "unhealthy",
                "Allocation %.8s was counted as unhealthy at %s: %s.", allocation->id,
                clock_of(teller, status->timestamp).text, clause_of(status->reason).text);
    const struct task_group *group = allocation_group(allocation);
    const struct update_strategy *update = group ? group->update : NULL;
    nanos startup = measured_startup(teller, allocation, NULL);
    if (!update || !is_late)
        return;
    struct time_text current = duration_text(update->healthy_deadline);
    if (!startup)
        advise(teller, "update.healthy_deadline", current.text, NULL,
               "If group \"%s\" only needs more than %s to start and stay up for %s, raise healthy_deadline.",
               allocation->task_group, current.text, duration_text(update->min_healthy_time).text);
    if (!startup || nanos_add(startup, update->min_healthy_time) < update->healthy_deadline)
        return;
    struct time_text suggested = duration_text(with_margin(nanos_add(startup, update->min_healthy_time)));
    advise(teller, "update.healthy_deadline", current.text, suggested.text,
           "Raise healthy_deadline from %s to %s: the task has been measured to take %s to pass its checks, "
           "and must then stay healthy for %s.",
           current.text, suggested.text, length_of(startup).text,
           duration_text(update->min_healthy_time).text);
}

static void tell_unreported(struct teller *teller, const struct allocation *allocation)
{
    struct about about = {allocation, allocation->task_group};
    teller->is_unsettled = true;
    if (allocation_is_held_back(allocation))
        add_finding(
            teller, about, CONCERN_NOTE, "not-started",
            "Allocation %.8s has not started: it waits for allocation %.8s to end, whose place or data it "
            "takes over.",
            allocation->id, allocation->waits_for.items[0]);
    else
        add_finding(
            teller, about, CONCERN_NOTE, "not-started",
            "Allocation %.8s has not started: it was placed on node \"%s\" at %s, which has yet to report "
            "on it.",
            allocation->id, text_or_empty(allocation->node_name),
            clock_of(teller, allocation->create_time).text);
}

/* What has gone wrong with it or holds it up, but for its services. */
static void tell_troubles(struct teller *teller, const struct allocation *allocation)
{
    const char *node = text_or_empty(allocation->node_name);
    struct about about = {allocation, allocation->node_id};
    if (allocation->client_status == CLIENT_LOST)
        add_finding(teller, about, CONCERN_PROBLEM, "lost",
                    "Allocation %.8s was given up as lost at %s, because node \"%s\" had stopped answering.",
                    allocation->id, clock_of(teller, end_of(allocation)).text, node);
    else if (allocation->client_status == CLIENT_UNKNOWN)
        add_finding(teller, about, CONCERN_PROBLEM, "disconnected",
                    "Nothing is heard of allocation %.8s, because node \"%s\" is cut off. It is given up at "
                    "%s unless the node returns.",
                    allocation->id, node, clock_of(teller, allocation->lost_at).text);
    else if (!allocation->task_states.len && !allocation_is_terminal(allocation))
        tell_unreported(teller, allocation);
    tell_tasks(teller, allocation);
    if (allocation_verdict(allocation) == VERDICT_UNHEALTHY)
        tell_unhealthy(teller, allocation);
    if (allocation->client_status == CLIENT_FAILED || allocation->client_status == CLIENT_LOST)
        tell_sequel(teller, allocation);
}

/* ---- Choosing among many ---- */

/* It failed, and another has taken its place. */
static bool is_bygone(const struct allocation *allocation)
{
    return allocation_is_terminal(allocation) &&
           (!text_is_empty(allocation->next_allocation) || allocation->desired_status != DESIRED_RUN);
}

/* Higher is more worth telling. Above 1, something has gone wrong or is awaited. */
static int need_of(const struct allocation *allocation)
{
    bool has_restarted = false, is_waiting = allocation->client_status == CLIENT_PENDING;
    vec_each (task, &allocation->task_states) {
        has_restarted |= task->value.restarts > 0;
        is_waiting |= (task->value.state == TASK_PENDING && task->value.restarts > 0) ||
                      task_is_due(allocation, task->key, &task->value);
    }
    bool has_failed =
        allocation->client_status >= CLIENT_FAILED || allocation_verdict(allocation) == VERDICT_UNHEALTHY;
    if (is_bygone(allocation))
        return has_failed ? 2 : 0;
    if (has_failed || (is_waiting && has_restarted))
        return 5;
    return is_waiting ? 4 : has_restarted ? 3 : !allocation_has_ended(allocation);
}

static int by_need(const void *a, const void *b)
{
    const struct allocation *x = *(const struct allocation *const *)a,
                            *y = *(const struct allocation *const *)b;
    int order = COMPARE(need_of(y), need_of(x));
    order = order ? order : COMPARE(y->create_time, x->create_time);
    return order ? order : text_compare(x->name, y->name);
}

void tell_most_troubled(struct teller *teller, struct roll *allocations)
{
    vec_sort(allocations, by_need);
    size_t troubled = 0;
    vec_each (each, allocations) {
        if (need_of(*each) < 2 || ++troubled > TOLD_IN_FULL_MAX)
            continue;
        teller->ceiling = is_bygone(*each) ? CONCERN_NOTE : CONCERN_PROBLEM;
        tell_troubles(teller, *each);
    }
    teller->ceiling = CONCERN_PROBLEM;
    if (troubled > TOLD_IN_FULL_MAX)
        admit_gap(
            teller,
            "This answer looks at %d of the %zu allocations that have failed, restarted or not started.",
            TOLD_IN_FULL_MAX, troubled);
}

/* Those that the findings name come before others that are merely running. */
void tell_timelines(struct teller *teller, const struct roll *allocations, const char *service)
{
    AUTO(strlist_clear) struct strlist chosen = {0};
    vec_each (finding, &teller->account->findings)
        if (finding->allocation_id && !strlist_has(&chosen, finding->allocation_id) &&
            chosen.len < TOLD_IN_FULL_MAX)
            strlist_add(&chosen, finding->allocation_id);
    vec_each (each, allocations)
        if (chosen.len < TOLD_IN_FULL_MAX && !strlist_has(&chosen, (*each)->id))
            strlist_add(&chosen, (*each)->id);
    vec_each (id, &chosen)
        tell_timeline(teller, state_allocation(teller->state, *id), service);
    if (allocations->len > chosen.len)
        admit_gap(teller, "The timeline shows %zu of %zu allocations. Ask about any other by its ID.",
                  chosen.len, allocations->len);
}

/* ---- Its own account ---- */

static void tell_status(struct teller *teller, const struct allocation *allocation)
{
    struct about about = {allocation};
    const char *node = text_or_empty(allocation->node_name);
    nanos started = 0;
    const struct task_group *group = allocation_group(allocation);
    vec_each (task, &allocation->task_states) {
        const struct task *declared = group ? group_find_task(group, task->key) : NULL;
        if (task->value.state == TASK_RUNNING && (!declared || task_hook(declared) == HOOK_NONE))
            started = MAX(started, task->value.started_at);
    }
    if (allocation->client_status >= CLIENT_FAILED)
        return;
    if (allocation->desired_status != DESIRED_RUN)
        add_finding(
            teller, about, CONCERN_OK, "stopped", "It %s at %s, because %s.%s",
            allocation_has_ended(allocation) ? "was stopped" : "was told to stop",
            clock_of(teller, allocation->stopped_at ? allocation->stopped_at : allocation->modify_time).text,
            stop_in_words(teller, allocation),
            text_is_empty(allocation->next_allocation)
                ? ""
                : phrase_of(" Allocation %.8s took its place.", allocation->next_allocation).text);
    else if (allocation_has_ended(allocation))
        add_finding(teller, about, CONCERN_OK, "complete", "It finished on node \"%s\" at %s.", node,
                    clock_of(teller, end_of(allocation)).text);
    else if (started)
        add_finding(teller, about, CONCERN_OK, "running",
                    "It has been running on node \"%s\" since %s, and is at version %" PRIu64
                    " of job \"%s\".",
                    node, clock_of(teller, started).text, allocation->job->version, allocation->job_id);
}

void explain_allocation(const struct inquiry *inquiry, const struct allocation *allocation,
                        struct account *out)
{
    struct teller teller =
        teller_start(inquiry, out, ABOUT_ALLOCATION, allocation->namespace, allocation->id, allocation->name);
    tell_troubles(&teller, allocation);
    tell_status(&teller, allocation);
    find_instances(teller.state, journals_of(teller.state, allocation), &out->instances);
    tell_services(&teller, &out->instances);
    cursor_each (journal, struct journal, journals_of(teller.state, allocation))
        tell_writes(&teller, journal);
    tell_timeline(&teller, allocation, NULL);
    tell_spans(&teller, allocation);
    teller.is_unsettled |=
        allocation->client_status >= CLIENT_FAILED || allocation->desired_status != DESIRED_RUN;
    if (out->findings.len == 0)
        add_finding(&teller, (struct about){allocation}, teller.is_unsettled ? CONCERN_PROBLEM : CONCERN_OK,
                    "status", "It is %s: %s.", enum_name(&type_client_status, (int)allocation->client_status),
                    clause_of(text_or(allocation->client_description, "its node has said no more")).text);
    teller_finish(&teller);
}

static int by_age(const void *a, const void *b)
{
    return COMPARE((*(const struct allocation *const *)b)->create_time,
                   (*(const struct allocation *const *)a)->create_time);
}

void allocations_add_newest_first(struct roll *list, struct roll *more)
{
    vec_sort(more, by_age);
    vec_each (each, more)
        vec_push(list, *each);
}
