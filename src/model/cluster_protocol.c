#include "model/cluster_protocol.h"

#include "model/job.h"

#define AT(member) offsetof(struct cluster_session, member)
static const struct field session_fields[] = {
    {"HeartbeatInterval", NULL, &type_duration, AT(heartbeat_interval)},
    {"Registry", NULL, &type_string, AT(registry)},
    {"Region", NULL, &type_string, AT(region)},
    {"Ineligible", NULL, &type_bool, AT(is_ineligible), .flags = FIELD_OMIT_EMPTY},
    {"ACLEnabled", NULL, &type_bool, AT(has_acls)},
    {0},
};
#undef AT
const struct type type_cluster_session = STRUCT_TYPE(struct cluster_session, session_fields);

#define AT(member) offsetof(struct cluster_poll, member)
static const struct field poll_fields[] = {
    {"Index", NULL, &type_uint, AT(index)},
    {"KnownJobs", NULL, LIST_OF(&type_uint), AT(known_jobs)},
    {0},
};
#undef AT
const struct type type_cluster_poll = STRUCT_TYPE(struct cluster_poll, poll_fields);

#define AT(member) offsetof(struct cluster_changes, member)
static const struct field changes_fields[] = {
    {"Index", NULL, &type_uint, AT(index)},
    {"Allocations", NULL, LIST_OF(SHARED(&type_allocation)), AT(allocations)},
    {"Jobs", NULL, LIST_OF(SHARED(&type_job)), AT(jobs)},
    {"HasIDs", NULL, &type_bool, AT(has_ids)},
    {"IDs", NULL, &type_strlist, AT(ids)},
    {0},
};
#undef AT
const struct type type_cluster_changes = STRUCT_TYPE(struct cluster_changes, changes_fields);

static const struct type type_health_verdict = ENUM_TYPE("none", "healthy", "unhealthy");

#define AT(member) offsetof(struct allocation_report, member)
static const struct field report_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"ClientStatus", NULL, &type_client_status, AT(client_status)},
    {"ClientDescription", NULL, &type_string, AT(client_description)},
    {"TaskStates", NULL, &type_task_states, AT(task_states)},
    {"NetworkStatus", NULL, POINTER_TO(&type_network_status), AT(network_status)},
    {"DeploymentID", NULL, &type_string, AT(deployment_id)},
    {"Verdict", NULL, &type_health_verdict, AT(verdict)},
    {"VerdictReason", NULL, &type_string, AT(verdict_reason)},
    {"GivenUp", NULL, &type_bool, AT(was_given_up)},
    {"Journals", NULL, LIST_OF(&type_journal), AT(journals)},
    {0},
};
#undef AT
const struct type type_allocation_report = STRUCT_TYPE(struct allocation_report, report_fields);

static const struct field status_fields[] = {
    {"Reports", NULL, LIST_OF(&type_allocation_report), offsetof(struct cluster_status, reports)},
    {"Boot", NULL, &type_uint, offsetof(struct cluster_status, boot)},
    {"SentAt", NULL, &type_int, offsetof(struct cluster_status, sent_at)},
    {0},
};
const struct type type_cluster_status = STRUCT_TYPE(struct cluster_status, status_fields);

#define AT(member) offsetof(struct cluster_slot_request, member)
static const struct field slot_request_fields[] = {
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"Release", NULL, &type_bool, AT(release)},
    {0},
};
#undef AT
const struct type type_cluster_slot_request = STRUCT_TYPE(struct cluster_slot_request, slot_request_fields);

static const struct field slot_reply_fields[] = {
    {"Granted", NULL, &type_bool, offsetof(struct cluster_slot_reply, granted)},
    {0},
};
const struct type type_cluster_slot_reply = STRUCT_TYPE(struct cluster_slot_reply, slot_reply_fields);
