/* stop_after_client_disconnect: stops the allocations that may run only while the servers are in reach.
 * It is the one case in which a node stops a task because of the control plane, and the job asked for it. */
#pragma once

#include "net/loop.h"

struct task_group;

/* A member of the node's context. Without such an allocation its timer is never set. */
struct silence {
    nanos begins;   /* When the next heartbeat is due, or the last one was. Monotonic. */
    nanos shortest; /* No running allocation's limit is lower. 0 for none. */
    struct timer timer;
};

void silence_postpone(struct silence *silence, nanos begins);
/* An allocation of that group has come, or has been updated. */
void silence_watch(struct silence *silence, const struct task_group *group);
