#include "model/job_moves.h"

const char *group_drain_order(const struct job *job, const struct task_group *group)
{
    const char *own = strmap_get(&group->meta, DRAIN_ORDER_KEY);
    return own ? own : strmap_get(&job->meta, DRAIN_ORDER_KEY);
}

bool group_drains_start_first(const struct job *job, const struct task_group *group)
{
    if (job->type != JOB_SERVICE || group->ephemeral_disk->migrate)
        return false;
    const char *order = group_drain_order(job, group);
    return order ? text_equal(order, DRAIN_START_FIRST) : group->update && group->update->canary > 0;
}

/* At the worst, each task is stopped after the one before. */
static nanos longest_stop(const struct task_group *group)
{
    nanos total = nanos_add(WITHDRAWAL_LIMIT, group->shutdown_delay);
    vec_each (task, &group->tasks)
        total = nanos_add(total, nanos_add(task->shutdown_delay, task->kill_timeout));
    return total;
}

nanos group_disconnect_patience(const struct task_group *group)
{
    if (group->stop_after_client_disconnect)
        return nanos_add(group->stop_after_client_disconnect, longest_stop(group));
    return group->max_client_disconnect;
}

bool group_replaces_unknown(const struct task_group *group)
{
    return !group->stop_after_client_disconnect && (!group->disconnect || group->disconnect->replace);
}
