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
    {"PlacedCanaries", NULL, &type_strlist, AT(placed_canaries), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
const struct type type_deployment_group = STRUCT_TYPE(struct deployment_group, group_fields);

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
