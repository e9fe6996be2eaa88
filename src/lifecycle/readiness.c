#include "lifecycle/readiness.h"

static const struct type type_verdict = ENUM_TYPE("", "healthy", "task-failed", "too-late");

#define AT(member) offsetof(struct readiness, member)
static const struct field readiness_fields[] = {
    {"Verdict", NULL, &type_verdict, AT(verdict)},
    {"Began", NULL, &type_int, AT(began)},
    {"WellSince", NULL, &type_int, AT(well_since)},
    {0},
};
#undef AT
const struct type type_readiness = STRUCT_TYPE(struct readiness, readiness_fields);

struct readiness_policy readiness_policy_of(const struct task_group *group, bool in_deployment)
{
    const struct update_strategy *update = group->update;
    const struct migrate_strategy *migrate = group->migrate;
    if (in_deployment && update && update->health_check != HEALTH_FROM_OPERATOR)
        return (struct readiness_policy){update->health_check, update->min_healthy_time,
                                         update->healthy_deadline};
    if (!in_deployment && migrate)
        return (struct readiness_policy){migrate->health_check, migrate->min_healthy_time,
                                         migrate->healthy_deadline};
    return (struct readiness_policy){HEALTH_FROM_NOTHING};
}

bool readiness_task_is_well(const struct task *task, const struct task_machine *machine)
{
    bool running = machine->phase == PHASE_RUNNING;
    bool completed = machine->phase == PHASE_DEAD && !machine->failed;
    switch (task_hook(task)) {
    case HOOK_NONE:
        return running;
    case HOOK_PRESTART:
        return task_is_sidecar(task) ? running : completed;
    case HOOK_POSTSTART:
        return running || (completed && !task_is_sidecar(task));
    case HOOK_POSTSTOP:
        return true;
    }
    abort();
}

static bool all_is_well(const struct readiness_input *input)
{
    if (input->machine->stage != STAGE_RUNNING)
        return false;
    vec_each (task, &input->machine->tasks)
        if (!readiness_task_is_well(group_find_task(input->group, task->name), task))
            return false;
    return input->checks_pass || input->policy.source == HEALTH_FROM_TASK_STATES;
}

static nanos healthy_at(const struct readiness *readiness, const struct readiness_input *input)
{
    return readiness->well_since ? nanos_add(readiness->well_since, input->policy.min_healthy_time)
                                 : NANOS_NEVER;
}

static nanos too_late_at(const struct readiness *readiness, const struct readiness_input *input)
{
    return nanos_add(readiness->began, input->policy.healthy_deadline);
}

bool readiness_is_open(const struct readiness *readiness, const struct readiness_input *input)
{
    return readiness->verdict == READINESS_UNJUDGED && input->policy.source != HEALTH_FROM_NOTHING &&
           !input->machine->is_ordered;
}

void readiness_step(struct readiness *readiness, const struct readiness_input *input)
{
    if (!readiness_is_open(readiness, input))
        return;
    if (!readiness->began)
        readiness->began = input->now;
    if (!all_is_well(input))
        readiness->well_since = 0;
    else if (!readiness->well_since)
        readiness->well_since = input->now;

    /* Health is asked about first, so that a step that comes late gives the verdict of a timely one. */
    if (input->machine->stage >= STAGE_STOPPING)
        readiness->verdict = READINESS_TASK_FAILED;
    else if (input->now >= healthy_at(readiness, input))
        readiness->verdict = READINESS_HEALTHY;
    else if (input->now >= too_late_at(readiness, input))
        readiness->verdict = READINESS_TOO_LATE;
}

nanos readiness_deadline(const struct readiness *readiness, const struct readiness_input *input)
{
    if (!readiness_is_open(readiness, input))
        return NANOS_NEVER;
    return MIN(healthy_at(readiness, input), too_late_at(readiness, input));
}
