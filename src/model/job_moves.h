/* What a job asks for when one of its nodes is drained or cut off. */
#pragma once

#include "model/job.h"

/* In the meta of a group or of its job, since Nomad's CLI would refuse a key of our own. */
#define DRAIN_ORDER_KEY "muster_drain"
#define DRAIN_START_FIRST "start-first"
#define DRAIN_STOP_FIRST "stop-first"

/* As written, or NULL. */
const char *group_drain_order(const struct job *job, const struct task_group *group);
/* Whether a drain may run the replacement beside the old copy. */
bool group_drains_start_first(const struct job *job, const struct task_group *group);

/* How long an allocation is unknown, and not yet lost, after its node has missed a heartbeat. May be 0. */
nanos group_disconnect_patience(const struct task_group *group);
/* Whether another is started meanwhile. */
bool group_replaces_unknown(const struct task_group *group);
