/* What an allocation looks like at one moment, as far as its services care. The entries that should
 * exist are a function of this alone, so all of it must come out the same after a restart of the
 * agent. A view borrows everything that it points at. */
#pragma once

#include "model/task_env.h"

struct driver_network;

struct task_view {
    const struct task *task;
    bool running;   /* Its process is alive, as far as the node knows. */
    bool withdrawn; /* It is about to be stopped or restarted, so its services go first. */
    bool finished;  /* It has ended, and no restart is due. */
    /* Monotonic time of its latest Started event, and 0 before the first. A new value is a new run. */
    nanos started_at;
    const struct driver_network *network; /* May be NULL. */
};

struct allocation_view {
    const struct allocation *allocation; /* Gives the ID, the job, the group and the ports. */
    bool canary;                         /* And not yet promoted. */
    bool network_ready;                  /* The group's services are wanted from here on. */
    bool withdrawn;                      /* The group's services go, whatever its tasks do. */
    const char *address;                 /* Inside its network namespace, or NULL without one. */
    const char *directory;               /* On the host. It exists once the network is ready. */
    VEC(struct task_view) tasks;         /* One for each task of the group. */

    /* Builds a task's environment, or with NULL the group's. Called only for one that has services. */
    struct task_env (*environment)(void *context, const struct task *task);
    void *context;
};
