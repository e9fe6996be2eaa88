#include "scheduler/reconcile.h"

#include "scheduler/deployment_operations.h"

static bool is_deployed(const struct task_group *group)
{
    return group->count > 0 && group->update && group->update->max_parallel > 0;
}

static struct deployment_group plan_group(struct run *run, const struct task_group *group)
{
    const struct update_strategy *update = group->update;
    struct deployment_group planned = {
        .auto_revert = update->auto_revert,
        .auto_promote = update->auto_promote,
        .progress_deadline = update->progress_deadline,
        .desired_total = group->count,
    };
    vec_each (entry, run_allocations(run, group->name)) {
        const struct allocation *allocation = *entry;
        if (allocation_is_terminal(allocation) || allocation_is_superseded(allocation) ||
            run_is_unpromoted_canary(run, allocation))
            continue;
        /* An update is timed from now. A first run may wait for room, so its first placement starts the
         * clock. */
        deployment_group_extend(&planned, run->tx->now);
        if (update->canary > 0 && !planned.desired_canaries && !run_can_update_in_place(run, allocation))
            planned.desired_canaries = update->canary;
    }
    run_end_group(run);
    return planned;
}

void reconcile_deployment(struct run *run)
{
    const struct job *job = run->job;
    if (job->type != JOB_SERVICE || run->deployment_id)
        return;
    AUTO(unref_record) struct deployment *deployment = record_new(&type_deployment);
    vec_each (group, &job->groups)
        if (is_deployed(group))
            *map_put(&deployment->groups, group->name) = plan_group(run, group);
    if (deployment->groups.len == 0)
        return;

    deployment->id = text_dup(random_uuid(run->tx->random).text);
    deployment->namespace = text_dup(job->namespace);
    deployment->job_id = text_dup(job->id);
    deployment->job_version = job->version;
    deployment->job_modify_index = deployment->job_spec_modify_index = job->job_modify_index;
    deployment->job_create_index = run->listing->record.create_index;
    deployment->eval_priority = run->evaluation->priority;
    deployment->create_time = deployment->modify_time = run->tx->now;
    deployment_describe(deployment);
    run->deployment_id = text_dup(deployment->id);
    batch_put(&run->tx->batch, &deployments_table, TAKE(deployment));
}
