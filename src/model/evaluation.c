#include "model/evaluation.h"

const struct type type_evaluation_status = ENUM_TYPE("pending", "blocked", "complete", "failed", "canceled");
const struct type type_evaluation_trigger =
    ENUM_TYPE("job-register", "job-deregister", "job-scaling", "periodic-job", "node-update", "node-drain",
              "alloc-stop", "alloc-failure", "queued-allocs", "rolling-update", "deployment-watcher",
              "reconnect", "max-disconnect-timeout");

#define AT(member) offsetof(struct evaluation, member)
static const struct field evaluation_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"Type", NULL, &type_string, AT(type)},
    {"Priority", NULL, &type_int, AT(priority)},
    {"TriggeredBy", NULL, &type_evaluation_trigger, AT(triggered_by)},
    {"JobModifyIndex", NULL, &type_uint, AT(job_modify_index), .flags = FIELD_OMIT_EMPTY},
    {"NodeID", NULL, &type_string, AT(node_id), .flags = FIELD_OMIT_EMPTY},
    {"DeploymentID", NULL, &type_string, AT(deployment_id), .flags = FIELD_OMIT_EMPTY},
    {"ForceReschedule", NULL, &type_bool, AT(force_reschedule), .flags = FIELD_INTERNAL},
    {"NoShutdownDelay", NULL, &type_bool, AT(no_shutdown_delay), .flags = FIELD_INTERNAL},
    {"Status", NULL, &type_evaluation_status, AT(status)},
    {"StatusDescription", NULL, &type_string, AT(status_description), .flags = FIELD_OMIT_EMPTY},
    {"WaitUntil", NULL, &type_time, AT(wait_until), .flags = FIELD_OMIT_EMPTY},
    {"PreviousEval", NULL, &type_string, AT(previous_eval), .flags = FIELD_OMIT_EMPTY},
    {"NextEval", NULL, &type_string, AT(next_eval), .flags = FIELD_OMIT_EMPTY},
    {"BlockedEval", NULL, &type_string, AT(blocked_eval), .flags = FIELD_OMIT_EMPTY},
    {"FailedTGAllocs", NULL, &type_placement_failures, AT(failures), .flags = FIELD_OMIT_EMPTY},
    {"QueuedAllocations", NULL, &type_counts, AT(queued_allocations), .flags = FIELD_OMIT_EMPTY},
    {"SnapshotIndex", NULL, &type_uint, AT(snapshot_index), .flags = FIELD_OMIT_EMPTY | FIELD_NOT_COMPARED},
    {"CreateTime", NULL, &type_int, AT(create_time)},
    {"ModifyTime", NULL, &type_int, AT(modify_time), .flags = FIELD_NOT_COMPARED},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_evaluation = STRUCT_TYPE(struct evaluation, evaluation_fields);

bool evaluation_has_ended(const struct evaluation *evaluation)
{
    return evaluation->status != EVALUATION_PENDING && evaluation->status != EVALUATION_BLOCKED;
}
