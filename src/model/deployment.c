#include "model/deployment.h"

const struct type type_deployment_status =
    ENUM_TYPE("running", "paused", "failed", "successful", "cancelled");

#define AT(member) offsetof(struct deployment_group, member)
static const struct field group_fields[] = {
    {"AutoRevert", NULL, &type_bool, AT(auto_revert)},
    {"AutoPromote", NULL, &type_bool, AT(auto_promote)},
    {"Promoted", NULL, &type_bool, AT(promoted)},
    {"ProgressDeadline", NULL, &type_duration, AT(progress_deadline)},
    {"RequireProgressBy", NULL, &type_time, AT(require_progress_by), .flags = FIELD_NULL_IF_EMPTY},
    {"DesiredTotal", NULL, &type_int, AT(desired_total)},
    {"DesiredCanaries", NULL, &type_int, AT(desired_canaries)},
    {"PlacedAllocs", NULL, &type_int, AT(placed)},
    {"HealthyAllocs", NULL, &type_int, AT(healthy)},
    {"UnhealthyAllocs", NULL, &type_int, AT(unhealthy)},
    {"HasDeferredWork", NULL, &type_bool, AT(has_deferred_work), .flags = FIELD_INTERNAL},
    {"PlacedCanaries", NULL, &type_strlist, AT(placed_canaries), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
static const struct type type_deployment_group = STRUCT_TYPE(struct deployment_group, group_fields);

enum {
    TURNS_MAX = 10
};

#define AT(member) offsetof(struct deployment_turn, member)
static const struct field turn_fields[] = {
    {"Time", NULL, &type_int, AT(time)},
    {"Status", NULL, &type_deployment_status, AT(status)},
    {"Text", NULL, &type_string, AT(text)},
    {0},
};
#undef AT
static const struct type type_turn = STRUCT_TYPE(struct deployment_turn, turn_fields);

#define AT(member) offsetof(struct deployment, member)
static const struct field deployment_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"JobVersion", NULL, &type_uint, AT(job_version)},
    {"JobModifyIndex", NULL, &type_uint, AT(job_modify_index)},
    {"JobSpecModifyIndex", NULL, &type_uint, AT(job_spec_modify_index)},
    {"JobCreateIndex", NULL, &type_uint, AT(job_create_index)},
    {"TaskGroups", NULL, MAP_TO(&type_deployment_group), AT(groups)},
    {"Status", NULL, &type_deployment_status, AT(status)},
    {"StatusDescription", NULL, &type_string, AT(status_description)},
    {"Turns", NULL, LIST_OF(&type_turn), AT(turns), .flags = FIELD_INTERNAL},
    {"EvalPriority", NULL, &type_int, AT(eval_priority)},
    {"CreateTime", NULL, &type_int, AT(create_time)},
    {"ModifyTime", NULL, &type_int, AT(modify_time), .flags = FIELD_NOT_COMPARED},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_deployment = STRUCT_TYPE(struct deployment, deployment_fields);

bool deployment_is_active(const struct deployment *deployment)
{
    return deployment &&
           (deployment->status == DEPLOYMENT_RUNNING || deployment->status == DEPLOYMENT_PAUSED);
}

const struct deployment_group *deployment_group(const struct deployment *deployment, const char *name)
{
    return deployment ? map_find(&deployment->groups, name) : NULL;
}

bool deployment_group_awaits_promotion(const struct deployment_group *group)
{
    return group && group->desired_canaries > 0 && !group->promoted;
}

bool deployment_awaits_promotion(const struct deployment *deployment)
{
    vec_each (group, &deployment->groups)
        if (deployment_group_awaits_promotion(&group->value))
            return true;
    return false;
}

void deployment_add_turn(struct deployment *deployment, const char *text, nanos now)
{
    if (deployment->turns.len >= TURNS_MAX) {
        free(deployment->turns.items[0].text);
        vec_remove(&deployment->turns, 0);
    }
    vec_push(&deployment->turns, (struct deployment_turn){now, deployment->status, text_dup(text)});
}

void deployment_group_extend(struct deployment_group *group, nanos now)
{
    if (group->progress_deadline > 0)
        group->require_progress_by = nanos_add(now, group->progress_deadline);
}

bool deployment_group_is_ready(const struct deployment_group *group)
{
    return group->healthy >=
           (deployment_group_awaits_promotion(group) ? group->desired_canaries : group->desired_total);
}

enum deployment_move deployment_next_move(const struct deployment *deployment, nanos *due)
{
    *due = NANOS_NEVER;
    if (deployment->status != DEPLOYMENT_RUNNING)
        return DEPLOYMENT_DO_NOTHING;

    bool all_ready = true, promotes_itself = true;
    nanos deadline = NANOS_NEVER;
    vec_each (entry, &deployment->groups) {
        const struct deployment_group *group = &entry->value;
        if (group->unhealthy > 0 && group->progress_deadline == 0) {
            *due = 0;
            return DEPLOYMENT_DO_FAIL_UNHEALTHY;
        }
        if (deployment_group_awaits_promotion(group)) {
            promotes_itself = promotes_itself && group->auto_promote && deployment_group_is_ready(group);
        }
        if (deployment_group_is_ready(group))
            continue;
        all_ready = false;
        if (group->require_progress_by)
            deadline = MIN(deadline, group->require_progress_by);
    }

    bool awaits_promotion = deployment_awaits_promotion(deployment);
    if (awaits_promotion ? promotes_itself : all_ready) {
        *due = 0;
        return awaits_promotion ? DEPLOYMENT_DO_PROMOTE : DEPLOYMENT_DO_SUCCEED;
    }
    *due = deadline;
    return deadline == NANOS_NEVER ? DEPLOYMENT_DO_NOTHING : DEPLOYMENT_DO_FAIL_LATE;
}
