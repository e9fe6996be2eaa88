#include "scheduler/collect.h"

#include "scheduler/job_operations.h"
#include "scheduler/node_loss.h"

enum {
    RECORDS_PER_STEP = 2000
};

static bool is_older(const struct transaction *tx, nanos time, nanos age)
{
    return age == 0 || tx->now - time >= age;
}

static void collect_listing(struct transaction *tx, const struct retention *retention, const void *record)
{
    const struct listing *listing = record;
    const struct job *job = listing->job;
    if (listing->status != JOB_DEAD || !(job->stop || job_is_batch(job)) ||
        !is_older(tx, listing->status_time, retention->job) ||
        cursor_first(state_open_evaluations(tx->state, listing->namespace, listing->id)))
        return;
    cursor_each (allocation, struct allocation,
                 state_job_allocations(tx->state, listing->namespace, listing->id))
        if (!allocation_has_ended(allocation))
            return;
    job_unlist(tx, listing);
}

static nanos evaluation_age(const struct retention *retention, const struct listing *listing)
{
    return listing && job_is_batch(listing->job) ? retention->batch_evaluation : retention->evaluation;
}

/* Deleting such a one would have its work run again, or its failures forgotten. */
static bool holds_its_place(const struct allocation *allocation, const struct listing *listing)
{
    if (!listing_has_version(listing, allocation->job_index) || listing->job->stop ||
        listing->job->type == JOB_SYSTEM || allocation->desired_status != DESIRED_RUN ||
        !text_is_empty(allocation->next_allocation) || !job_find_group(listing->job, allocation->task_group))
        return false;
    return listing->job->type == JOB_SERVICE || allocation->job_index == listing->job_index;
}

static bool has_data_to_pass_on(const struct transaction *tx, const struct allocation *allocation)
{
    const struct allocation *next = transaction_allocation(tx, allocation->next_allocation);
    return next && next->client_status == CLIENT_PENDING && allocation_group(next)->ephemeral_disk->migrate;
}

static void collect_allocation(struct transaction *tx, const struct retention *retention, const void *record)
{
    const struct allocation *allocation = record;
    if (!allocation_has_ended(allocation))
        return;
    const struct listing *listing = state_listing(tx->state, allocation->namespace, allocation->job_id);
    const struct node *node = allocation->may_still_run ? state_node(tx->state, allocation->node_id) : NULL;
    bool is_being_stopped = node && node->status == NODE_READY;
    if (is_older(tx, allocation->modify_time, evaluation_age(retention, listing)) && !is_being_stopped &&
        !holds_its_place(allocation, listing) && !has_data_to_pass_on(tx, allocation))
        batch_delete(&tx->batch, &allocations_table, allocation);
}

static void collect_journal(struct transaction *tx, UNUSED const struct retention *retention,
                            const void *record)
{
    if (!state_allocation(tx->state, ((const struct journal *)record)->allocation_id))
        batch_delete(&tx->batch, &journals_table, record);
}

static void collect_evaluation(struct transaction *tx, const struct retention *retention, const void *record)
{
    const struct evaluation *evaluation = record;
    const struct listing *listing = state_listing(tx->state, evaluation->namespace, evaluation->job_id);
    if (evaluation_has_ended(evaluation) &&
        is_older(tx, evaluation->modify_time, evaluation_age(retention, listing)) &&
        !cursor_first(
            state_find(tx->state, &allocations_table, ALLOCATIONS_BY_EVALUATION, KEY(evaluation->id))))
        batch_delete(&tx->batch, &evaluations_table, evaluation);
}

static void collect_deployment(struct transaction *tx, const struct retention *retention, const void *record)
{
    const struct deployment *deployment = record;
    const struct listing *listing = state_listing(tx->state, deployment->namespace, deployment->job_id);
    /* The current version's verdict decides what may still be replaced. */
    bool is_current = listing && listing->job_index == deployment->job_spec_modify_index;
    if (!deployment_is_active(deployment) && !is_current &&
        is_older(tx, deployment->modify_time, retention->deployment))
        batch_delete(&tx->batch, &deployments_table, deployment);
}

static void collect_version(struct transaction *tx, UNUSED const struct retention *retention,
                            const void *record)
{
    const struct job *job = record;
    const struct listing *listing = state_listing(tx->state, job->namespace, job->id);
    if (listing_has_version(listing, job->job_modify_index) &&
        state_job_version(tx->state, listing, job->version))
        return;
    cursor_each (allocation, struct allocation, state_job_allocations(tx->state, job->namespace, job->id))
        if (allocation->job_index == job->job_modify_index)
            return;
    const struct job_submission *submission = state_submission(tx->state, job);
    if (submission)
        batch_delete(&tx->batch, &submissions_table, submission);
    batch_delete(&tx->batch, &job_versions_table, job);
}

static void collect_node(struct transaction *tx, const struct retention *retention, const void *record)
{
    const struct node *node = record;
    if (node->status == NODE_DOWN && is_older(tx, node->status_updated_at * SECOND, retention->node))
        node_delete(tx, node);
}

/* Each phase has batches of its own, so that it sees what the earlier ones deleted. */
static const struct phase {
    const struct table *table;
    void (*collect)(struct transaction *tx, const struct retention *retention, const void *record);
} phases[] = {
    {&listings_table, collect_listing},       {&allocations_table, collect_allocation},
    {&evaluations_table, collect_evaluation}, {&deployments_table, collect_deployment},
    {&job_versions_table, collect_version},   {&nodes_table, collect_node},
    {&journals_table, collect_journal},
};

bool collection_step(struct collection *collection, struct transaction *tx)
{
    const struct phase *phase = &phases[collection->phase];
    struct cursor cursor = state_all(tx->state, phase->table);
    if (collection->resume_at)
        cursor_seek(&cursor, phase->table->keys[BY_KEY](collection->resume_at));
    const void *record = cursor_next(&cursor);
    for (size_t seen = 0; record && seen < RECORDS_PER_STEP && !batch_is_full(&tx->batch); seen++) {
        phase->collect(tx, &collection->retention, record);
        record = cursor_next(&cursor);
    }
    record_assign(&collection->resume_at, record);
    return !record && ++collection->phase == ARRAY_LEN(phases);
}

void collection_clear(struct collection *collection)
{
    unref_record(&collection->resume_at);
}
