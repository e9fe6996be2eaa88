#include "explain/teller.h"

#include "model/job_stand_in.h"

/* A failure that was made good longer ago than this is no longer worth a sentence. */
#define FAILURE_MEMORY HOUR

struct census {
    int64_t by_status[CLIENT_UNKNOWN + 1];
    int64_t outdated; /* Running an earlier version. */
};

static void tell_versions(struct teller *teller, const struct listing *listing)
{
    struct job_history history = state_job_history(teller->state, listing);
    for (size_t at = history.len; at-- > 0;) {
        const struct job *job = history.items[at];
        if (job->stop && at == 0)
            add_moment(teller, MAX(job->submit_time, listing->status_time), FROM_JOB, "stopped", CONCERN_OK,
                       "Job stopped");
        else if (!job->stop)
            add_moment(teller, job->submit_time, FROM_JOB, "submitted", CONCERN_OK,
                       "Version %" PRIu64 " submitted", job->version);
    }
}

static void tell_evaluations(struct teller *teller, const struct listing *listing)
{
    const struct placement_failures *told = NULL;
    struct key job = KEY(listing->namespace, listing->id);
    cursor_each (evaluation, struct evaluation,
                 state_find(teller->state, &evaluations_table, EVALUATIONS_BY_JOB, job)) {
        if (evaluation->record.create_index < listing->record.create_index)
            continue;
        if (evaluation->status == EVALUATION_PENDING && !evaluation->wait_until)
            teller->is_unsettled = true;
        bool is_repeat = told && type_equal(&type_placement_failures, told, &evaluation->failures);
        told = &evaluation->failures;
        if (!is_repeat)
            vec_each (failure, &evaluation->failures)
                add_moment(teller, evaluation->modify_time, FROM_SCHEDULER, "not-placed", CONCERN_PROBLEM,
                           "Could not place %" PRId64 " of group \"%s\": %s",
                           failure->value.coalesced_failures + 1, failure->key,
                           refusals_in_words(&failure->value).text);
    }
}

static void tell_stopped(struct teller *teller, const struct listing *listing, int64_t running)
{
    teller->is_unsettled = true; /* To whoever asks, that it does not run may be just what is wrong. */
    add_finding(teller, IN_GENERAL, CONCERN_OK, "stopped", "Job \"%s\" was stopped at %s%s.", listing->id,
                clock_of(teller, listing->status_time).text,
                running ? phrase_of(", and has %s still to end", count_of(running, "allocation").text).text
                        : "");
}

static void tell_idle(struct teller *teller, const struct job *job)
{
    teller->is_unsettled = true;
    add_finding(teller, IN_GENERAL, CONCERN_OK, "running",
                "Job \"%s\" runs nothing, because every group's count is 0.", job->id);
}

static void tell_running(struct teller *teller, const struct job *job, const struct census *census,
                         int64_t wanted)
{
    int64_t running = census->by_status[CLIENT_RUNNING];
    struct phrase count = job->type == JOB_SERVICE && running < wanted
                              ? phrase_of("%" PRId64 " of %s", running, count_of(wanted, "allocation").text)
                              : count_of(running, "allocation");
    struct phrase outdated = phrase_of(", %" PRId64 " of them at an earlier version", census->outdated);
    add_finding(teller, IN_GENERAL, CONCERN_OK, "running",
                "Job \"%s\" is at version %" PRIu64 ", and has %s running%s.", job->id, job->version,
                count.text, census->outdated ? outdated.text : "");
}

static void tell_status(struct teller *teller, const struct listing *listing, const struct census *census)
{
    const struct job *job = listing->job;
    const int64_t *counts = census->by_status;
    int64_t wanted = 0;
    vec_each (group, &job->groups)
        wanted += group->count;
    if (job->is_stand_in)
        add_finding(teller, IN_GENERAL, CONCERN_PROBLEM, "damaged", "%s.", clause_of(JOB_IS_DAMAGED).text);
    else if (job->stop)
        tell_stopped(teller, listing, counts[CLIENT_RUNNING]);
    else if (job_is_parent(job))
        tell_parent(teller, listing);
    else if (!wanted && !job_is_system(job) && !counts[CLIENT_RUNNING])
        tell_idle(teller, job);
    else if (job_is_batch(job) && listing->status == JOB_DEAD)
        add_finding(teller, IN_GENERAL, CONCERN_OK, "complete", "Job \"%s\" ended at %s, with %s complete.",
                    job->id, clock_of(teller, listing->status_time).text,
                    count_of(counts[CLIENT_COMPLETE], "allocation").text);
    else if (job_is_system(job) && !counts[CLIENT_RUNNING] && !counts[CLIENT_PENDING] &&
             !teller->account->findings.len && !teller->is_unsettled)
        add_finding(
            teller, IN_GENERAL, CONCERN_PROBLEM, "not-placed",
            "Job \"%s\" runs nowhere: no node that takes work is in its datacenters and pool and meets its "
            "constraints.",
            job->id);
    else
        tell_running(teller, job, census, wanted);
    if (job->type == JOB_SERVICE && !job->stop && counts[CLIENT_RUNNING] < wanted)
        teller->is_unsettled = true;
}

/* What an earlier version or a past hour did is history, unless it is why the job was reverted. */
static bool still_matters(const struct teller *teller, const struct listing *listing,
                          const struct deployment *failed, const struct allocation *allocation)
{
    if (listing->job->stop)
        return false;
    if (!allocation_is_terminal(allocation) || (failed && text_equal(allocation->deployment_id, failed->id)))
        return true;
    bool is_replaced = !text_is_empty(allocation->next_allocation);
    return allocation->job_index == listing->job_index &&
           (!is_replaced || teller->inquiry->now - end_of(allocation) < FAILURE_MEMORY);
}

void explain_job(const struct inquiry *inquiry, const struct listing *listing, struct account *out)
{
    struct teller teller =
        teller_start(inquiry, out, ABOUT_JOB, listing->namespace, listing->id, listing->job->name);
    const struct deployment *failed = standing_failure(teller.state, listing);
    AUTO(free_vec) struct roll current = {0}, past = {0};
    struct census census = {0};
    cursor_each (allocation, struct allocation,
                 state_job_allocations(teller.state, listing->namespace, listing->id)) {
        if (!listing_has_version(listing, allocation->job_index))
            continue;
        census.by_status[allocation->client_status]++;
        census.outdated +=
            allocation->client_status == CLIENT_RUNNING && allocation->job_index != listing->job_index;
        vec_push(still_matters(&teller, listing, failed, allocation) ? &current : &past, allocation);
    }
    tell_versions(&teller, listing);
    tell_evaluations(&teller, listing);
    tell_placement(&teller, listing, NULL);
    tell_most_troubled(&teller, &current);
    tell_status(&teller, listing, &census);

    AUTO(service_instances_clear) struct service_instances instances = {0};
    find_instances(
        teller.state,
        state_find(teller.state, &journals_table, JOURNALS_BY_JOB, KEY(listing->namespace, listing->id)),
        &instances);
    tell_services(&teller, &instances);
    tell_deployments(&teller, listing);

    allocations_add_newest_first(&current, &past);
    tell_timelines(&teller, &current, NULL);
    teller_finish(&teller);
}
