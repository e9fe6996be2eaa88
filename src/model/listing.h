/* What the servers keep about a job besides its versions.
 *
 * A version (struct job) is large and stored once. Whatever changes while it runs lives in these small
 * records, so that a change of status never rewrites it. */
#pragma once

#include "model/job.h"

struct scaling_event {
    nanos time;
    int64_t *count; /* NULL when the event only leaves a note. */
    int64_t previous_count;
    char *message, *eval_id;
    bool error;
    struct value meta;
    uint64_t create_index;
};

struct scaling_events {
    VEC_OF(struct scaling_event); /* Newest first. */
};

/* A job that exists. Its indexes and `status` are the job's CreateIndex, ModifyIndex and Status. */
struct listing {
    struct record record;
    char *namespace, *id;
    const struct job *job; /* The current version, restored by `job_index` as an allocation's is. */
    uint64_t job_index;
    enum job_status status;
    nanos status_time;
    MAP(struct scaling_events) scaling_events; /* By group. */
};

struct group_summary {
    int64_t queued, starting, running, unknown; /* Now. */
    int64_t complete, failed, lost;             /* Ever. */
};

struct job_summary {
    struct record record;
    char *namespace, *job_id;
    MAP(struct group_summary) groups;
    struct children_summary {
        int64_t pending, running, dead;
    } children;
};

/* The file that a version was made from. */
struct job_submission {
    struct record record;
    char *source, *format, *variables;
    struct strmap variable_flags;
    char *namespace, *job_id;
    uint64_t version, job_index;
};

extern const struct type type_listing, type_scaling_event, type_scaling_events, type_job_summary,
    type_job_submission;

/* A version as the API shows it, with the job's status and CreateIndex. The caller owns the copy. */
struct job *listing_show(const struct listing *listing, const struct job *version);

/* Whether that version belongs to this job, and not to an earlier one of its name that was purged.
 * False for a NULL listing. */
bool listing_has_version(const struct listing *listing, uint64_t job_index);
