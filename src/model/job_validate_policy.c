/* The rules for restart, reschedule, update, migrate, disconnect and scaling. */
#include "model/job_moves.h"
#include "model/job_validator.h"

#include <inttypes.h>

void validate_restart(const struct validator *v, const struct restart_policy *restart)
{
    require_range(v, &restart->attempts, "restart attempts", 0, INT32_MAX);
    require_duration(v, &restart->delay, "restart delay", 0);
    require_duration(v, &restart->interval, "restart interval", 5 * SECOND);
    if (restart->attempts == 0 && restart->mode == RESTART_MODE_DELAY)
        validator_refuse(v, &restart->mode,
                         "restart with 0 attempts needs mode \"fail\": \"delay\" goes on trying");
    if (restart->attempts > 0 && restart->delay > 0 &&
        nanos_times(restart->delay, restart->attempts) > restart->interval)
        validator_refuse(
            v, &restart->attempts, "%" PRId64 " restarts with a delay of %s do not fit in an interval of %s",
            restart->attempts, duration_text(restart->delay).text, duration_text(restart->interval).text);
}

/* The least interval that Nomad takes for the attempts: the longest delay below the ceiling, and then
 * every delay at the ceiling. */
static nanos time_for_attempts(const struct reschedule_policy *policy)
{
    if (policy->delay_function == DELAY_CONSTANT)
        return nanos_times(policy->delay, policy->attempts);
    nanos previous = 0, delay = policy->delay;
    for (int64_t attempt = 1; attempt < policy->attempts; attempt++) {
        nanos next = nanos_add(delay, policy->delay_function == DELAY_EXPONENTIAL ? delay : previous);
        if (next > policy->max_delay || next == NANOS_NEVER)
            return nanos_add(delay, nanos_times(policy->max_delay, policy->attempts - attempt));
        previous = delay;
        delay = next;
    }
    return delay;
}

static void validate_reschedule(const struct validator *v, const struct reschedule_policy *policy)
{
    if (v->job->type == JOB_SYSTEM) {
        validator_refuse(v, policy, "a system job cannot have a reschedule block");
        return;
    }
    if (policy->attempts <= 0 && !policy->unlimited)
        return;
    size_t errors_before = v->diagnostics->errors;
    if (policy->attempts > 0 && policy->unlimited)
        validator_refuse(v, &policy->attempts,
                         "reschedule has both a number of attempts and unlimited = true, "
                         "which is a service job's default: set unlimited = false");
    require_duration(v, &policy->delay, "reschedule delay", 5 * SECOND);
    if (policy->delay_function != DELAY_CONSTANT)
        require_duration(v, &policy->max_delay, "reschedule max_delay", MAX(policy->delay, 5 * SECOND));
    if (policy->unlimited)
        return;
    require_duration(v, &policy->interval, "reschedule interval", 15 * SECOND);
    if (v->diagnostics->errors == errors_before &&
        time_for_attempts(policy) > policy->interval - (policy->delay_function == DELAY_CONSTANT ? 0 : 1))
        validator_refuse(v, &policy->attempts,
                         "%" PRId64 " reschedule attempts need an interval beyond %s, and it is %s",
                         policy->attempts, duration_text(time_for_attempts(policy)).text,
                         duration_text(policy->interval).text);
}

static void validate_update_times(const struct validator *v, const struct update_strategy *update)
{
    require_duration(v, &update->stagger, "stagger", 1);
    require_duration(v, &update->min_healthy_time, "min_healthy_time", 0);
    require_duration(v, &update->healthy_deadline, "healthy_deadline", 1);
    require_duration(v, &update->progress_deadline, "progress_deadline", 0);
    if (update->min_healthy_time >= update->healthy_deadline)
        validator_refuse(v, &update->min_healthy_time,
                         "min_healthy_time (%s) must be less than healthy_deadline (%s), or no instance "
                         "could become healthy",
                         duration_text(update->min_healthy_time).text,
                         duration_text(update->healthy_deadline).text);
    if (update->progress_deadline > 0 && update->healthy_deadline >= update->progress_deadline)
        validator_refuse(v, &update->healthy_deadline,
                         "healthy_deadline (%s) must be less than progress_deadline (%s), or the deployment "
                         "would fail while an instance still has time",
                         duration_text(update->healthy_deadline).text,
                         duration_text(update->progress_deadline).text);
}

static void validate_update(const struct validator *v, const struct update_strategy *update)
{
    const struct task_group *group = v->group;
    if (job_is_batch(v->job)) {
        validator_refuse(v, update, "a %s job cannot have an update block",
                         enum_name(&type_job_type, v->job->type));
        return;
    }
    require_range(v, &update->max_parallel, "max_parallel", 0, INT32_MAX);
    require_range(v, &update->canary, "canary", 0, JOB_MAX_ALLOCATIONS);
    if (update->health_check == HEALTH_FROM_NOTHING)
        validator_refuse(v, &update->health_check,
                         "health_check is \"checks\", \"task_states\" or \"manual\"");
    if (update->auto_promote && update->canary == 0)
        validator_refuse(v, &update->auto_promote,
                         "auto_promote has nothing to promote without canary = 1 or more");
    validate_update_times(v, update);
    if (update->max_parallel > group->count && group->count > 1 && v->job->type == JOB_SERVICE)
        validator_warn(v, &update->max_parallel,
                       "max_parallel (%" PRId64 ") is more than count (%" PRId64
                       "), so an update replaces every instance at once",
                       update->max_parallel, group->count);
}

static void validate_migrate(const struct validator *v, const struct migrate_strategy *migrate)
{
    if (v->job->type != JOB_SERVICE) {
        validator_refuse(v, migrate, "only a service job can have a migrate block");
        return;
    }
    require_range(v, &migrate->max_parallel, "migrate max_parallel", 0, INT32_MAX);
    if (migrate->health_check == HEALTH_FROM_OPERATOR ||
        (migrate->health_check == HEALTH_FROM_NOTHING && migrate->max_parallel > 0))
        validator_refuse(v, &migrate->health_check, "migrate health_check is \"checks\" or \"task_states\"");
    require_duration(v, &migrate->min_healthy_time, "migrate min_healthy_time", 0);
    require_duration(v, &migrate->healthy_deadline, "migrate healthy_deadline",
                     MAX(migrate->min_healthy_time, 0));
}

static void validate_disconnect(const struct validator *v, const struct task_group *group)
{
    require_duration(v, &group->max_client_disconnect, "max_client_disconnect", 0);
    require_duration(v, &group->stop_after_client_disconnect, "stop_after_client_disconnect", 0);
    if (group->max_client_disconnect && group->stop_after_client_disconnect)
        validator_refuse(v, &group->stop_after_client_disconnect,
                         "a group cannot have both max_client_disconnect and stop_after_client_disconnect");
    if (group->stop_after_client_disconnect && job_is_system(v->job))
        validator_refuse(v, &group->stop_after_client_disconnect,
                         "only service and batch jobs can have stop_after_client_disconnect");
    const struct disconnect_strategy *disconnect = group->disconnect;
    if (!disconnect)
        return;
    require_choice(v, &disconnect->reconcile, "reconcile",
                   CHOICES("best_score", "keep_original", "keep_replacement", "longest_running"));
    if ((disconnect->lost_after && disconnect->lost_after != group->max_client_disconnect) ||
        (disconnect->stop_on_client_after &&
         disconnect->stop_on_client_after != group->stop_after_client_disconnect))
        validator_refuse(v, disconnect,
                         "disconnect contradicts max_client_disconnect or stop_after_client_disconnect");
}

static void validate_drain_order(const struct validator *v, const struct task_group *group)
{
    const char *order = group_drain_order(v->job, group);
    if (order && !text_equal(order, DRAIN_START_FIRST) && !text_equal(order, DRAIN_STOP_FIRST))
        validator_refuse(v, group,
                         "meta " DRAIN_ORDER_KEY " must be \"" DRAIN_START_FIRST "\" or \"" DRAIN_STOP_FIRST
                         "\", not \"%s\"",
                         order);
    else if (text_equal(order, DRAIN_START_FIRST) && group->ephemeral_disk->migrate)
        validator_warn(v, group,
                       "a drain stops the old copy first despite " DRAIN_ORDER_KEY
                       ", since ephemeral_disk.migrate can only copy data that is at rest");
}

static void validate_scaling(const struct validator *v, const struct scaling_policy *scaling)
{
    require_choice(v, &scaling->type, "a group's scaling type", CHOICES("horizontal"));
    require_range(v, &scaling->min, "scaling min", 0, JOB_MAX_ALLOCATIONS);
    if (scaling->max < 0)
        validator_refuse(v, &scaling->max, "scaling needs a max");
    else if (scaling->max < scaling->min)
        validator_refuse(v, &scaling->max, "scaling max is less than min");
    else
        require_range(v, &v->group->count, "with this scaling block, count", scaling->min, scaling->max);
}

void validate_group_policies(const struct validator *v)
{
    const struct task_group *group = v->group;
    validate_restart(v, group->restart);
    if (group->reschedule)
        validate_reschedule(v, group->reschedule);
    if (group->update)
        validate_update(v, group->update);
    if (group->migrate)
        validate_migrate(v, group->migrate);
    if (group->scaling)
        validate_scaling(v, group->scaling);
    validate_disconnect(v, group);
    validate_drain_order(v, group);
}
