/* Variables: small secret maps, by namespace and path. */
#pragma once

#include "base/error.h"
#include "base/record.h"

struct job;

enum {
    VARIABLE_MAX_BYTES = 512 * 1024,
    VARIABLE_PATH_MAX = 128
};

/* The stored record has `sealed` and never `items`; one that is shown or sent has it the other way round. */
struct variable {
    struct record record;
    char *namespace, *path;
    nanos create_time, modify_time;
    struct strmap items;
    struct buf sealed;
};

extern const struct type type_variable;

int variable_check_path(const char *path, struct error *err);
int variable_check_items(const struct strmap *items, struct error *err);

/* The job that a task's variables are named after: for a launched or dispatched one, its parent. */
const char *variable_owner(const struct job *job);
/* A task reads nomad/jobs, and under it its job, its group and itself. */
bool variable_is_named_after(const char *path, const char *owner, const char *group, const char *task);
bool variable_is_for_task(const char *path, const struct job *job, const char *group, const char *task);

/* A node asks its servers, at CLUSTER_VARIABLES_PATH, for all that any task of one job may read. It must hold
 * an allocation of that job. The call blocks, for at most `wait`, while nothing is newer than `index`. */
#define CLUSTER_VARIABLES_PATH CLUSTER_PREFIX "/variables"

struct variables_query {
    char *namespace, *job_id;
    char *group, *task; /* Whose `granted` is wanted. */
    uint64_t index;
    nanos wait;
};

struct job_variables {
    uint64_t index;
    VEC(const struct variable *) variables; /* By path. */
    /* What policies add for the one task, in any namespace. Those that it may only list have no items. */
    VEC(const struct variable *) granted;
};

extern const struct type type_variables_query, type_job_variables;
