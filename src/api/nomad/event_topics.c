#include "api/nomad/event_topics.h"

#include "api/consul/access.h"
#include "api/nomad/allocation_view.h"
#include "api/nomad/stubs.h"
#include "catalog/catalog.h"
#include "model/journal.h"
#include "state/acl_tables.h"
#include "state/namespace_tables.h"

#include <string.h>

#define FILTERS(...) .filter_count = ARRAY_LEN(((const char *[]){__VA_ARGS__})), .filters = {__VA_ARGS__}

static struct event_keys job_keys(const struct change_event *event)
{
    const struct listing *listing = event->record;
    return (struct event_keys){listing->id, listing->namespace};
}

static struct event_keys allocation_keys(const struct change_event *event)
{
    const struct allocation *it = event->record;
    return (struct event_keys){it->id, it->namespace, FILTERS(it->job_id, it->deployment_id, it->node_id)};
}

static struct event_keys deployment_keys(const struct change_event *event)
{
    const struct deployment *it = event->record;
    return (struct event_keys){it->id, it->namespace, FILTERS(it->job_id)};
}

static struct event_keys evaluation_keys(const struct change_event *event)
{
    const struct evaluation *it = event->record;
    return (struct event_keys){it->id, it->namespace, FILTERS(it->job_id, it->deployment_id)};
}

static struct event_keys node_keys(const struct change_event *event)
{
    return (struct event_keys){((const struct node *)event->record)->id};
}

static struct event_keys node_pool_keys(const struct change_event *event)
{
    return (struct event_keys){((const struct node_pool *)event->record)->name};
}

static struct event_keys service_keys(const struct change_event *event)
{
    const struct catalog_entry *it = event->record;
    return (struct event_keys){it->service.id, text_or(it->namespace, "default"),
                               FILTERS(it->job_id, it->service.name, it->allocation_id)};
}

static struct event_keys registration_keys(const struct change_event *event)
{
    const struct journal *it = event->record;
    return (struct event_keys){it->service_id, it->namespace,
                               FILTERS(it->job_id, it->service, it->allocation_id)};
}

static struct event_keys check_keys(const struct change_event *event)
{
    struct event_keys keys = registration_keys(event);
    keys.filters[keys.filter_count++] = keys.key;
    keys.key = event->reason->check_id;
    return keys;
}

static struct event_keys token_keys(const struct change_event *event)
{
    return (struct event_keys){((const struct acl_token *)event->record)->accessor_id};
}

static struct event_keys policy_keys(const struct change_event *event)
{
    return (struct event_keys){((const struct acl_policy *)event->record)->name};
}

static struct event_keys role_keys(const struct change_event *event)
{
    const struct acl_role *it = event->record;
    return (struct event_keys){it->id, NULL, FILTERS(it->name)};
}

static struct event_keys variable_keys(const struct change_event *event)
{
    const struct variable *it = event->record;
    return (struct event_keys){it->path, it->namespace};
}

static struct event_keys kv_keys(const struct change_event *event)
{
    return (struct event_keys){((const struct kv_pair *)event->record)->key};
}

static const struct type *type_of(const void *record)
{
    return ((const struct record *)record)->type;
}

static void show_record(struct json_writer *json, const struct change_event *event)
{
    json_write(json, type_of(event->record), event->record);
}

static void show_without_values(struct json_writer *json, const struct change_event *event)
{
    json_begin_object(json);
    json_write_except(json, type_of(event->record), event->record, "Items", "Value", "Session");
    json_end_object(json);
}

static void show_job(struct json_writer *json, const struct change_event *event)
{
    const struct listing *listing = event->record;
    AUTO(unref_record) struct job *shown = listing_show(listing, listing->job);
    json_write(json, &type_job, shown);
}

static void show_allocation(struct json_writer *json, const struct change_event *event)
{
    write_allocation_without_job(json, event->record);
}

static void show_node(struct json_writer *json, const struct change_event *event)
{
    write_node(json, event->record);
}

static void show_service(struct json_writer *json, const struct change_event *event)
{
    write_service_instance(json, event->record, event->related);
}

static void show_reason(struct json_writer *json, const struct change_event *event)
{
    const struct journal *journal = event->record;
    json_begin_object(json);
    json_string(json_key(json, "Namespace"), journal->namespace);
    json_string(json_key(json, "JobID"), journal->job_id);
    json_string(json_key(json, "AllocID"), journal->allocation_id);
    json_string(json_key(json, "ServiceID"), journal->service_id);
    json_string(json_key(json, "ServiceName"), journal->service);
    json_write(json_key(json, "Registry"), &type_registry_place, &journal->registry);
    if (event->topic == &check_topic)
        json_write_only(json, &type_reason, event->reason, "Time", "Check", "CheckID", "Status", "Text");
    else
        json_write_only(json, &type_reason, event->reason, "Time", "Entry", "Changes", "Text");
    json_end_object(json);
}

const struct event_topic check_topic = {"Check", AUDIENCE_JOBS, check_keys, show_reason};
const struct event_topic registration_topic = {"Registration", AUDIENCE_JOBS, registration_keys, show_reason};
const struct event_topic job_topic = {"Job", AUDIENCE_JOBS, job_keys, show_job};
const struct event_topic allocation_topic = {"Allocation", AUDIENCE_JOBS, allocation_keys, show_allocation};
const struct event_topic deployment_topic = {"Deployment", AUDIENCE_JOBS, deployment_keys, show_record};
const struct event_topic evaluation_topic = {"Evaluation", AUDIENCE_JOBS, evaluation_keys, show_record};
const struct event_topic node_topic = {"Node", AUDIENCE_NODES, node_keys, show_node};
const struct event_topic node_pool_topic = {"NodePool", AUDIENCE_POOLS, node_pool_keys, show_record};
const struct event_topic service_topic = {"Service", AUDIENCE_SERVICES, service_keys, show_service};
const struct event_topic acl_token_topic = {"ACLToken", AUDIENCE_MANAGEMENT, token_keys, show_record};
const struct event_topic acl_policy_topic = {"ACLPolicy", AUDIENCE_MANAGEMENT, policy_keys, show_record};
const struct event_topic acl_role_topic = {"ACLRole", AUDIENCE_MANAGEMENT, role_keys, show_record};
const struct event_topic variable_topic = {"Variable", AUDIENCE_VARIABLES, variable_keys,
                                           show_without_values};
const struct event_topic kv_topic = {"KV", AUDIENCE_KV, kv_keys, show_without_values};

static const struct event_topic *const topics[] = {
    &job_topic,       &allocation_topic, &deployment_topic, &evaluation_topic,   &node_topic,
    &node_pool_topic, &service_topic,    &acl_token_topic,  &acl_policy_topic,   &acl_role_topic,
    &variable_topic,  &kv_topic,         &check_topic,      &registration_topic,
};

const struct event_topic *event_topic_at(size_t at)
{
    return at < ARRAY_LEN(topics) ? topics[at] : NULL;
}

const struct event_topic *event_topic_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(topics); i++)
        if (text_equal_nocase(name, topics[i]->name))
            return topics[i];
    return NULL;
}

void event_write(struct json_writer *json, const struct change_event *event, uint64_t index,
                 bool with_payload)
{
    struct event_keys keys = event->topic->keys(event);
    json_begin_object(json);
    json_string(json_key(json, "Topic"), event->topic->name);
    json_string(json_key(json, "Type"), event->type);
    json_string(json_key(json, "Key"), keys.key);
    json_string(json_key(json, "Namespace"), keys.namespace);
    struct strlist filters = {(char **)keys.filters, keys.filter_count};
    if (filters.len > 0)
        json_write(json_key(json, "FilterKeys"), &type_strlist, &filters);
    else
        json_null(json_key(json, "FilterKeys"));
    json_uint(json_key(json, "Index"), index);
    if (with_payload) {
        json_begin_object(json_key(json, "Payload"));
        event->topic->write(json_key(json, event->topic->name), event);
        json_end_object(json);
    }
    json_end_object(json);
}

/* What the value has on the heap, without the records that it shares. */
static size_t owned_bytes(const struct type *type, const void *value)
{
    size_t bytes = 0;
    if (type->kind == TYPE_STRING) {
        const char *text = *(char *const *)value;
        bytes = text ? strlen(text) + 16 : 0;
    } else if (type->kind == TYPE_BYTES) {
        bytes = ((const struct buf *)value)->len;
    } else if (type->kind == TYPE_VALUE && !type_is_empty(type, value)) {
        AUTO(buf_clear) struct buf json = {0};
        json_encode(type, value, 0, &json);
        bytes = json.len;
    } else if (type->kind == TYPE_POINTER && pointer_target(value)) {
        bytes = type->element->size + owned_bytes(type->element, pointer_target(value));
    } else if (type->kind == TYPE_STRUCT) {
        fields_each (field, type)
            if (field->type->kind >= TYPE_STRING && !(field->flags & FIELD_ALIAS))
                bytes += owned_bytes(field->type, field_in(value, field));
    } else if (type->kind == TYPE_LIST || type->kind == TYPE_MAP) {
        for (size_t at = 0; at < collection_len(value); at++)
            bytes += type->element->size + owned_bytes(type->element, collection_item(type, value, at)) +
                     (type->kind == TYPE_MAP ? strlen(collection_key(type, value, at)) + 16 : 0);
    }
    return bytes;
}

static size_t record_weight(const void *record)
{
    return type_of(record)->size + owned_bytes(type_of(record), record);
}

size_t event_weight(const struct change_event *event)
{
    const struct listing *listing = event->topic == &job_topic ? event->record : NULL;
    return sizeof *event + record_weight(event->record) + (listing ? record_weight(listing->job) : 0);
}

bool event_topic_is_open_to(const struct event_topic *topic, const struct rights *rights,
                            const char *namespace)
{
    const char *named = text_equal(namespace, "*") ? NULL : namespace;
    switch (topic->audience) {
    case AUDIENCE_MANAGEMENT:
        return rights_manage(rights);
    case AUDIENCE_JOBS:
    case AUDIENCE_SERVICES:
        return (topic->audience == AUDIENCE_SERVICES && rights_are_a_tasks(rights)) ||
               (named ? rights_allow : rights_allow_some)(rights, RULE_NAMESPACE, named, CAN_READ_JOB);
    case AUDIENCE_NODES:
        return rights_allow(rights, RULE_NODE, NULL, CAN_READ);
    case AUDIENCE_POOLS:
        return rights_allow_some(rights, RULE_NODE_POOL, NULL, CAN_READ);
    case AUDIENCE_VARIABLES:
        return rights_allow_some(rights, RULE_VARIABLES, named, CAN_LIST);
    case AUDIENCE_KV:
        return rights_list_some_keys(rights);
    }
    abort();
}

bool event_is_shown_to(const struct event_topic *topic, const struct event_keys *keys,
                       const struct rights *rights)
{
    if (rights_manage(rights))
        return true;
    if (topic->audience == AUDIENCE_POOLS)
        return rights_allow(rights, RULE_NODE_POOL, keys->key, CAN_READ);
    if (topic->audience == AUDIENCE_VARIABLES)
        return rights_allow_variable(rights, keys->namespace, keys->key, CAN_LIST);
    if (topic->audience == AUDIENCE_KV)
        return rights_list_key(rights, keys->key);
    return event_topic_is_open_to(topic, rights, keys->namespace);
}
