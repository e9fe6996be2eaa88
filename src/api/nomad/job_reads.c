#include "api/nomad/allocation_view.h"
#include "api/nomad/job_submit.h"
#include "api/nomad/stubs.h"
#include "model/job_diff.h"
#include "scheduler/children.h"

/* A parent's children are counted when asked for, so that no launch or exit rewrites its summary. */
static void write_summary(struct reading *reading, const struct listing *listing,
                          const struct job_summary *summary)
{
    struct job_summary shown = summary ? *summary : (struct job_summary){0};
    if (job_is_parent(listing->job)) {
        reading_find(reading, &listings_table, BY_KEY, KEY(listing->namespace));
        shown.children = summarize_children(reading->state, listing);
    }
    json_write(reading->json, &type_job_summary, &shown);
}

void write_job_stub(struct reading *reading, const void *record)
{
    const struct listing *listing = record;
    const struct job *job = listing->job;
    struct json_writer *json = reading->json;
    json_begin_object(json);
    json_write_only(json, &type_job, job, "ID", "ParentID", "Name", "Namespace", "Datacenters", "NodePool",
                    "Multiregion", "Type", "Priority", "Stop", "StatusDescription", "JobModifyIndex",
                    "SubmitTime");
    json_write_only(json, &type_listing, listing, "Status", "CreateIndex", "ModifyIndex");
    json_bool(json_key(json, "Periodic"), job->periodic != NULL);
    json_bool(json_key(json, "ParameterizedJob"), job->parameterized && !job->dispatched);
    json_key(json, "JobSummary");
    write_summary(reading, listing, state_summary(reading->state, job->namespace, job->id));
    if (http_query_flag(reading->request, "meta"))
        json_write_only(json, &type_job, job, "Meta");
    json_end_object(json);
}

static int list_jobs(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&listings_table, offsetof(struct listing, namespace),
                                          write_job_stub};
    reading_find(reading, &summaries_table, BY_KEY, NO_KEY);
    return reading_list(reading, &kind, err);
}

static void write_version(struct json_writer *json, const struct listing *listing, const struct job *version)
{
    AUTO(unref_record) struct job *shown = listing_show(listing, version);
    json_write(json, &type_job, shown);
}

/* Marking a version stable changes that version alone, so the versions are watched as well. */
static const struct listing *get_with_versions(struct reading *reading, struct error *err)
{
    const struct listing *listing = reading_get_job(reading, err);
    if (listing)
        reading_get(reading, &job_versions_table,
                    NUMBERED_KEY(listing->job_index, listing->namespace, listing->id));
    return listing;
}

static int read_job(struct reading *reading, struct error *err)
{
    const struct listing *listing = get_with_versions(reading, err);
    if (!listing)
        return -1;
    AUTO(unref_record) struct job *shown = listing_show(listing, listing->job);
    json_begin_object(reading->json);
    json_write_members(reading->json, &type_job, shown);
    write_next_launch(reading->json, shown);
    json_end_object(reading->json);
    return 0;
}

static int read_versions(struct reading *reading, struct error *err)
{
    const struct listing *listing = get_with_versions(reading, err);
    if (!listing)
        return error_of_kind(err, ERROR_NOT_FOUND, "job versions not found");
    struct job_history history = state_job_history(reading->state, listing);
    struct json_writer *json = reading->json;
    json_begin_object(json);
    json_begin_array(json_key(json, "Versions"));
    for (size_t i = 0; i < history.len; i++)
        write_version(json, listing, history.items[i]);
    json_end_array(json);

    json_key(json, "Diffs");
    if (http_query_flag(reading->request, "diffs") && history.len > 1) {
        json_begin_array(json);
        for (size_t i = 1; i < history.len; i++) {
            AUTO(job_diff_clear) struct job_diff diff = {0};
            job_diff(history.items[i], history.items[i - 1], true, &diff);
            json_write(json, &type_job_diff, &diff);
        }
        json_end_array(json);
    } else {
        json_null(json);
    }
    json_uint(json_key(json, "Index"), reading->index);
    json_end_object(json);
    return 0;
}

static int write_submission(struct reading *reading, const struct job_submission *submission)
{
    json_begin_object(reading->json);
    json_write_except(reading->json, &type_job_submission, submission, "CreateIndex", "ModifyIndex");
    json_end_object(reading->json);
    return 0;
}

/* That of the newest version which has one, since scaling and stopping make versions without. Or null. */
static int read_latest_submission(struct reading *reading, struct error *err)
{
    const struct listing *listing = reading_get_job(reading, err);
    if (!listing)
        return -1;
    struct job_history history = state_job_history(reading->state, listing);
    for (size_t i = 0; i < history.len; i++) {
        const struct job_submission *submission = state_submission(reading->state, history.items[i]);
        if (submission)
            return write_submission(reading, submission);
    }
    json_null(reading->json);
    return 0;
}

static int read_submission(struct reading *reading, struct error *err)
{
    uint64_t number = 0;
    if (text_equal(http_query(reading->request, "version"), "latest"))
        return read_latest_submission(reading, err);
    if (text_is_empty(http_query(reading->request, "version")))
        return error_of_kind(err, ERROR_INVALID, "say which version: ?version=0");
    if (http_query_as(reading->request, "version", &type_uint, &number, err) < 0)
        return -1;
    const struct listing *listing = reading_get_job(reading, NULL);
    const struct job *version = listing ? state_job_version(reading->state, listing, number) : NULL;
    const struct job_submission *submission = version ? state_submission(reading->state, version) : NULL;
    if (!submission)
        return error_of_kind(err, ERROR_NOT_FOUND, "job source not found");
    return write_submission(reading, submission);
}

static int read_summary(struct reading *reading, struct error *err)
{
    const struct listing *listing = reading_get_job(reading, err);
    if (!listing)
        return -1;
    write_summary(reading, listing,
                  reading_get(reading, &summaries_table, KEY(listing->namespace, listing->id)));
    return 0;
}

/* Those of a purged job of that name come only with ?all=. */
static int list_its_allocations(struct reading *reading, UNUSED struct error *err)
{
    const struct listing *listing = reading_get_job(reading, NULL);
    bool all = !listing || http_query_flag(reading->request, "all");
    struct key job = KEY(reading->namespace, http_param(reading->request, "id"));
    json_begin_array(reading->json);
    cursor_each (allocation, struct allocation,
                 reading_find(reading, &allocations_table, ALLOCATIONS_BY_JOB, job))
        if (all || listing_has_version(listing, allocation->job_index))
            write_allocation_stub(reading, allocation);
    json_end_array(reading->json);
    return 0;
}

static void write_group_scale(struct reading *reading, const struct listing *listing,
                              const struct task_group *group)
{
    int64_t placed = 0;
    int64_t running = 0;
    int64_t verdicts[VERDICT_UNHEALTHY + 1] = {0};
    struct key job = KEY(listing->namespace, listing->id);
    cursor_each (allocation, struct allocation,
                 reading_find(reading, &allocations_table, ALLOCATIONS_BY_JOB, job)) {
        if (allocation_is_terminal(allocation) || !text_equal(allocation->task_group, group->name))
            continue;
        placed++;
        running += allocation->client_status == CLIENT_RUNNING;
        verdicts[allocation_verdict(allocation)]++;
    }
    struct json_writer *json = reading->json;
    json_begin_object(json_key(json, group->name));
    json_int(json_key(json, "Desired"), group->count);
    json_int(json_key(json, "Placed"), placed);
    json_int(json_key(json, "Running"), running);
    json_int(json_key(json, "Healthy"), verdicts[VERDICT_HEALTHY]);
    json_int(json_key(json, "Unhealthy"), verdicts[VERDICT_UNHEALTHY]);
    json_write(json_key(json, "Events"), &type_scaling_events,
               map_find(&listing->scaling_events, group->name));
    json_end_object(json);
}

static int read_scale(struct reading *reading, struct error *err)
{
    const struct listing *listing = reading_get_job(reading, err);
    if (!listing)
        return -1;
    struct json_writer *json = reading->json;
    json_begin_object(json);
    json_string(json_key(json, "JobID"), listing->id);
    json_string(json_key(json, "Namespace"), listing->namespace);
    json_uint(json_key(json, "JobCreateIndex"), listing->record.create_index);
    json_uint(json_key(json, "JobModifyIndex"), listing->record.modify_index);
    json_bool(json_key(json, "JobStopped"), listing->job->stop);
    json_begin_object(json_key(json, "TaskGroups"));
    vec_each (group, &listing->job->groups)
        write_group_scale(reading, listing, group);
    json_end_object(json);
    json_end_object(json);
    return 0;
}

const struct route job_read_routes[] = {
    {METHOD_GET, "/v1/jobs", MAY_LIST_JOBS, READ(list_jobs)},
    {METHOD_GET, "/v1/job/*id", MAY_READ_JOB, READ(read_job)},
    {METHOD_GET, "/v1/job/*id/allocations", MAY_READ_JOB, READ(list_its_allocations)},
    {METHOD_GET, "/v1/job/*id/scale", MAY_READ_SCALE, READ(read_scale)},
    {METHOD_GET, "/v1/job/*id/submission", MAY_READ_JOB, READ(read_submission)},
    {METHOD_GET, "/v1/job/*id/summary", MAY_READ_JOB, READ(read_summary)},
    {METHOD_GET, "/v1/job/*id/versions", MAY_READ_JOB, READ(read_versions)},
    {0},
};
