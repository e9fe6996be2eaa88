#include "scheduler/transaction.h"

#include <stdio.h>

struct transaction transaction_start(const struct state *state, nanos now, struct random *random,
                                     const struct list *hooks)
{
    return (struct transaction){
        .batch = batch_start(state), .state = state, .now = now, .random = random, .hooks = hooks};
}

void transaction_clear(struct transaction *tx)
{
    batch_clear(&tx->batch);
    dict_clear(&tx->woken);
}

const struct listing *transaction_listing(const struct transaction *tx, const char *namespace, const char *id)
{
    return batch_get(&tx->batch, &listings_table, KEY(namespace, id));
}

const struct allocation *transaction_allocation(const struct transaction *tx, const char *id)
{
    return text_is_empty(id) ? NULL : batch_get(&tx->batch, &allocations_table, KEY(id));
}

const struct evaluation *transaction_evaluation(const struct transaction *tx, const char *id)
{
    return text_is_empty(id) ? NULL : batch_get(&tx->batch, &evaluations_table, KEY(id));
}

const struct deployment *transaction_deployment(const struct transaction *tx, const char *id)
{
    return text_is_empty(id) ? NULL : batch_get(&tx->batch, &deployments_table, KEY(id));
}

struct deployment *transaction_edit_deployment(struct transaction *tx, const struct deployment *deployment)
{
    struct deployment *edited = batch_edit(&tx->batch, &deployments_table, deployment);
    edited->modify_time = tx->now;
    return edited;
}

static int64_t *summary_counter(struct group_summary *summary, enum client_status status)
{
    switch (status) {
    case CLIENT_PENDING:
        return &summary->starting;
    case CLIENT_RUNNING:
        return &summary->running;
    case CLIENT_COMPLETE:
        return &summary->complete;
    case CLIENT_FAILED:
        return &summary->failed;
    case CLIENT_LOST:
        return &summary->lost;
    case CLIENT_UNKNOWN:
        return &summary->unknown;
    }
    abort();
}

static void count_in_summary(struct transaction *tx, const struct allocation *before,
                             const struct allocation *after)
{
    bool status_changed = !before || before->client_status != after->client_status;
    if (!status_changed && before->job_index == after->job_index)
        return;
    const struct listing *listing = transaction_listing(tx, after->namespace, after->job_id);
    const struct job_summary *current =
        batch_get(&tx->batch, &summaries_table, KEY(after->namespace, after->job_id));
    if (!current || !listing_has_version(listing, after->job_index))
        return;
    bool was_counted = before && listing_has_version(listing, before->job_index);
    if (was_counted && !status_changed)
        return;

    struct job_summary *summary = batch_edit(&tx->batch, &summaries_table, current);
    struct group_summary *group = map_put(&summary->groups, after->task_group);
    if (was_counted)
        --*summary_counter(group, before->client_status);
    ++*summary_counter(group, after->client_status);
}

static bool counts_as_healthy(const struct allocation *allocation)
{
    return allocation && !allocation_is_terminal(allocation) && !allocation_is_superseded(allocation) &&
           allocation->client_status != CLIENT_UNKNOWN && allocation_verdict(allocation) == VERDICT_HEALTHY;
}

static bool counts_as_unhealthy(const struct allocation *allocation)
{
    return allocation && allocation_verdict(allocation) == VERDICT_UNHEALTHY;
}

static void count_in_deployment(struct transaction *tx, const struct allocation *before,
                                const struct allocation *after)
{
    if (before && !text_equal(before->deployment_id, after->deployment_id))
        before = NULL;
    int healthy = counts_as_healthy(after) - counts_as_healthy(before);
    int unhealthy = counts_as_unhealthy(after) - counts_as_unhealthy(before);
    if (before && !healthy && !unhealthy)
        return;
    const struct deployment *current = transaction_deployment(tx, after->deployment_id);
    if (!deployment_is_active(current) || !deployment_group(current, after->task_group))
        return;

    struct deployment_group *group =
        map_find(&transaction_edit_deployment(tx, current)->groups, after->task_group);
    /* A group that had all it needed may have waited long, for a promotion or for other groups. */
    bool lost_readiness = healthy < 0 && deployment_group_is_ready(group);
    group->healthy += healthy;
    group->unhealthy += unhealthy;
    if (healthy > 0 || lost_readiness || !group->require_progress_by)
        deployment_group_extend(group, tx->now);
    if (before)
        return;
    group->placed++;
    if (allocation_is_canary(after))
        strlist_add(&group->placed_canaries, after->id);
}

void transaction_put_allocation(struct transaction *tx, struct allocation *allocation)
{
    AUTO(unref_record)
    const struct allocation *before = record_ref(transaction_allocation(tx, allocation->id));
    allocation->modify_time = tx->now;
    if (before && before->job_index != allocation->job_index)
        allocation->updated_at = tx->now;
    if (before && before->desired_status == DESIRED_RUN && allocation->desired_status != DESIRED_RUN)
        allocation->stopped_at = tx->now;
    batch_put(&tx->batch, &allocations_table, allocation);
    count_in_summary(tx, before, allocation);
    count_in_deployment(tx, before, allocation);
    if (!tx->hooks || !allocation_has_ended(allocation) || (before && allocation_has_ended(before)))
        return;
    list_each (hook, tx->hooks, struct transaction_hook, link)
        if (hook->allocation_ended)
            hook->allocation_ended(hook, &tx->batch, allocation);
}

void transaction_send_allocation(struct transaction *tx, struct allocation *allocation)
{
    allocation->alloc_modify_index = tx->batch.index;
    transaction_put_allocation(tx, allocation);
}

static char *job_key_text(const char *namespace, const char *id)
{
    struct buf text = {0};
    table_key_text(&listings_table, KEY(namespace, id), &text);
    return buf_take(&text);
}

struct evaluation *transaction_add_evaluation(struct transaction *tx, const struct job *job,
                                              enum evaluation_trigger trigger)
{
    struct evaluation *evaluation = record_new(&type_evaluation);
    evaluation->id = text_dup(random_uuid(tx->random).text);
    evaluation->namespace = text_dup(job->namespace);
    evaluation->job_id = text_dup(job->id);
    evaluation->type = text_dup(enum_name(&type_job_type, job->type));
    evaluation->priority = job->priority;
    evaluation->triggered_by = trigger;
    evaluation->job_modify_index = job->job_modify_index;
    evaluation->create_time = evaluation->modify_time = tx->now;
    batch_put(&tx->batch, &evaluations_table, evaluation);
    return evaluation;
}

struct evaluation *transaction_wake_job(struct transaction *tx, const char *namespace, const char *id,
                                        enum evaluation_trigger trigger)
{
    AUTO(free_text) char *key = job_key_text(namespace, id);
    if (dict_put(&tx->woken, key, tx))
        return NULL;
    cursor_each (open, struct evaluation, state_open_evaluations(tx->state, namespace, id))
        if (open->status == EVALUATION_PENDING && !open->wait_until)
            return NULL;
    const struct listing *listing = transaction_listing(tx, namespace, id);
    return listing ? transaction_add_evaluation(tx, listing->job, trigger) : NULL;
}

void transaction_wake_for(struct transaction *tx, const struct allocation *allocation,
                          enum evaluation_trigger trigger)
{
    struct evaluation *evaluation =
        transaction_wake_job(tx, allocation->namespace, allocation->job_id, trigger);
    if (evaluation)
        evaluation->node_id = text_dup(allocation->node_id);
}

void outcome_set_evaluation(struct outcome *outcome, const struct evaluation *evaluation)
{
    snprintf(outcome->eval_id.text, sizeof outcome->eval_id.text, "%s", evaluation->id);
}

static bool has_live_allocations(const struct transaction *tx, const struct listing *listing)
{
    const struct job_summary *summary =
        batch_get(&tx->batch, &summaries_table, KEY(listing->namespace, listing->id));
    if (!summary)
        return false;
    vec_each (group, &summary->groups)
        if (group->value.starting + group->value.running + group->value.unknown > 0)
            return true;
    return false;
}

static bool keeps_open_evaluation(const struct transaction *tx, const struct listing *listing)
{
    cursor_each (open, struct evaluation,
                 state_open_evaluations(tx->state, listing->namespace, listing->id)) {
        const struct evaluation *current = transaction_evaluation(tx, open->id);
        if (current && !evaluation_has_ended(current))
            return true;
    }
    return false;
}

/* A job whose status may have changed. */
struct touched_job {
    const char *namespace, *id;
    bool has_open_evaluation;
};

static enum job_status status_of(const struct transaction *tx, const struct listing *listing,
                                 const struct touched_job *touched)
{
    const struct job *job = listing->job;
    if (job->stop)
        return JOB_DEAD;
    if (job->type == JOB_SYSTEM || job_is_parent(job) || has_live_allocations(tx, listing))
        return JOB_RUNNING;
    return touched->has_open_evaluation || keeps_open_evaluation(tx, listing) ? JOB_PENDING : JOB_DEAD;
}

static bool touches_job(const struct change *change, struct touched_job *touched)
{
    if (!change->after)
        return false;
    if (change->table == &evaluations_table) {
        const struct evaluation *evaluation = change->after;
        *touched = (struct touched_job){evaluation->namespace, evaluation->job_id,
                                        !evaluation_has_ended(evaluation)};
        return true;
    }
    if (change->table != &summaries_table && change->table != &listings_table)
        return false;
    struct key key = change->table->keys[BY_KEY](change->after);
    *touched = (struct touched_job){key.parts[0], key.parts[1], false};
    return true;
}

void transaction_finish(struct transaction *tx)
{
    MAP(struct touched_job) jobs = {0};
    vec_each (change, &tx->batch.changes) {
        struct touched_job touched;
        if (!touches_job(change, &touched))
            continue;
        AUTO(free_text) char *key = job_key_text(touched.namespace, touched.id);
        struct touched_job *known = map_put(&jobs, key);
        touched.has_open_evaluation |= known->has_open_evaluation;
        *known = touched;
    }
    vec_each (job, &jobs) {
        const struct listing *listing = transaction_listing(tx, job->value.namespace, job->value.id);
        if (!listing)
            continue;
        enum job_status status = status_of(tx, listing, &job->value);
        if (status == listing->status)
            continue;
        struct listing *edited = batch_edit(&tx->batch, &listings_table, listing);
        edited->status = status;
        edited->status_time = tx->now;
    }
    map_clear(&jobs);
}
