/* The reconcilers: see scheduler/run.h. Each is for a job that exists and is not stopped. */
#pragma once

#include "scheduler/run.h"

/* Starts the version's deployment, if it needs one and has none. */
void reconcile_deployment(struct run *run);
/* For service and batch jobs: `count` instances. */
void reconcile_group(struct run *run, const struct task_group *group);
/* For system and sysbatch jobs: one instance on each node. */
void reconcile_system_group(struct run *run, const struct task_group *group);
