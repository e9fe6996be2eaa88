#include "state/workload_tables.h"

#include "model/job_stand_in.h"

enum {
    RANK_PRIORITY_SHIFT = 48,
    RANK_PRIORITY_MAX = 0x7fff
};

/* The caller gets a reference. `allocation` may be NULL. */
static const struct job *version_or_stand_in(const struct state *state, const char *namespace, const char *id,
                                             uint64_t job_index, const struct allocation *allocation)
{
    const struct job *job = state_get(state, &job_versions_table, NUMBERED_KEY(job_index, namespace, id));
    if (job)
        return record_ref(job);
    cursor_each (other, struct job, state_find(state, &job_versions_table, BY_KEY, KEY(namespace, id)))
        if (other->job_modify_index < job_index)
            job = other;
    return job_stand_in(namespace, id, job_index, job, allocation);
}

static struct key version_key(const void *record)
{
    const struct job *job = record;
    return NUMBERED_KEY(job->job_modify_index, job->namespace, job->id);
}

const struct table job_versions_table = {"job-versions", &type_job, 1, {version_key}};

static struct key submission_key(const void *record)
{
    const struct job_submission *submission = record;
    return NUMBERED_KEY(submission->job_index, submission->namespace, submission->job_id);
}

const struct table submissions_table = {"job-submissions", &type_job_submission, 1, {submission_key}};

static struct key listing_key(const void *record)
{
    const struct listing *listing = record;
    return KEY(listing->namespace, listing->id);
}

static struct key listing_on_every_node(const void *record)
{
    const struct job *job = ((const struct listing *)record)->job;
    return job_is_system(job) && !job->stop && !job_is_parent(job) ? listing_key(record) : NO_KEY;
}

static int link_listing(const struct state *state, void *record, UNUSED struct error *err)
{
    struct listing *listing = record;
    listing->job = version_or_stand_in(state, listing->namespace, listing->id, listing->job_index, NULL);
    return 0;
}

const struct table listings_table = {
    "jobs", &type_listing, 1, {listing_key, listing_on_every_node}, link_listing};

static struct key summary_key(const void *record)
{
    const struct job_summary *summary = record;
    return KEY(summary->namespace, summary->job_id);
}

const struct table summaries_table = {"job-summaries", &type_job_summary, 1, {summary_key}};

static struct key node_key(const void *record)
{
    return KEY(((const struct node *)record)->id);
}

static struct key node_by_due(const void *record)
{
    return node_needs_tending(record) ? NUMBERED_KEY((uint64_t)node_next_due(record), "due") : NO_KEY;
}

const struct table nodes_table = {"nodes", &type_node, 1, {node_key, node_by_due}, .is_packed = true};

static struct key node_pool_key(const void *record)
{
    return KEY(((const struct node_pool *)record)->name);
}

const struct table node_pools_table = {"node-pools", &type_node_pool, 1, {node_pool_key}};

static struct key scheduler_config_key(UNUSED const void *record)
{
    return SCHEDULER_CONFIG_KEY;
}

const struct table scheduler_config_table = {
    "scheduler-config", &type_stored_scheduler_config, 1, {scheduler_config_key}};

const struct scheduler_config *state_scheduler_config(const struct state *state)
{
    static const struct scheduler_config defaults;
    const struct stored_scheduler_config *stored =
        state_get(state, &scheduler_config_table, SCHEDULER_CONFIG_KEY);
    return stored ? &stored->config : &defaults;
}

const struct scaling_policy *state_scaling_policy(const struct state *state, const char *id,
                                                  const struct listing **owner)
{
    cursor_each (listing, struct listing, state_all(state, &listings_table)) {
        vec_each (group, &listing->job->groups) {
            if (group->scaling && text_equal(group->scaling->id, id)) {
                *owner = listing;
                return group->scaling;
            }
        }
    }
    return NULL;
}

static struct key allocation_key(const void *record)
{
    return KEY(((const struct allocation *)record)->id);
}

static struct key allocation_by_job(const void *record)
{
    const struct allocation *allocation = record;
    return KEY(allocation->namespace, allocation->job_id);
}

static struct key allocation_by_node(const void *record)
{
    const struct allocation *allocation = record;
    return NUMBERED_KEY(allocation->alloc_modify_index, allocation->node_id);
}

static struct key allocation_by_evaluation(const void *record)
{
    return KEY(((const struct allocation *)record)->eval_id);
}

static struct key allocation_by_awaited(const void *record)
{
    const struct allocation *allocation = record;
    bool waits = allocation_is_held_back(allocation) && !allocation_has_ended(allocation);
    return waits ? KEY(allocation->waits_for.items[0]) : NO_KEY;
}

static struct key allocation_handing_over(const void *record)
{
    const struct allocation *allocation = record;
    return allocation->hands_over && !allocation_is_terminal(allocation) ? allocation_by_job(record) : NO_KEY;
}

static int link_allocation(const struct state *state, void *record, UNUSED struct error *err)
{
    struct allocation *allocation = record;
    allocation->job = version_or_stand_in(state, allocation->namespace, allocation->job_id,
                                          allocation->job_index, allocation);
    return 0;
}

const struct table allocations_table = {
    "allocations",
    &type_allocation,
    1,
    {allocation_key, allocation_by_job, allocation_by_node, allocation_by_evaluation, allocation_by_awaited,
     allocation_handing_over},
    link_allocation,
    .is_packed = true,
};

static struct key evaluation_key(const void *record)
{
    return KEY(((const struct evaluation *)record)->id);
}

static struct key evaluation_by_job(const void *record)
{
    const struct evaluation *evaluation = record;
    return NUMBERED_KEY(evaluation->record.create_index, evaluation->namespace, evaluation->job_id);
}

static struct key evaluation_open_by_job(const void *record)
{
    return evaluation_has_ended(record) ? NO_KEY : evaluation_by_job(record);
}

uint64_t evaluation_rank(const struct evaluation *evaluation)
{
    uint64_t priority = (uint64_t)MAX(0, MIN(evaluation->priority, RANK_PRIORITY_MAX));
    return (RANK_PRIORITY_MAX - priority) << RANK_PRIORITY_SHIFT | evaluation->record.create_index;
}

static struct key evaluation_by_queue(const void *record)
{
    const struct evaluation *evaluation = record;
    if (evaluation_has_ended(evaluation))
        return NO_KEY;
    if (evaluation->status == EVALUATION_BLOCKED)
        return NUMBERED_KEY(evaluation_rank(evaluation), QUEUE_BLOCKED);
    if (evaluation->wait_until)
        return NUMBERED_KEY((uint64_t)evaluation->wait_until, QUEUE_DELAYED);
    return NUMBERED_KEY(evaluation_rank(evaluation), QUEUE_READY);
}

const struct table evaluations_table = {
    "evaluations",
    &type_evaluation,
    1,
    {evaluation_key, evaluation_by_job, evaluation_open_by_job, evaluation_by_queue},
};

static struct key deployment_key(const void *record)
{
    return KEY(((const struct deployment *)record)->id);
}

static struct key deployment_by_job(const void *record)
{
    const struct deployment *deployment = record;
    return NUMBERED_KEY(deployment->record.create_index, deployment->namespace, deployment->job_id);
}

static struct key deployment_by_due(const void *record)
{
    nanos due;
    return deployment_next_move(record, &due) == DEPLOYMENT_DO_NOTHING ? NO_KEY
                                                                       : NUMBERED_KEY((uint64_t)due, "due");
}

const struct table deployments_table = {
    "deployments",
    &type_deployment,
    1,
    {deployment_key, deployment_by_job, deployment_by_due},
};

const struct listing *state_listing(const struct state *state, const char *namespace, const char *id)
{
    return state_get(state, &listings_table, KEY(namespace, id));
}

const struct job_summary *state_summary(const struct state *state, const char *namespace, const char *id)
{
    return state_get(state, &summaries_table, KEY(namespace, id));
}

const struct job_submission *state_submission(const struct state *state, const struct job *version)
{
    return state_get(state, &submissions_table, version_key(version));
}

const struct node *state_node(const struct state *state, const char *id)
{
    return state_get(state, &nodes_table, KEY(id));
}

const struct allocation *state_allocation(const struct state *state, const char *id)
{
    return state_get(state, &allocations_table, KEY(id));
}

const struct evaluation *state_evaluation(const struct state *state, const char *id)
{
    return state_get(state, &evaluations_table, KEY(id));
}

const struct deployment *state_deployment(const struct state *state, const char *id)
{
    return state_get(state, &deployments_table, KEY(id));
}

struct cursor state_node_allocations(const struct state *state, const char *node_id)
{
    return state_find(state, &allocations_table, ALLOCATIONS_BY_NODE, KEY(node_id));
}

struct cursor state_job_allocations(const struct state *state, const char *namespace, const char *id)
{
    return state_find(state, &allocations_table, ALLOCATIONS_BY_JOB, KEY(namespace, id));
}

struct cursor state_open_evaluations(const struct state *state, const char *namespace, const char *id)
{
    return state_find(state, &evaluations_table, EVALUATIONS_OPEN_BY_JOB, KEY(namespace, id));
}

const struct deployment *state_latest_deployment(const struct state *state, const struct listing *listing)
{
    const struct deployment *latest = NULL;
    cursor_each (deployment, struct deployment,
                 state_find(state, &deployments_table, DEPLOYMENTS_BY_JOB, listing_key(listing)))
        if (listing_has_version(listing, deployment->job_spec_modify_index))
            latest = deployment;
    return latest;
}

struct job_history state_job_history(const struct state *state, const struct listing *listing)
{
    AUTO(free_vec) VEC(const struct job *) all = {0};
    cursor_each (job, struct job, state_find(state, &job_versions_table, BY_KEY, listing_key(listing)))
        if (listing_has_version(listing, job->job_modify_index))
            vec_push(&all, job);

    struct job_history history = {0};
    bool has_stable = false;
    for (size_t at = all.len; at-- > 0;) {
        const struct job *job = all.items[at];
        if (history.len < JOB_HISTORY_LENGTH || (job->stable && !has_stable)) {
            history.items[history.len++] = job;
            has_stable = has_stable || job->stable;
        }
    }
    return history;
}

const struct job *state_job_version(const struct state *state, const struct listing *listing,
                                    uint64_t version)
{
    struct job_history history = state_job_history(state, listing);
    for (size_t at = 0; at < history.len; at++)
        if (history.items[at]->version == version)
            return history.items[at];
    return NULL;
}
