#include "api/nomad/requests.h"

#define AT(member) offsetof(struct job_request, member)
static const struct field job_fields[] = {
    {"Job", NULL, SHARED(&type_job), AT(job)},
    {"Submission", NULL, POINTER_TO(&type_job_submission), AT(submission), .flags = FIELD_OMIT_EMPTY},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"EnforceIndex", NULL, &type_bool, AT(enforce_index)},
    {"JobModifyIndex", NULL, &type_uint, AT(job_modify_index)},
    {"PreserveCounts", NULL, &type_bool, AT(preserve_counts)},
    {"EvalPriority", NULL, &type_int, AT(eval_priority)},
    {"Diff", NULL, &type_bool, AT(diff)},
    {0},
};
#undef AT
const struct type type_job_request = STRUCT_TYPE(struct job_request, job_fields);

#define AT(member) offsetof(struct parse_request, member)
static const struct field parse_fields[] = {
    {"JobHCL", NULL, &type_string, AT(job_hcl)},
    {"Variables", NULL, &type_string, AT(variables)},
    {"HCLv1", NULL, &type_bool, AT(hcl1)},
    {"Canonicalize", NULL, &type_bool, AT(canonicalize)},
    {0},
};
#undef AT
const struct type type_parse_request = STRUCT_TYPE(struct parse_request, parse_fields);

static const struct field option_fields[] = {
    {"ForceReschedule", NULL, &type_bool, offsetof(struct evaluation_options, force_reschedule)},
    {0},
};
static const struct type type_evaluation_options = STRUCT_TYPE(struct evaluation_options, option_fields);

#define AT(member) offsetof(struct version_request, member)
static const struct field version_fields[] = {
    {"JobID", NULL, &type_string, AT(job_id)},
    {"JobVersion", NULL, &type_uint, AT(job_version)},
    {"EnforcePriorVersion", NULL, POINTER_TO(&type_uint), AT(prior_version)},
    {"VaultToken", NULL, &type_string, AT(vault_token), .flags = FIELD_OMIT_EMPTY},
    {"Stable", NULL, &type_bool, AT(stable)},
    {"EvalOptions", NULL, &type_evaluation_options, AT(options)},
    {0},
};
#undef AT
const struct type type_version_request = STRUCT_TYPE(struct version_request, version_fields);

static const struct field scale_fields[] = {
    {"Target", NULL, &type_strmap, offsetof(struct scale_request, target)},
    {"Event", NULL, &type_scaling_event, offsetof(struct scale_request, event), .flags = FIELD_INLINE},
    {0},
};
const struct type type_scale_request = STRUCT_TYPE(struct scale_request, scale_fields);

#define AT(member) offsetof(struct deployment_request, member)
static const struct field deployment_fields[] = {
    {"DeploymentID", NULL, &type_string, AT(deployment_id)},
    {"All", NULL, &type_bool, AT(all)},
    {"Pause", NULL, &type_bool, AT(pause)},
    {"Groups", NULL, &type_strlist, AT(groups)},
    {"HealthyAllocationIDs", NULL, &type_strlist, AT(healthy)},
    {"UnhealthyAllocationIDs", NULL, &type_strlist, AT(unhealthy)},
    {0},
};
#undef AT
const struct type type_deployment_request = STRUCT_TYPE(struct deployment_request, deployment_fields);

static const struct field eligibility_fields[] = {
    {"NodeID", NULL, &type_string, offsetof(struct eligibility_request, node_id)},
    {"Eligibility", NULL, &type_string, offsetof(struct eligibility_request, eligibility)},
    {0},
};
const struct type type_eligibility_request = STRUCT_TYPE(struct eligibility_request, eligibility_fields);

#define AT(member) offsetof(struct drain_request, member)
static const struct field drain_fields[] = {
    {"NodeID", NULL, &type_string, AT(node_id)},
    {"DrainSpec", NULL, POINTER_TO(&type_drain_spec), AT(spec)},
    {"MarkEligible", NULL, &type_bool, AT(mark_eligible)},
    {"Meta", NULL, &type_strmap, AT(meta)},
    {0},
};
#undef AT
const struct type type_drain_request = STRUCT_TYPE(struct drain_request, drain_fields);

static const struct field node_meta_fields[] = {
    {"NodeID", NULL, &type_string, offsetof(struct node_meta_request, node_id)},
    {"Meta", NULL, &type_value, offsetof(struct node_meta_request, meta)},
    {0},
};
const struct type type_node_meta_request = STRUCT_TYPE(struct node_meta_request, node_meta_fields);

#define AT(member) offsetof(struct job_verdict, member)
static const struct field verdict_fields[] = {
    {"DriverConfigValidated", NULL, &type_bool, AT(driver_config_validated)},
    {"ValidationErrors", NULL, &type_strlist, AT(errors), .flags = FIELD_NULL_IF_EMPTY},
    {"Error", NULL, &type_string, AT(error)},
    {"Warnings", NULL, &type_string, AT(warnings)},
    {0},
};
#undef AT
const struct type type_job_verdict = STRUCT_TYPE(struct job_verdict, verdict_fields);

const char *job_request_namespace(const struct job_request *request, const char *from_query)
{
    const char *own = request->job ? request->job->namespace : NULL;
    return text_or(from_query, text_or(request->namespace, text_or(own, "default")));
}
