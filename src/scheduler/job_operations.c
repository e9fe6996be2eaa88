#include "scheduler/job_operations.h"

#include "base/json.h"
#include "model/job_stand_in.h"
#include "scheduler/deployment_operations.h"
#include "scheduler/node_loss.h"

#include <inttypes.h>

enum {
    SCALING_EVENTS_MAX = 20,
    SCALING_EVENT_MAX_BYTES = 4096,
    /* What a submission must leave free of its batch, for the changes that finish it. */
    BATCH_MARGIN_BYTES = 128 * 1024,
};

static const struct listing *find_listing(const struct transaction *tx, const char *namespace, const char *id,
                                          struct error *err)
{
    const struct listing *listing = transaction_listing(tx, namespace, id);
    if (!listing)
        error_of_kind(err, ERROR_NOT_FOUND, "job \"%s\" not found", text_or_empty(id));
    return listing;
}

static const struct job *find_version(const struct transaction *tx, const struct listing *listing,
                                      uint64_t version, struct error *err)
{
    const struct job *job = state_job_version(tx->state, listing, version);
    if (!job)
        error_of_kind(err, ERROR_NOT_FOUND, "job \"%s\" in namespace \"%s\" at version %" PRIu64 " not found",
                      listing->id, listing->namespace, version);
    return job;
}

/* A new record, which has an entry for each of the job's groups. */
static struct job_summary *summary_for(const struct state *state, const struct job *job)
{
    const struct job_summary *current = state_summary(state, job->namespace, job->id);
    struct job_summary *summary = current ? record_edit(current) : record_new(&type_job_summary);
    text_set(&summary->namespace, job->namespace);
    text_set(&summary->job_id, job->id);
    vec_each (group, &job->groups)
        map_put(&summary->groups, group->name);
    return summary;
}

/* A group's policy keeps its ID from version to version, since an autoscaler watches it by that. */
static void identify_scaling_policies(struct transaction *tx, struct job *job, const struct job *before)
{
    vec_each (group, &job->groups) {
        struct scaling_policy *policy = group->scaling;
        if (!policy)
            continue;
        const struct task_group *old_group = before ? job_find_group(before, group->name) : NULL;
        const struct scaling_policy *old = old_group ? old_group->scaling : NULL;
        if (old && text_is_empty(old->id))
            old = NULL;
        text_set(&policy->id, old ? old->id : random_uuid(tx->random).text);
        strmap_set(&policy->target, "Job", job->id); /* A child's is a copy of its parent's. */
        policy->create_index = old ? old->create_index : tx->batch.index;
        policy->modify_index =
            old && type_equal(&type_scaling_policy, old, policy) ? old->modify_index : tx->batch.index;
    }
}

/* Makes `job`, which it takes, the current version. At most once in a batch, whose index then names it. */
static void add_version(struct transaction *tx, struct job *job)
{
    const struct listing *current = transaction_listing(tx, job->namespace, job->id);
    if (current)
        deployment_cancel(tx, current, job->stop ? DEPLOYMENT_JOB_STOPPED : DEPLOYMENT_SUPERSEDED);
    job->version = current ? current->job->version + 1 : 0;
    job->job_modify_index = tx->batch.index;
    job->submit_time = tx->now;
    job->stable = false;
    job->status = JOB_PENDING;
    identify_scaling_policies(tx, job, current ? current->job : NULL);
    batch_put(&tx->batch, &job_versions_table, job);

    struct listing *listing = current ? record_edit(current) : record_new(&type_listing);
    text_set(&listing->namespace, job->namespace);
    text_set(&listing->id, job->id);
    record_assign(&listing->job, job);
    listing->job_index = job->job_modify_index;
    listing->status_time = tx->now;
    batch_put(&tx->batch, &listings_table, listing);
    batch_put(&tx->batch, &summaries_table, summary_for(tx->state, job));
}

static struct evaluation *add_evaluation(struct transaction *tx, const struct job *job,
                                         enum evaluation_trigger trigger, int64_t priority,
                                         struct outcome *outcome)
{
    struct evaluation *evaluation = transaction_add_evaluation(tx, job, trigger);
    if (priority)
        evaluation->priority = priority;
    outcome_set_evaluation(outcome, evaluation);
    outcome->job_modify_index = job->job_modify_index;
    return evaluation;
}

static void keep_submission(struct transaction *tx, const struct job *job, const struct job_submission *given,
                            struct outcome *outcome)
{
    if (!given || text_is_empty(given->source))
        return;
    struct job_submission *submission = record_new(&type_job_submission);
    submission->source = text_dup(given->source);
    submission->format = text_dup(given->format);
    submission->variables = text_dup(given->variables);
    strmap_set_all(&submission->variable_flags, &given->variable_flags);
    submission->namespace = text_dup(job->namespace);
    submission->job_id = text_dup(job->id);
    submission->version = job->version;
    submission->job_index = job->job_modify_index;
    batch_put(&tx->batch, &submissions_table, submission);
    if (batch_size(&tx->batch) > BATCH_MAX_BYTES - BATCH_MARGIN_BYTES) {
        batch_delete(&tx->batch, &submissions_table, submission);
        outcome->source_dropped = true;
    }
}

static int check_index(const struct listing *listing, uint64_t expected, struct error *err)
{
    if (listing && expected == 0)
        return error_of_kind(err, ERROR_CONFLICT, "Enforcing job modify index 0: job already exists");
    if (!listing && expected != 0)
        return error_of_kind(err, ERROR_CONFLICT,
                             "Enforcing job modify index %" PRIu64 ": job does not exist", expected);
    if (listing && listing->job_index != expected)
        return error_of_kind(err, ERROR_CONFLICT,
                             "Enforcing job modify index %" PRIu64
                             ": job exists with conflicting job modify index: %" PRIu64,
                             expected, listing->job_index);
    return 0;
}

static int check_same_kind(const struct job *before, const struct job *after, struct error *err)
{
    if (before->type != after->type)
        return error_of_kind(err, ERROR_INVALID, "cannot update job from type \"%s\" to \"%s\"",
                             enum_name(&type_job_type, before->type), enum_name(&type_job_type, after->type));
    if (!before->periodic != !after->periodic)
        return error_of_kind(err, ERROR_INVALID, "cannot update %s",
                             before->periodic ? "periodic job to being non-periodic"
                                              : "non-periodic job to being periodic");
    if (!before->parameterized != !after->parameterized)
        return error_of_kind(err, ERROR_INVALID, "cannot update %s",
                             before->parameterized ? "parameterized job to being non-parameterized"
                                                   : "non-parameterized job to being parameterized");
    return 0;
}

static void preserve_counts(struct job *job, const struct job *before)
{
    vec_each (group, &job->groups) {
        const struct task_group *old_group = job_find_group(before, group->name);
        if (old_group)
            group->count = old_group->count;
    }
}

/* A user can edit a child job, but cannot make one. */
static void keep_parentage(struct job *job, const struct job *before)
{
    static const struct job orphan;
    before = before ? before : &orphan;
    text_set(&job->parent_id, before->parent_id);
    job->dispatched = before->dispatched;
    text_set(&job->dispatch_idempotency_token, before->dispatch_idempotency_token);
    type_copy(&type_bytes, &job->payload, &before->payload);
}

int job_register(struct transaction *tx, const struct job_registration *registration, struct outcome *outcome,
                 struct error *err)
{
    const struct job *given = registration->job;
    const struct listing *listing = transaction_listing(tx, given->namespace, given->id);
    if (registration->enforce_index && check_index(listing, registration->job_modify_index, err) < 0)
        return -1;
    if (listing && !listing->job->is_stand_in && check_same_kind(listing->job, given, err) < 0)
        return -1;

    AUTO(unref_record) struct job *wanted = record_edit(given);
    if (!registration->from_server)
        keep_parentage(wanted, listing ? listing->job : NULL);
    if (listing && registration->preserve_counts)
        preserve_counts(wanted, listing->job);
    bool changed = !listing || listing->job->stop != wanted->stop || !job_equal(listing->job, wanted);
    const struct job *job = changed ? wanted : listing->job;
    if (changed)
        add_version(tx, TAKE(wanted));

    outcome->job_modify_index = job->job_modify_index;
    if (!job_is_parent(job))
        add_evaluation(tx, job, registration->trigger, registration->eval_priority, outcome);
    if (changed)
        keep_submission(tx, job, registration->submission, outcome);
    return 0;
}

void job_unlist(struct transaction *tx, const struct listing *listing)
{
    deployment_cancel(tx, listing, DEPLOYMENT_JOB_STOPPED);
    const struct job_summary *summary = state_summary(tx->state, listing->namespace, listing->id);
    if (summary)
        batch_delete(&tx->batch, &summaries_table, summary);
    batch_delete(&tx->batch, &listings_table, listing);
}

int job_deregister(struct transaction *tx, const struct job_removal *removal, struct outcome *outcome,
                   struct error *err)
{
    const struct listing *listing = find_listing(tx, removal->namespace, removal->id, err);
    if (!listing)
        return -1;
    const struct job *job = listing->job;
    if (removal->purge) {
        job_unlist(tx, listing);
    } else if (!job->stop) {
        struct job *stopped = record_edit(job);
        stopped->stop = true;
        add_version(tx, stopped);
        job = stopped;
    }
    outcome->job_modify_index = job->job_modify_index;
    if (!job_is_parent(job))
        add_evaluation(tx, job, TRIGGER_JOB_DEREGISTER, removal->eval_priority, outcome)->no_shutdown_delay =
            removal->no_shutdown_delay;
    return 0;
}

int job_revert(struct transaction *tx, const char *namespace, const char *id, uint64_t version,
               const uint64_t *prior_version, struct outcome *outcome, struct error *err)
{
    const struct listing *listing = find_listing(tx, namespace, id, err);
    if (!listing)
        return -1;
    if (version == listing->job->version)
        return error_of_kind(err, ERROR_INVALID, "can't revert to current version");
    if (prior_version && *prior_version != listing->job->version)
        return error_of_kind(err, ERROR_CONFLICT,
                             "Current job has version %" PRIu64 "; enforcing version %" PRIu64,
                             listing->job->version, *prior_version);
    const struct job *old = find_version(tx, listing, version, err);
    if (!old)
        return -1;
    struct job_registration registration = {.job = old, .submission = state_submission(tx->state, old)};
    return job_register(tx, &registration, outcome, err);
}

int job_set_stable(struct transaction *tx, const char *namespace, const char *id, uint64_t version,
                   bool stable, struct error *err)
{
    const struct listing *listing = find_listing(tx, namespace, id, err);
    const struct job *job = listing ? find_version(tx, listing, version, err) : NULL;
    if (!job)
        return -1;
    if (job->stable == stable)
        return 0;
    struct job *edited = batch_edit(&tx->batch, &job_versions_table, job);
    edited->stable = stable;
    struct listing *relisted = batch_edit(&tx->batch, &listings_table, listing);
    if (relisted->job_index == edited->job_modify_index)
        record_assign(&relisted->job, edited);
    return 0;
}

static int check_count(const struct job *job, const struct task_group *group, int64_t count,
                       struct error *err)
{
    if (count < 0)
        return error_of_kind(err, ERROR_INVALID, "scaling action count can't be negative");
    if (job_is_system(job) && count > 1)
        return error_of_kind(err, ERROR_INVALID, "jobs of type \"%s\" can only be scaled between 0 and 1",
                             enum_name(&type_job_type, job->type));
    if (group->scaling && count < group->scaling->min)
        return error_of_kind(err, ERROR_INVALID,
                             "group count was less than scaling policy minimum: %" PRId64 " < %" PRId64,
                             count, group->scaling->min);
    if (group->scaling && count > group->scaling->max)
        return error_of_kind(err, ERROR_INVALID,
                             "group count was greater than scaling policy maximum: %" PRId64 " > %" PRId64,
                             count, group->scaling->max);
    int64_t others = 0;
    vec_each (other, &job->groups)
        others += other == group ? 0 : other->count;
    if (count > JOB_MAX_ALLOCATIONS - others)
        return error_of_kind(err, ERROR_INVALID, "a job may have at most %d allocations",
                             JOB_MAX_ALLOCATIONS);
    return 0;
}

static int set_count(struct transaction *tx, const struct listing *listing, const struct task_group *group,
                     int64_t count, struct outcome *outcome, struct error *err)
{
    if (check_count(listing->job, group, count, err) < 0)
        return -1;
    if (deployment_is_active(state_latest_deployment(tx->state, listing)))
        return error_of_kind(err, ERROR_INVALID, "job scaling blocked due to active deployment");
    const struct job *job = listing->job;
    if (count != group->count) {
        struct job *scaled = record_edit(job);
        scaled->groups.items[group - job->groups.items].count = count;
        add_version(tx, scaled);
        job = scaled;
    }
    outcome->job_modify_index = job->job_modify_index;
    if (!job_is_parent(job))
        add_evaluation(tx, job, TRIGGER_JOB_SCALING, 0, outcome);
    return 0;
}

int job_scale(struct transaction *tx, const char *namespace, const char *id, const char *group_name,
              const struct scaling_event *event, struct outcome *outcome, struct error *err)
{
    const struct listing *listing = find_listing(tx, namespace, id, err);
    if (!listing)
        return -1;
    if (listing->job->is_stand_in)
        return error_of_kind(err, ERROR_CONFLICT, JOB_IS_DAMAGED);
    const struct task_group *group = job_find_group(listing->job, group_name);
    if (!group)
        return error_of_kind(err, ERROR_INVALID,
                             "task group \"%s\" specified for scaling does not exist in job",
                             text_or_empty(group_name));
    if (event->count && event->error)
        return error_of_kind(err, ERROR_INVALID, "scaling action should not contain count if error is true");
    AUTO(buf_clear) struct buf encoded = {0};
    json_encode(&type_scaling_event, event, JSON_INTERNAL, &encoded);
    if (encoded.len > SCALING_EVENT_MAX_BYTES)
        return error_of_kind(err, ERROR_TOO_LARGE,
                             "a scaling event's message and meta may take at most %d bytes",
                             SCALING_EVENT_MAX_BYTES);
    outcome->job_modify_index = listing->job_index;
    if (event->count && set_count(tx, listing, group, *event->count, outcome, err) < 0)
        return -1;

    struct listing *edited = batch_edit(&tx->batch, &listings_table, listing);
    struct scaling_events *events = map_put(&edited->scaling_events, group->name);
    if (events->len == SCALING_EVENTS_MAX)
        type_clear(&type_scaling_event, &events->items[--events->len]);
    struct scaling_event *noted = vec_insert(events, 0);
    type_copy(&type_scaling_event, noted, event);
    noted->time = tx->now;
    noted->previous_count = group->count;
    noted->create_index = tx->batch.index;
    text_set(&noted->eval_id, outcome->eval_id.text);
    return 0;
}

int job_evaluate(struct transaction *tx, const char *namespace, const char *id, bool force_reschedule,
                 struct outcome *outcome, struct error *err)
{
    const struct listing *listing = find_listing(tx, namespace, id, err);
    if (!listing)
        return -1;
    if (job_is_parent(listing->job))
        return error_of_kind(err, ERROR_INVALID, "can't evaluate %s job",
                             listing->job->periodic ? "periodic" : "parameterized");
    add_evaluation(tx, listing->job, TRIGGER_JOB_REGISTER, 0, outcome)->force_reschedule = force_reschedule;
    return 0;
}

int allocation_stop(struct transaction *tx, const char *id, bool no_shutdown_delay, struct outcome *outcome,
                    struct error *err)
{
    const struct allocation *allocation = transaction_allocation(tx, id);
    if (!allocation)
        return error_of_kind(err, ERROR_NOT_FOUND, "Unknown allocation \"%s\"", text_or_empty(id));
    add_evaluation(tx, allocation->job, TRIGGER_ALLOC_STOP, 0, outcome);
    if (allocation->desired_status != DESIRED_RUN)
        return 0;
    if (allocation->client_status == CLIENT_UNKNOWN) {
        allocation_lose(tx, allocation, TRIGGER_ALLOC_STOP); /* The operator vouches that it is gone. */
        return 0;
    }
    struct allocation *edited = record_edit(allocation);
    edited->desired_transition =
        (struct desired_transition){.migrate = true, .no_shutdown_delay = no_shutdown_delay};
    transaction_put_allocation(tx, edited);
    return 0;
}

void job_relist(struct transaction *tx, const struct job_summary *summary)
{
    const struct job *latest = NULL;
    cursor_each (job, struct job,
                 state_find(tx->state, &job_versions_table, BY_KEY, KEY(summary->namespace, summary->job_id)))
        latest = job;
    if (!latest || state_listing(tx->state, summary->namespace, summary->job_id))
        return;
    struct listing *listing = record_new(&type_listing);
    listing->namespace = text_dup(latest->namespace);
    listing->id = text_dup(latest->id);
    listing->job = record_ref(latest);
    listing->job_index = latest->job_modify_index;
    listing->status_time = tx->now;
    batch_put(&tx->batch, &listings_table, listing);
    /* It tells this job's versions from those of a purged namesake. */
    listing->record.create_index = MIN(summary->record.create_index, latest->job_modify_index);
}

void job_repair(struct transaction *tx, const struct listing *listing)
{
    const struct job_summary *stored = state_summary(tx->state, listing->namespace, listing->id);
    struct job_summary *summary = summary_for(tx->state, listing->job);
    vec_each (group, &summary->groups)
        group->value.starting = group->value.running = group->value.unknown = 0;
    cursor_each (allocation, struct allocation,
                 state_job_allocations(tx->state, listing->namespace, listing->id)) {
        if (!listing_has_version(listing, allocation->job_index))
            continue;
        struct group_summary *group = map_put(&summary->groups, allocation->task_group);
        group->starting += allocation->client_status == CLIENT_PENDING;
        group->running += allocation->client_status == CLIENT_RUNNING;
        group->unknown += allocation->client_status == CLIENT_UNKNOWN;
    }
    if (stored && type_equal(&type_job_summary, stored, summary)) {
        record_unref(summary);
        return;
    }
    batch_put(&tx->batch, &summaries_table, summary);
    transaction_wake_job(tx, listing->namespace, listing->id, TRIGGER_ALLOC_FAILURE);
}
