#include "model/listing.h"

#define AT(member) offsetof(struct scaling_event, member)
static const struct field scaling_event_fields[] = {
    {"Time", NULL, &type_int, AT(time)},
    {"Count", NULL, POINTER_TO(&type_int), AT(count)},
    {"PreviousCount", NULL, &type_int, AT(previous_count)},
    {"Message", NULL, &type_string, AT(message)},
    {"EvalID", NULL, &type_string, AT(eval_id), .flags = FIELD_NULL_IF_EMPTY},
    {"Error", NULL, &type_bool, AT(error)},
    {"Meta", NULL, &type_value, AT(meta)},
    {"CreateIndex", NULL, &type_uint, AT(create_index)},
    {0},
};
#undef AT
const struct type type_scaling_event = STRUCT_TYPE(struct scaling_event, scaling_event_fields);
const struct type type_scaling_events = {
    .kind = TYPE_LIST, .size = sizeof(struct scaling_events), .element = &type_scaling_event};

#define AT(member) offsetof(struct listing, member)
static const struct field listing_fields[] = {
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"ID", NULL, &type_string, AT(id)},
    {"Job", NULL, SHARED(&type_job), AT(job), .flags = FIELD_NOT_STORED | FIELD_NOT_COMPARED},
    {"JobIndex", NULL, &type_uint, AT(job_index)},
    {"Status", NULL, &type_job_status, AT(status)},
    {"StatusTime", NULL, &type_int, AT(status_time)},
    {"ScalingEvents", NULL, MAP_TO(&type_scaling_events), AT(scaling_events)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_listing = STRUCT_TYPE(struct listing, listing_fields);

#define AT(member) offsetof(struct group_summary, member)
static const struct field group_summary_fields[] = {
    {"Queued", NULL, &type_int, AT(queued)},     {"Starting", NULL, &type_int, AT(starting)},
    {"Running", NULL, &type_int, AT(running)},   {"Unknown", NULL, &type_int, AT(unknown)},
    {"Complete", NULL, &type_int, AT(complete)}, {"Failed", NULL, &type_int, AT(failed)},
    {"Lost", NULL, &type_int, AT(lost)},         {0},
};
#undef AT
static const struct type type_group_summary = STRUCT_TYPE(struct group_summary, group_summary_fields);

#define AT(member) offsetof(struct children_summary, member)
static const struct field children_fields[] = {
    {"Pending", NULL, &type_int, AT(pending)},
    {"Running", NULL, &type_int, AT(running)},
    {"Dead", NULL, &type_int, AT(dead)},
    {0},
};
#undef AT
static const struct type type_children_summary = STRUCT_TYPE(struct children_summary, children_fields);

#define AT(member) offsetof(struct job_summary, member)
static const struct field summary_fields[] = {
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"Summary", NULL, MAP_TO(&type_group_summary), AT(groups)},
    {"Children", NULL, &type_children_summary, AT(children)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_job_summary = STRUCT_TYPE(struct job_summary, summary_fields);

#define AT(member) offsetof(struct job_submission, member)
static const struct field submission_fields[] = {
    {"Source", NULL, &type_string, AT(source)},
    {"Format", NULL, &type_string, AT(format)},
    {"Variables", NULL, &type_string, AT(variables)},
    {"VariableFlags", NULL, &type_strmap, AT(variable_flags)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"Version", NULL, &type_uint, AT(version)},
    {"JobModifyIndex", NULL, &type_uint, AT(job_index)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_job_submission = STRUCT_TYPE(struct job_submission, submission_fields);

struct job *listing_show(const struct listing *listing, const struct job *version)
{
    struct job *shown = record_edit(version);
    shown->status = listing->status;
    shown->record.create_index = listing->record.create_index;
    shown->record.modify_index = version->job_modify_index == listing->job_index
                                     ? listing->record.modify_index
                                     : version->record.modify_index;
    return shown;
}

bool listing_has_version(const struct listing *listing, uint64_t job_index)
{
    return listing && job_index >= listing->record.create_index;
}
