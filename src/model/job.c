#include "model/job.h"

#include "model/job_tables.h"

const struct type type_job_type = ENUM_TYPE("service", "batch", "system", "sysbatch");
const struct type type_job_status = ENUM_TYPE("pending", "running", "dead");
static const struct type type_payload_rule = ENUM_TYPE("optional", "required", "forbidden");

#define AT(member) offsetof(struct periodic, member)
static const struct field periodic_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"Spec", "cron", &type_string, AT(spec), .flags = FIELD_OPTIONAL},
    {"Specs", "crons", &type_strlist, AT(specs), .flags = NULLABLE},
    {"SpecType", NULL, &type_string, AT(spec_type), .flags = FIELD_OPTIONAL, .fallback = "cron"},
    {"ProhibitOverlap", "prohibit_overlap", &type_bool, AT(prohibit_overlap), .flags = FIELD_OPTIONAL},
    {"TimeZone", "time_zone", &type_string, AT(time_zone), .flags = FIELD_OPTIONAL, .fallback = "UTC"},
    {0},
};
#undef AT
const struct type type_periodic = STRUCT_TYPE_WITH_UNSET(struct periodic, periodic_fields);

#define AT(member) offsetof(struct parameterized, member)
static const struct field parameterized_fields[] = {
    {"Payload", "payload", &type_payload_rule, AT(payload), .flags = FIELD_OPTIONAL},
    {"MetaRequired", "meta_required", &type_strlist, AT(meta_required), .flags = NULLABLE},
    {"MetaOptional", "meta_optional", &type_strlist, AT(meta_optional), .flags = NULLABLE},
    {0},
};
#undef AT
const struct type type_parameterized = STRUCT_TYPE_WITH_UNSET(struct parameterized, parameterized_fields);

#define AT(member) offsetof(struct multiregion_strategy, member)
static const struct field multiregion_strategy_fields[] = {
    {"MaxParallel", "max_parallel", &type_int, AT(max_parallel), .flags = FIELD_OPTIONAL},
    {"OnFailure", "on_failure", &type_string, AT(on_failure), .flags = FIELD_OPTIONAL},
    {0},
};
#undef AT
static const struct type type_multiregion_strategy =
    STRUCT_TYPE_WITH_UNSET(struct multiregion_strategy, multiregion_strategy_fields);

#define AT(member) offsetof(struct multiregion_region, member)
static const struct field multiregion_region_fields[] = {
    {"Name", NULL, &type_string, AT(name), .flags = FIELD_LABEL},
    {"Count", "count", &type_int, AT(count), .flags = FIELD_OPTIONAL, .fallback = "1"},
    {"Datacenters", "datacenters", &type_strlist, AT(datacenters), .flags = NULLABLE},
    {"NodePool", "node_pool", &type_string, AT(node_pool)},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = NULLABLE},
    {0},
};
#undef AT
static const struct type type_multiregion_region =
    STRUCT_TYPE_WITH_UNSET(struct multiregion_region, multiregion_region_fields);

#define AT(member) offsetof(struct multiregion, member)
static const struct field multiregion_fields[] = {
    {"Strategy", "strategy", POINTER_TO(&type_multiregion_strategy), AT(strategy), .flags = FIELD_BLOCK},
    {"Regions", "region", LIST_OF(&type_multiregion_region), AT(regions), .flags = BLOCKS},
    {0},
};
#undef AT
static const struct type type_multiregion = STRUCT_TYPE(struct multiregion, multiregion_fields);

#define AT(member) offsetof(struct job, member)
static const struct field job_fields[] = {
    {"Region", "region", &type_string, AT(region), .flags = NULLABLE, .fallback = "global"},
    {"Namespace", "namespace", &type_string, AT(namespace), .flags = NULLABLE, .fallback = "default"},
    {"ID", "id", &type_string, AT(id), .flags = NULLABLE},
    {"Name", "name", &type_string, AT(name), .flags = NULLABLE},
    {"Type", "type", &type_job_type, AT(type), .flags = FIELD_OPTIONAL},
    {"Priority", "priority", &type_int, AT(priority), .flags = NULLABLE, .fallback = "50"},
    {"AllAtOnce", "all_at_once", &type_bool, AT(all_at_once), .flags = FIELD_OPTIONAL},
    {"Datacenters", "datacenters", &type_strlist, AT(datacenters), .flags = NULLABLE, .fallback = "[\"*\"]"},
    {"NodePool", "node_pool", &type_string, AT(node_pool), .flags = NULLABLE, .fallback = "default"},
    {"Constraints", "constraint", LIST_OF(&type_constraint), AT(constraints), .flags = BLOCKS},
    {"Affinities", "affinity", LIST_OF(&type_affinity), AT(affinities), .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"TaskGroups", "group", LIST_OF(&type_task_group), AT(groups), .flags = BLOCKS},
    {"Update", "update", POINTER_TO(&type_update_strategy), AT(update), .flags = FIELD_BLOCK},
    {"Multiregion", "multiregion", POINTER_TO(&type_multiregion), AT(multiregion), .flags = FIELD_BLOCK},
    {"Spreads", "spread", LIST_OF(&type_spread), AT(spreads), .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"Periodic", "periodic", POINTER_TO(&type_periodic), AT(periodic), .flags = FIELD_BLOCK},
    {"ParameterizedJob", "parameterized", POINTER_TO(&type_parameterized), AT(parameterized),
     .flags = FIELD_BLOCK},
    {"Reschedule", "reschedule", POINTER_TO(&type_reschedule_policy), AT(reschedule), .flags = FIELD_BLOCK},
    {"Migrate", "migrate", POINTER_TO(&type_migrate_strategy), AT(migrate), .flags = FIELD_BLOCK},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"ConsulToken", "consul_token", &type_string, AT(consul_token),
     .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"VaultToken", "vault_token", &type_string, AT(vault_token),
     .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"Stop", NULL, &type_bool, AT(stop), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"ParentID", NULL, &type_string, AT(parent_id), .flags = FIELD_OPTIONAL},
    {"Dispatched", NULL, &type_bool, AT(dispatched)},
    {"DispatchIdempotencyToken", NULL, &type_string, AT(dispatch_idempotency_token), .flags = FIELD_OPTIONAL},
    {"Payload", NULL, &type_bytes, AT(payload), .flags = NULLABLE},
    {"ConsulNamespace", NULL, &type_string, AT(consul_namespace), .flags = FIELD_OPTIONAL},
    {"VaultNamespace", NULL, &type_string, AT(vault_namespace), .flags = FIELD_OPTIONAL},
    {"NomadTokenID", NULL, &type_string, AT(nomad_token_id), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"Status", NULL, &type_job_status, AT(status), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"StatusDescription", NULL, &type_string, AT(status_description),
     .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"Stable", NULL, &type_bool, AT(stable), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"Version", NULL, &type_uint, AT(version), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"SubmitTime", NULL, &type_int, AT(submit_time), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    /* RECORD_FIELDS, but null in a job that is as its author wrote it. */
    {"CreateIndex", NULL, &type_uint, AT(record.create_index), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"ModifyIndex", NULL, &type_uint, AT(record.modify_index), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"JobModifyIndex", NULL, &type_uint, AT(job_modify_index), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"StandIn", NULL, &type_bool, AT(is_stand_in), .flags = FIELD_INTERNAL | FIELD_NOT_COMPARED},
    {0},
};
#undef AT
const struct type type_job = STRUCT_TYPE_WITH_UNSET(struct job, job_fields);

const struct task_group *job_find_group(const struct job *job, const char *name)
{
    vec_each (group, &job->groups)
        if (text_equal(group->name, name))
            return group;
    return NULL;
}

void job_merged_meta(const struct job *job, const struct task_group *group, const struct task *task,
                     struct strmap *out)
{
    strmap_set_all(out, &job->meta);
    strmap_set_all(out, &group->meta);
    if (task)
        strmap_set_all(out, &task->meta);
}

bool job_equal(const struct job *a, const struct job *b)
{
    return type_equal(&type_job, a, b);
}
