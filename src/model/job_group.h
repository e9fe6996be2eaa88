/* A task group: the tasks that are placed together as one allocation. */
#pragma once

#include "model/job_task.h"

/* A registry that neither confirms nor refuses a withdrawal holds a stop up for this long. */
#define WITHDRAWAL_LIMIT (10 * SECOND)

struct ephemeral_disk {
    uint64_t unset;
    bool sticky;
    bool migrate;
    int64_t size_mb;
};

struct mount_options {
    char *fs_type;
    struct strlist mount_flags;
};

struct volume_request {
    char *name;
    char *type; /* "host" or "csi" */
    char *source;
    bool read_only;
    char *access_mode, *attachment_mode;
    struct mount_options *mount_options;
    bool per_alloc;
};

struct group_consul {
    char *namespace;
};

/* In a canonical job `restart` and `ephemeral_disk` are never NULL. `reschedule` is NULL only in system
 * and sysbatch jobs, `migrate` is there in service jobs, and so is `update`, which system jobs may have. */
struct task_group {
    uint64_t unset;
    char *name;
    int64_t count;
    struct constraints constraints; /* Its own. The job's and its tasks' apply as well. */
    struct affinities affinities;
    VEC(struct task) tasks;
    struct spreads spreads;
    MAP(struct volume_request) volumes;
    struct restart_policy *restart;
    struct reschedule_policy *reschedule;
    struct ephemeral_disk *ephemeral_disk;
    struct update_strategy *update;
    struct migrate_strategy *migrate;
    struct networks networks; /* At most one. */
    struct strmap meta;
    struct services services;
    nanos shutdown_delay; /* These three are 0 where not given. */
    nanos stop_after_client_disconnect;
    nanos max_client_disconnect;
    struct scaling_policy *scaling;
    struct group_consul *consul;
    struct disconnect_strategy *disconnect;
};

/* NULL when there is none. */
const struct task *group_find_task(const struct task_group *group, const char *name);
enum network_mode group_network_mode(const struct task_group *group);

/* What one allocation of a canonical group needs at its peak. As in Nomad, tasks that run only before or
 * after the main ones do not add to them. */
struct group_needs {
    int64_t cpu, cores, memory_mb;
    int64_t memory_max_mb; /* A task without memory_max counts with its memory. */
    int64_t disk_mb;
};
struct group_needs group_needs(const struct task_group *group);

struct group_port {
    const struct port *port;
    const struct task *task; /* Whose resources.network has it; NULL for the group's network. */
};
struct group_ports {
    VEC_OF(struct group_port);
};
/* Adds every port: the group's, then each task's. Release the list with vec_clear. */
void group_list_ports(const struct task_group *group, struct group_ports *out);

extern const struct type type_task_group, type_volume_request;
