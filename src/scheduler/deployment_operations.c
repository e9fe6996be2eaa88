#include "scheduler/deployment_operations.h"

#include "scheduler/job_operations.h"

#include <inttypes.h>

#define FAILED_BY_UNHEALTHY "Failed due to unhealthy allocations"

static const struct deployment *find_active(const struct transaction *tx, const char *id, const char *verb,
                                            struct error *err)
{
    const struct deployment *deployment = transaction_deployment(tx, id);
    if (!deployment)
        error_of_kind(err, ERROR_NOT_FOUND, "deployment not found");
    else if (!deployment_is_active(deployment))
        error_of_kind(err, ERROR_INVALID, "can't %s terminal deployment", verb);
    else
        return deployment;
    return NULL;
}

static void set_status(struct transaction *tx, const struct deployment *deployment,
                       enum deployment_status status, const char *description)
{
    struct deployment *edited = transaction_edit_deployment(tx, deployment);
    edited->status = status;
    text_set(&edited->status_description, description);
    deployment_add_turn(edited, description, tx->now);
}

static void add_evaluation(struct transaction *tx, const struct deployment *deployment,
                           struct outcome *outcome)
{
    const struct listing *listing = transaction_listing(tx, deployment->namespace, deployment->job_id);
    if (!listing)
        return;
    struct evaluation *evaluation = transaction_add_evaluation(tx, listing->job, TRIGGER_DEPLOYMENT_WATCHER);
    evaluation->priority = deployment->eval_priority;
    evaluation->deployment_id = text_dup(deployment->id);
    outcome_set_evaluation(outcome, evaluation);
}

void deployment_describe(struct deployment *deployment)
{
    bool waits = false, waits_for_operator = false;
    vec_each (group, &deployment->groups) {
        if (deployment_group_awaits_promotion(&group->value)) {
            waits = true;
            waits_for_operator |= !group->value.auto_promote;
        }
    }
    text_set(&deployment->status_description, waits_for_operator
                                                  ? "Deployment is running but requires manual promotion"
                                              : waits ? "Deployment is running pending automatic promotion"
                                                      : "Deployment is running");
}

void deployment_cancel(struct transaction *tx, const struct listing *listing, const char *description)
{
    const struct deployment *latest = state_latest_deployment(tx->state, listing);
    if (latest && deployment_is_active(transaction_deployment(tx, latest->id)))
        set_status(tx, latest, DEPLOYMENT_CANCELLED, description);
}

void deployment_notice(struct transaction *tx, const struct allocation *allocation)
{
    const struct listing *listing = transaction_listing(tx, allocation->namespace, allocation->job_id);
    const struct deployment *latest = listing ? state_latest_deployment(tx->state, listing) : NULL;
    const struct deployment_group *group = deployment_group(latest, allocation->task_group);
    if (group && group->has_deferred_work && latest->status == DEPLOYMENT_RUNNING)
        transaction_wake_job(tx, listing->namespace, listing->id, TRIGGER_DEPLOYMENT_WATCHER);
}

static int check_promotion(const struct deployment *deployment, const struct strlist *groups,
                           struct error *err)
{
    for (size_t i = 0; groups && i < groups->len; i++)
        if (!deployment_group(deployment, groups->items[i]))
            return error_of_kind(err, ERROR_INVALID, "the deployment has no task group \"%s\"",
                                 groups->items[i]);
    bool has_canaries = false;
    vec_each (entry, &deployment->groups) {
        const struct deployment_group *group = &entry->value;
        if (!deployment_group_awaits_promotion(group) || (groups && !strlist_has(groups, entry->key)))
            continue;
        has_canaries = true;
        if (!deployment_group_is_ready(group))
            return error_of_kind(err, ERROR_CONFLICT,
                                 "Task group \"%s\" has %" PRId64 "/%" PRId64 " healthy allocations",
                                 entry->key, group->healthy, group->desired_canaries);
    }
    return has_canaries ? 0 : error_of_kind(err, ERROR_INVALID, "no canaries to promote");
}

int deployment_promote(struct transaction *tx, const char *id, const struct strlist *groups,
                       struct outcome *outcome, struct error *err)
{
    const struct deployment *deployment = find_active(tx, id, "promote", err);
    if (!deployment || check_promotion(deployment, groups, err) < 0)
        return -1;
    struct deployment *edited = transaction_edit_deployment(tx, deployment);
    vec_each (group, &edited->groups) {
        if (deployment_group_awaits_promotion(&group->value) &&
            (!groups || strlist_has(groups, group->key))) {
            AUTO(free_text) char *turn = text_format("Canaries of group \"%s\" promoted", group->key);
            deployment_add_turn(edited, turn, tx->now);
            group->value.promoted = true;
            deployment_group_extend(&group->value, tx->now);
        }
    }
    if (edited->status == DEPLOYMENT_RUNNING)
        deployment_describe(edited);
    add_evaluation(tx, edited, outcome);
    return 0;
}

int deployment_pause(struct transaction *tx, const char *id, bool pause, struct outcome *outcome,
                     struct error *err)
{
    const struct deployment *deployment = find_active(tx, id, pause ? "pause" : "resume", err);
    if (!deployment)
        return -1;
    if (pause) {
        set_status(tx, deployment, DEPLOYMENT_PAUSED, "Deployment is paused");
        return 0;
    }
    struct deployment *edited = transaction_edit_deployment(tx, deployment);
    if (edited->status == DEPLOYMENT_PAUSED)
        vec_each (group, &edited->groups)
            if (group->value.require_progress_by)
                deployment_group_extend(&group->value, tx->now);
    edited->status = DEPLOYMENT_RUNNING;
    deployment_add_turn(edited, "Deployment is resumed", tx->now);
    deployment_describe(edited);
    add_evaluation(tx, edited, outcome);
    return 0;
}

/* When a group is to blame, only its own setting counts. */
static bool wants_revert(const struct deployment *deployment, bool by_operator)
{
    vec_each (entry, &deployment->groups) {
        const struct deployment_group *group = &entry->value;
        if (group->auto_revert && (by_operator || group->unhealthy > 0 || !deployment_group_is_ready(group)))
            return true;
    }
    return false;
}

static const struct job *latest_stable(const struct state *state, const struct listing *listing)
{
    struct job_history history = state_job_history(state, listing);
    for (size_t at = 0; at < history.len; at++)
        if (history.items[at]->stable)
            return history.items[at];
    return NULL;
}

static void fail(struct transaction *tx, const struct deployment *deployment, const char *cause, bool revert,
                 struct outcome *outcome)
{
    const struct listing *listing = transaction_listing(tx, deployment->namespace, deployment->job_id);
    const struct job *stable = revert && listing ? latest_stable(tx->state, listing) : NULL;
    AUTO(buf_clear) struct buf description = {0};
    buf_add_text(&description, cause);
    if (revert && !stable) {
        buf_add_text(&description, " - no stable job version to auto revert to");
    } else if (stable && job_equal(stable, listing->job)) {
        buf_printf(&description,
                   " - not rolling back to stable job version %" PRIu64
                   " as current job has same specification",
                   stable->version);
        stable = NULL;
    } else if (stable) {
        buf_printf(&description, " - rolling back to job version %" PRIu64, stable->version);
    }
    set_status(tx, deployment, DEPLOYMENT_FAILED, buf_text(&description));

    if (stable && job_revert(tx, stable->namespace, stable->id, stable->version, NULL, outcome, NULL) == 0) {
        outcome->reverted = true;
        outcome->reverted_version = stable->version;
    } else {
        add_evaluation(tx, deployment, outcome); /* It stops the canaries. */
    }
}

int deployment_fail(struct transaction *tx, const char *id, struct outcome *outcome, struct error *err)
{
    const struct deployment *deployment = find_active(tx, id, "fail", err);
    if (!deployment)
        return -1;
    fail(tx, deployment, "Deployment marked as failed", wants_revert(deployment, true), outcome);
    return 0;
}

static int set_verdicts(struct transaction *tx, const char *deployment_id, const struct strlist *ids,
                        enum health_verdict verdict, struct error *err)
{
    vec_each (id, ids) {
        const struct allocation *allocation = transaction_allocation(tx, *id);
        if (!allocation)
            return error_of_kind(err, ERROR_NOT_FOUND, "unknown alloc \"%s\"", text_or_empty(*id));
        if (!text_equal(allocation->deployment_id, deployment_id))
            return error_of_kind(err, ERROR_INVALID, "alloc \"%s\" is not part of deployment \"%s\"", *id,
                                 deployment_id);
        struct allocation *edited = record_edit(allocation);
        allocation_set_verdict(edited, verdict,
                               verdict == VERDICT_UNHEALTHY ? "An operator marked it unhealthy" : NULL,
                               tx->now);
        edited->deployment_status->modify_index = tx->batch.index;
        transaction_send_allocation(tx, edited);
    }
    return 0;
}

int deployment_set_health(struct transaction *tx, const char *id, const struct strlist *healthy,
                          const struct strlist *unhealthy, struct outcome *outcome, struct error *err)
{
    if (!find_active(tx, id, "set health of allocations for a", err))
        return -1;
    if (healthy->len + unhealthy->len == 0)
        return error_of_kind(err, ERROR_INVALID, "must specify at least one healthy/unhealthy allocation ID");
    if (set_verdicts(tx, id, healthy, VERDICT_HEALTHY, err) < 0 ||
        set_verdicts(tx, id, unhealthy, VERDICT_UNHEALTHY, err) < 0)
        return -1;
    const struct deployment *deployment = transaction_deployment(tx, id);
    if (unhealthy->len > 0)
        fail(tx, deployment, FAILED_BY_UNHEALTHY, wants_revert(deployment, false), outcome);
    else
        add_evaluation(tx, deployment, outcome);
    return 0;
}

void deployment_advance(struct transaction *tx, const struct deployment *deployment)
{
    struct outcome outcome = {0};
    nanos due;
    switch (deployment_next_move(deployment, &due)) {
    case DEPLOYMENT_DO_NOTHING:
        return;
    case DEPLOYMENT_DO_SUCCEED:
        set_status(tx, deployment, DEPLOYMENT_SUCCESSFUL, "Deployment completed successfully");
        job_set_stable(tx, deployment->namespace, deployment->job_id, deployment->job_version, true, NULL);
        return;
    case DEPLOYMENT_DO_PROMOTE:
        deployment_promote(tx, deployment->id, NULL, &outcome, NULL);
        return;
    case DEPLOYMENT_DO_FAIL_UNHEALTHY:
        fail(tx, deployment, FAILED_BY_UNHEALTHY, wants_revert(deployment, false), &outcome);
        return;
    case DEPLOYMENT_DO_FAIL_LATE:
        fail(tx, deployment, "Failed due to progress deadline", wants_revert(deployment, false), &outcome);
        return;
    }
}
