#include "explain/account.h"

static const struct type type_severity = ENUM_TYPE("ok", "note", "problem");
static const struct type type_subject_kind = ENUM_TYPE("job", "allocation", "service", "node");
static const struct type type_source =
    ENUM_TYPE("job", "scheduler", "deployment", "node", "task", "check", "registry");
static const struct type type_standing = ENUM_TYPE("critical", "pending", "warning", "passing");

#define AT(member) offsetof(struct subject_name, member)
static const struct field subject_fields[] = {
    {"Kind", NULL, &type_subject_kind, AT(kind)},
    {"ID", NULL, &type_string, AT(id)},
    {"Name", NULL, &type_string, AT(name)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {0},
};
#undef AT
const struct type type_subject_name = STRUCT_TYPE(struct subject_name, subject_fields);

#define AT(member) offsetof(struct finding, member)
static const struct field finding_fields[] = {
    {"Code", NULL, &type_string, AT(code)},
    {"Severity", NULL, &type_severity, AT(severity)},
    {"Text", NULL, &type_string, AT(text)},
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"Topic", NULL, &type_string, AT(topic), .flags = FIELD_INTERNAL},
    {"Others", NULL, &type_strlist, AT(others), .flags = FIELD_INTERNAL},
    {0},
};
#undef AT
static const struct type type_finding = STRUCT_TYPE(struct finding, finding_fields);

#define AT(member) offsetof(struct advice, member)
static const struct field advice_fields[] = {
    {"Setting", NULL, &type_string, AT(setting)},
    {"Current", NULL, &type_string, AT(current)},
    {"Suggested", NULL, &type_string, AT(suggested)},
    {"Text", NULL, &type_string, AT(text)},
    {0},
};
#undef AT
static const struct type type_advice = STRUCT_TYPE(struct advice, advice_fields);

#define AT(member) offsetof(struct moment, member)
static const struct field moment_fields[] = {
    {"Time", NULL, &type_int, AT(time)},
    {"Source", NULL, &type_source, AT(source)},
    {"Kind", NULL, &type_string, AT(kind)},
    {"Severity", NULL, &type_severity, AT(severity)},
    {"Text", NULL, &type_string, AT(text)},
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"Task", NULL, &type_string, AT(task)},
    {"Service", NULL, &type_string, AT(service)},
    {"Check", NULL, &type_string, AT(check)},
    {"Changes", NULL, LIST_OF(&type_field_change), AT(changes)},
    {0},
};
#undef AT
const struct type type_moment = STRUCT_TYPE(struct moment, moment_fields);

#define AT(member) offsetof(struct stretch, member)
static const struct field span_fields[] = {
    {"Kind", NULL, &type_string, AT(kind)},   {"State", NULL, &type_string, AT(state)},
    {"Start", NULL, &type_int, AT(start)},    {"End", NULL, &type_int, AT(end)},
    {"Task", NULL, &type_string, AT(task)},   {"Service", NULL, &type_string, AT(service)},
    {"Check", NULL, &type_string, AT(check)}, {"CheckID", NULL, &type_string, AT(check_id)},
    {"Text", NULL, &type_string, AT(text)},   {0},
};
#undef AT
static const struct type type_stretch = STRUCT_TYPE(struct stretch, span_fields);

#define AT(member) offsetof(struct registry_write, member)
static const struct field write_fields[] = {
    {"Time", NULL, &type_int, AT(time)},
    {"Operation", NULL, &type_string, AT(operation)},
    {"Reason", NULL, &type_string, AT(reason)},
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"ServiceID", NULL, &type_string, AT(service_id)},
    {"Text", NULL, &type_string, AT(text)},
    {"Changes", NULL, LIST_OF(&type_field_change), AT(changes)},
    {"Skipped", NULL, &type_int, AT(skipped)},
    {0},
};
#undef AT
const struct type type_registry_write = STRUCT_TYPE(struct registry_write, write_fields);

#define AT(member) offsetof(struct instance_check, member)
static const struct field check_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Name", NULL, &type_string, AT(name)},
    {"Status", NULL, &type_standing, AT(standing)},
    {"Output", NULL, &type_string, AT(output)},
    {"Since", NULL, &type_int, AT(since)},
    {"Changes", NULL, &type_int, AT(changes)},
    {0},
};
#undef AT
static const struct type type_instance_check = STRUCT_TYPE(struct instance_check, check_fields);

#define AT(member) offsetof(struct service_instance, member)
static const struct field instance_fields[] = {
    {"ServiceID", NULL, &type_string, AT(service_id)},
    {"Service", NULL, &type_string, AT(service)},
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"Task", NULL, &type_string, AT(task)},
    {"NodeID", NULL, &type_string, AT(node_id)},
    {"NodeName", NULL, &type_string, AT(node_name)},
    {"Registry", NULL, &type_registry_place, AT(registry)},
    {"Provider", NULL, &type_string, AT(provider)},
    {"Address", NULL, &type_string, AT(address)},
    {"Port", NULL, &type_int, AT(port)},
    {"Tags", NULL, &type_strlist, AT(tags)},
    {"Registered", NULL, &type_bool, AT(is_registered)},
    {"GetsTraffic", NULL, &type_bool, AT(gets_traffic)},
    {"Status", NULL, &type_standing, AT(standing)},
    {"Trouble", NULL, &type_string, AT(trouble)},
    {"Checks", NULL, LIST_OF(&type_instance_check), AT(checks)},
    {0},
};
#undef AT
const struct type type_service_instance = STRUCT_TYPE(struct service_instance, instance_fields);

#define AT(member) offsetof(struct account, member)
static const struct field account_fields[] = {
    {"Subject", NULL, &type_subject_name, AT(subject), .flags = FIELD_INLINE},
    {"Severity", NULL, &type_severity, AT(severity)},
    {"Findings", NULL, LIST_OF(&type_finding), AT(findings)},
    {"Advice", NULL, LIST_OF(&type_advice), AT(advice)},
    {"Trimmed", NULL, &type_strlist, AT(trimmed)},
    {"Timeline", NULL, LIST_OF(&type_moment), AT(timeline)},
    {"Spans", NULL, LIST_OF(&type_stretch), AT(spans)},
    {"Writes", NULL, LIST_OF(&type_registry_write), AT(writes)},
    {"Jobs", NULL, &type_strlist, AT(job_ids), .flags = FIELD_OMIT_EMPTY},
    {"Instances", NULL, LIST_OF(&type_service_instance), AT(instances)},
    {0},
};
#undef AT
const struct type type_account = STRUCT_TYPE(struct account, account_fields);

void service_instances_clear(struct service_instances *instances)
{
    vec_each (instance, instances)
        vec_clear(&instance->checks);
    vec_clear(instances);
}

void forget_advice(struct account *account)
{
    type_clear(LIST_OF(&type_advice), &account->advice);
}

void account_release(struct account *account)
{
    service_instances_clear(&account->instances);
    type_clear(&type_account, account);
}
