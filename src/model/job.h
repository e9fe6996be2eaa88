/* A job, with the fields and the JSON of Nomad's API.
 *
 * A job is first as its author wrote it (job_parse, or json_decode into a record_new(&type_job)), with
 * gaps. job_canonicalize fills them, job_validate judges the result, and only then is it stored. One
 * stored job is one version: it never changes, and allocations share it by reference.
 *
 * Any string may be NULL, which reads as "" (base/text.h), except that in a valid job the job's id, name,
 * namespace, region and node_pool, and the names of groups, tasks, drivers, ports, services and checks
 * never are. */
#pragma once

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/record.h"
#include "model/job_group.h"

enum {
    JOB_MAX_BYTES = 1 << 20,
    JOB_MAX_ALLOCATIONS = 100000,
    JOB_NAME_MAX = 240, /* Bytes. A task's log files add a suffix, and a file's name holds 255. */
};

enum job_type {
    JOB_SERVICE,
    JOB_BATCH,
    JOB_SYSTEM,
    JOB_SYSBATCH
};

enum job_status {
    JOB_PENDING,
    JOB_RUNNING,
    JOB_DEAD
};

struct periodic {
    uint64_t unset;
    bool enabled;
    char *spec;           /* `cron` */
    struct strlist specs; /* `crons`. A valid job has one of the two. */
    char *spec_type;
    bool prohibit_overlap;
    char *time_zone;
};

enum payload_rule {
    PAYLOAD_OPTIONAL,
    PAYLOAD_REQUIRED,
    PAYLOAD_FORBIDDEN
};

struct parameterized {
    uint64_t unset;
    enum payload_rule payload;
    struct strlist meta_required, meta_optional;
};

struct multiregion_strategy {
    uint64_t unset;
    int64_t max_parallel;
    char *on_failure;
};

struct multiregion_region {
    uint64_t unset;
    char *name;
    int64_t count;
    struct strlist datacenters;
    char *node_pool;
    struct strmap meta;
};

struct multiregion {
    struct multiregion_strategy *strategy;
    VEC(struct multiregion_region) regions;
};

struct job {
    struct record record;
    uint64_t unset;
    char *region;
    char *namespace;
    char *id;
    char *name;
    enum job_type type;
    int64_t priority;
    bool all_at_once;
    struct strlist datacenters; /* May hold wildcards. */
    char *node_pool;
    struct constraints constraints;
    struct affinities affinities;
    VEC(struct task_group) groups;
    struct update_strategy *update; /* Never NULL in a canonical job, but read the group's. */
    struct multiregion *multiregion;
    struct spreads spreads;
    struct periodic *periodic;
    struct parameterized *parameterized;
    struct reschedule_policy *reschedule; /* Both are NULL in a canonical job: groups have them. */
    struct migrate_strategy *migrate;
    struct strmap meta;
    char *consul_token, *vault_token; /* job_canonicalize drops both. */
    char *consul_namespace, *vault_namespace;

    /* Set on the children of periodic and parameterized jobs. */
    char *parent_id;
    bool dispatched;
    char *dispatch_idempotency_token;
    struct buf payload;

    /* The server's bookkeeping, which job_equal ignores. */
    bool stop; /* Compare it yourself: submitting a stopped job again starts it. */
    char *nomad_token_id;
    enum job_status status;
    char *status_description;
    bool stable;
    uint64_t version;
    nanos submit_time;
    uint64_t job_modify_index;
    bool is_stand_in; /* See job_stand_in.h. */
};

extern const struct type type_job, type_periodic, type_parameterized;
extern const struct type type_job_type, type_job_status; /* For enum_name. */

/* Fills every gap as Nomad's server would: defaults, inheritance from job to group to task, names of
 * services and checks, Connect sidecar tasks with their ports. Doing it twice changes nothing more. */
void job_canonicalize(struct job *job);

/* Where the parts of a parsed job are in its file: see job_parse.h. */
struct job_origin;

/* Reports all that is wrong with a canonical job, what muster cannot run, and warnings. With an origin
 * (it may be NULL) each has its place in the file. Returns -1 if there was an error. */
int job_validate(const struct job *job, const struct job_origin *origin, struct diagnostics *diagnostics);

/* NULL when there is none. */
const struct task_group *job_find_group(const struct job *job, const char *name);

/* Adds the meta of the job, then the group, then the task (which may be NULL). */
void job_merged_meta(const struct job *job, const struct task_group *group, const struct task *task,
                     struct strmap *out);

static inline bool job_is_batch(const struct job *job)
{
    return job->type == JOB_BATCH || job->type == JOB_SYSBATCH;
}

static inline bool job_is_system(const struct job *job)
{
    return job->type == JOB_SYSTEM || job->type == JOB_SYSBATCH;
}

/* Whether it runs nothing itself, and only launches children. */
static inline bool job_is_parent(const struct job *job)
{
    return job->periodic || (job->parameterized && !job->dispatched);
}

/* Whether two canonical jobs specify the same. Bookkeeping, `stop` included, does not count. */
bool job_equal(const struct job *a, const struct job *b);

/* Whether moving an allocation of the named group from one version to the other needs new processes.
 * Otherwise it is updated in place, as it is for every edit of a service or a check. True when either
 * version lacks the group. Whether the node still meets the constraints is the scheduler's question. */
bool job_change_is_destructive(const struct job *before, const struct job *after, const char *group);
