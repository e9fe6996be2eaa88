/* The cgroups of an isolated run, on v1 or v2.
 *
 * They are described by a map to their folders: from each controller's name on v1, and from
 * "unified" on v2. Functions that only read or remove accept an empty map. */
#pragma once

#include "base/processes.h"
#include "model/keeper_protocol.h"

/* Moves this process to a cgroup that exists, given by its path from the root. Runs then nest under that. */
int cgroups_enter(const char *path, struct error *err);

/* Chooses the folders, and makes nothing. */
int cgroups_plan(const char *run_key, const struct keeper_limits *limits, struct strmap *cgroups,
                 struct error *err);
int cgroups_create(const struct strmap *cgroups, const struct keeper_limits *limits, struct error *err);
void cgroups_remove(const struct strmap *cgroups);

/* Joining has two steps, since a task has lost sight of /sys/fs/cgroup by the time it exists. */
struct cgroup_doors {
    VEC_OF(int);
};
int cgroups_open_doors(const struct strmap *cgroups, struct cgroup_doors *doors, struct error *err);
int cgroups_join(const struct cgroup_doors *doors, struct error *err);

void cgroups_list_members(const struct strmap *cgroups, struct pids *out);
bool cgroups_saw_oom_kill(const struct strmap *cgroups);
void cgroups_read_usage(const struct strmap *cgroups, struct keeper_usage *usage);
