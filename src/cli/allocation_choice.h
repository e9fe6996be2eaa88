/* Which allocation and task a command means. */
#pragma once

#include "cli/client.h"

#define TASK_FLAG                                                \
    {                                                            \
        "task", "NAME", "The task, where the group has several." \
    }
#define JOB_FLAG                                                                                           \
    {                                                                                                      \
        "job", NULL, "The first operand is a job: take one of its allocations, a running one if possible." \
    }

/* By the first operand, which with -job names a job. */
int choose_allocation(struct client *client, struct value *allocation);
/* Checks `name` against the group's tasks; without one, takes the only task. Borrowed from either. */
const char *choose_task(struct client *client, const struct value *allocation, const char *name);
