#include "scheduler/evaluate.h"

#include "model/job_stand_in.h"
#include "scheduler/reconcile.h"

void evaluate_job(struct run *run)
{
    vec_each (group, &run->by_group)
        if (!run->job || !job_find_group(run->job, group->key))
            run_stop_all(run, group->key);
    if (!run->job || run->is_unfinished)
        return;
    reconcile_deployment(run);
    vec_each (group, &run->job->groups) {
        map_put(&run->queued, group->name);
        (job_is_system(run->job) ? reconcile_system_group : reconcile_group)(run, group);
        run_end_group(run);
        if (run->is_unfinished)
            return;
    }
}

static void record_queued(struct run *run)
{
    struct batch *batch = &run->tx->batch;
    const struct job_summary *current =
        batch_get(batch, &summaries_table, KEY(run->evaluation->namespace, run->evaluation->job_id));
    for (size_t at = 0; current && at < current->groups.len; at++) {
        const int64_t *counted = map_find(&run->queued, current->groups.items[at].key);
        int64_t queued = counted ? *counted : 0;
        if (current->groups.items[at].value.queued != queued)
            ((struct job_summary *)batch_edit(batch, &summaries_table, current))
                ->groups.items[at]
                .value.queued = queued;
    }
}

static struct evaluation *edit(struct run *run, const struct evaluation *evaluation)
{
    struct evaluation *edited = batch_edit(&run->tx->batch, &evaluations_table, evaluation);
    edited->modify_time = run->tx->now;
    edited->snapshot_index = state_index(run->tx->state);
    return edited;
}

static void cancel(struct run *run, const struct evaluation *evaluation, const char *description)
{
    struct evaluation *edited = edit(run, evaluation);
    edited->status = EVALUATION_CANCELED;
    text_set(&edited->status_description, description);
}

/* Leaves the job with one blocked evaluation if anything did not fit, and otherwise with none. */
static const struct evaluation *settle_blocked(struct run *run)
{
    const struct evaluation *own = run->evaluation, *blocked = NULL;
    cursor_each (open, struct evaluation,
                 state_open_evaluations(run->tx->state, own->namespace, own->job_id)) {
        if (open->status == EVALUATION_BLOCKED && run->failures.len > 0)
            blocked = open;
        else if (open != own && (open->status == EVALUATION_BLOCKED || (open->wait_until && !run->job)))
            cancel(run, open, "a later evaluation left nothing for it to do");
    }
    if (run->failures.len == 0)
        return NULL;
    if (!blocked) {
        struct evaluation *added = transaction_add_evaluation(run->tx, run->job, TRIGGER_QUEUED_ALLOCS);
        added->status = EVALUATION_BLOCKED;
        added->status_description = text_dup("created to place remaining allocations");
        added->previous_eval = text_dup(own->id);
        blocked = added;
    }
    if (blocked->priority != own->priority ||
        !type_equal(&type_placement_failures, &blocked->failures, &run->failures)) {
        struct evaluation *edited = edit(run, blocked);
        edited->priority = own->priority;
        type_copy(&type_placement_failures, &edited->failures, &run->failures);
    }
    return blocked;
}

static void conclude(struct run *run)
{
    record_queued(run);
    const struct evaluation *blocked = settle_blocked(run);
    if (blocked == run->evaluation)
        return;
    struct evaluation *done = edit(run, run->evaluation);
    done->status = EVALUATION_COMPLETE;
    text_set(&done->status_description, NULL);
    text_set(&done->blocked_eval, blocked ? blocked->id : NULL);
    /* A command follows this deployment, and would take an old verdict for its own. To a submission, that
     * verdict is the answer. */
    if (deployment_is_active(transaction_deployment(run->tx, run->deployment_id)) ||
        (run->deployment_id && done->triggered_by == TRIGGER_JOB_REGISTER))
        text_set(&done->deployment_id, run->deployment_id);
    if (run->followups.len > 0 && run->followups.items[0]->triggered_by == TRIGGER_ROLLING_UPDATE)
        text_set(&done->next_eval, run->followups.items[0]->id);
    type_copy(&type_placement_failures, &done->failures, &run->failures);
    type_copy(&type_counts, &done->queued_allocations, &run->queued);
}

bool evaluate(struct transaction *tx, const struct ledger *ledger, struct backlog *backlog,
              const struct evaluation *evaluation)
{
    if (backlog_work(backlog, tx, ledger, evaluation))
        return false;
    AUTO(run_clear) struct run run;
    run_start(&run, tx, ledger, evaluation);
    if (run.job && run.job->is_stand_in) {
        struct evaluation *failed = edit(&run, evaluation);
        failed->status = EVALUATION_FAILED;
        text_set(&failed->status_description, JOB_IS_DAMAGED);
        return true;
    }
    evaluate_job(&run);
    backlog_keep(backlog, &run);
    if (!run.is_unfinished)
        conclude(&run);
    return !run.is_unfinished;
}
