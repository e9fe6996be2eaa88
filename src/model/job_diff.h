/* The difference between two versions of a job, in the shape of Nomad's plan. */
#pragma once

#include "model/job.h"

enum diff_type {
    DIFF_NONE,
    DIFF_ADDED,
    DIFF_DELETED,
    DIFF_EDITED
};

struct field_diff {
    enum diff_type type;
    char *name;
    char *before, *after;
    struct strlist annotations;
};
struct field_diffs {
    VEC_OF(struct field_diff);
};

struct object_diffs {
    VEC_OF(struct object_diff);
};
struct object_diff {
    enum diff_type type;
    char *name;
    struct field_diffs fields;
    struct object_diffs objects;
};

struct task_diff {
    enum diff_type type;
    char *name;
    struct field_diffs fields;
    struct object_diffs objects;
    struct strlist annotations;
};

struct group_diff {
    enum diff_type type;
    char *name;
    struct field_diffs fields;
    struct object_diffs objects;
    VEC(struct task_diff) tasks;
    MAP(uint64_t) updates; /* The scheduler's counts, which the caller adds: "create", "ignore"... */
};

struct job_diff {
    enum diff_type type;
    char *id;
    struct field_diffs fields;
    struct object_diffs objects;
    VEC(struct group_diff) groups;
};

extern const struct type type_job_diff, type_object_diff;
DEFINE_CLEAR(job_diff_clear, struct job_diff, type_job_diff)

/* Compares two canonical jobs, either of which may be NULL, into a zeroed `out`. With `contextual`, an
 * edited object also lists its unchanged fields. Nomad asks for that in both plan and history. */
void job_diff(const struct job *before, const struct job *after, bool contextual, struct job_diff *out);

/* Adds a plan's notes to counts and tasks: "forces create", "forces in-place update" and so on. */
void job_diff_annotate(struct job_diff *diff);
