#include "api/consul/views.h"

#include "api/consul/api.h"

#include <string.h>

#define AT(member) offsetof(struct catalog_node, member)
static const struct field node_fields[] = {
    {"ID", NULL, &type_string, AT(shown_id)},
    {"Node", NULL, &type_string, AT(name)},
    {"Address", NULL, &type_string, AT(address)},
    {"Datacenter", NULL, &type_string, AT(datacenter)},
    {"TaggedAddresses", NULL, &type_strmap, AT(tagged_addresses), .flags = FIELD_NULL_IF_EMPTY},
    {"Meta", NULL, &type_strmap, AT(meta), .flags = FIELD_NULL_IF_EMPTY},
    {"CreateIndex", NULL, &type_uint, AT(record.create_index)},
    {"ModifyIndex", NULL, &type_uint, AT(described_index)},
    {0},
};
#undef AT
const struct type type_node_view = STRUCT_TYPE(struct catalog_node, node_fields);

#define AT(member) offsetof(struct service_view, member)
static const struct field service_fields[] = {
    {"Kind", NULL, &type_string, AT(service.kind), .flags = FIELD_OMIT_EMPTY},
    {"ID", NULL, &type_string, AT(service.id)},
    {"Service", NULL, &type_string, AT(service.name)},
    {"Tags", NULL, &type_strlist, AT(service.tags)},
    {"Address", NULL, &type_string, AT(service.address)},
    {"TaggedAddresses", NULL, MAP_TO(&type_tagged_address), AT(service.tagged_addresses),
     .flags = FIELD_OMIT_EMPTY},
    {"Meta", NULL, &type_strmap, AT(service.meta), .flags = FIELD_NULL_IF_EMPTY},
    {"Port", NULL, &type_int, AT(service.port)},
    {"Weights", NULL, &type_registration_weights, AT(service.weights)},
    {"EnableTagOverride", NULL, &type_bool, AT(service.enable_tag_override)},
    {"Proxy", NULL, POINTER_TO(&type_registration_proxy), AT(service.proxy)},
    {"Connect", NULL, POINTER_TO(&type_registration_connect), AT(service.connect)},
    {"CreateIndex", NULL, &type_uint, AT(create_index)},
    {"ModifyIndex", NULL, &type_uint, AT(modify_index)},
    {0},
};
#undef AT
const struct type type_service_view = STRUCT_TYPE(struct service_view, service_fields);

static const struct field no_fields[] = {{0}};
static const struct type type_hidden_definition = STRUCT_TYPE(struct hidden_definition, no_fields);

#define AT(member) offsetof(struct check_view, member)
static const struct field check_fields[] = {
    {"Node", NULL, &type_string, AT(node)},
    {"Check", NULL, &type_health_check, AT(check), .flags = FIELD_INLINE},
    {"ServiceID", NULL, &type_string, AT(service_id)},
    {"ServiceName", NULL, &type_string, AT(service_name)},
    {"ServiceTags", NULL, &type_strlist, AT(service_tags)},
    {"Type", NULL, &type_string, AT(type)},
    {"Definition", NULL, &type_hidden_definition, AT(definition)},
    {"CreateIndex", NULL, &type_uint, AT(stamp.create_index)},
    {"ModifyIndex", NULL, &type_uint, AT(stamp.modify_index)},
    {0},
};
#undef AT
const struct type type_check_view = STRUCT_TYPE(struct check_view, check_fields);

#define AT(member) offsetof(struct instance_view, member)
static const struct field health_fields[] = {
    {"Node", NULL, &type_node_view, AT(node)},
    {"Service", NULL, &type_service_view, AT(service)},
    {"Checks", NULL, LIST_OF(&type_check_view), AT(checks)},
    {0},
};
const struct type type_health_view = STRUCT_TYPE(struct instance_view, health_fields);

static const struct field flat_fields[] = {
    {"ID", NULL, &type_string, AT(node.shown_id)},
    {"Node", NULL, &type_string, AT(node.name)},
    {"Address", NULL, &type_string, AT(node.address)},
    {"Datacenter", NULL, &type_string, AT(node.datacenter)},
    {"TaggedAddresses", NULL, &type_strmap, AT(node.tagged_addresses), .flags = FIELD_NULL_IF_EMPTY},
    {"NodeMeta", NULL, &type_strmap, AT(node.meta), .flags = FIELD_NULL_IF_EMPTY},
    {"ServiceKind", NULL, &type_string, AT(service.service.kind)},
    {"ServiceID", NULL, &type_string, AT(service.service.id)},
    {"ServiceName", NULL, &type_string, AT(service.service.name)},
    {"ServiceTags", NULL, &type_strlist, AT(service.service.tags)},
    {"ServiceAddress", NULL, &type_string, AT(service.service.address)},
    {"ServiceTaggedAddresses", NULL, MAP_TO(&type_tagged_address), AT(service.service.tagged_addresses),
     .flags = FIELD_OMIT_EMPTY},
    {"ServiceWeights", NULL, &type_registration_weights, AT(service.service.weights)},
    {"ServiceMeta", NULL, &type_strmap, AT(service.service.meta)},
    {"ServicePort", NULL, &type_int, AT(service.service.port)},
    {"ServiceEnableTagOverride", NULL, &type_bool, AT(service.service.enable_tag_override)},
    {"ServiceProxy", NULL, POINTER_TO(&type_registration_proxy), AT(service.service.proxy)},
    {"ServiceConnect", NULL, POINTER_TO(&type_registration_connect), AT(service.service.connect)},
    {"CreateIndex", NULL, &type_uint, AT(service.create_index)},
    {"ModifyIndex", NULL, &type_uint, AT(service.modify_index)},
    {0},
};
#undef AT
const struct type type_flat_view = STRUCT_TYPE(struct instance_view, flat_fields);

static const struct type *const type_tagged_addresses = MAP_TO(&type_tagged_address);

struct service_view service_view_of(const struct catalog_entry *entry)
{
    static struct registration_proxy no_proxy;
    static struct registration_connect no_connect;
    struct service_view view = {entry->service, entry->record.create_index, entry->service_index};
    view.service.tagged_addresses = (struct tagged_addresses){0};
    type_copy(type_tagged_addresses, &view.service.tagged_addresses, &entry->service.tagged_addresses);
    if (entry->is_direct)
        view.service.address = NULL;
    registration_add_defaults(&view.service);
    view.service.address = entry->service.address;
    if (!view.service.proxy)
        view.service.proxy = &no_proxy;
    if (!view.service.connect)
        view.service.connect = &no_connect;
    return view;
}

void service_view_clear(struct service_view *view)
{
    type_clear(type_tagged_addresses, &view->service.tagged_addresses);
}

static const char *type_of_check(const struct health_check *check)
{
    if (check_is_maintenance(check->id))
        return "maintenance";
    return enum_name(&type_health_kind, (int)check->definition.kind);
}

void check_views_add(struct check_views *views, const struct catalog_node *node,
                     const struct catalog_entry *entry)
{
    const struct health_checks *checks = entry ? &entry->service.checks : &node->checks;
    for (size_t i = 0; i < checks->len; i++) {
        struct check_view *view = vec_add(views);
        view->node = node->name;
        view->check = checks->items[i];
        view->type = type_of_check(&view->check);
        view->stamp = check_stamp_at(entry ? &entry->stamps : &node->stamps, i);
        if (entry) {
            view->service_id = entry->service.id;
            view->service_name = entry->service.name;
            view->service_tags = entry->service.tags;
        }
    }
}

void check_views_add_node(struct check_views *views, const struct question *question,
                          const struct catalog_node *node)
{
    check_views_add(views, node, NULL);
    cursor_each (entry, struct catalog_entry,
                 state_find(question->state, &catalog_entries_table, BY_KEY, KEY(node->id)))
        if (question_shows(question, entry))
            check_views_add(views, node, entry);
}

struct instance_view instance_view_of(struct instance instance)
{
    struct instance_view view = {*instance.node, service_view_of(instance.entry)};
    check_views_add(&view.checks, instance.node, NULL);
    check_views_add(&view.checks, instance.node, instance.entry);
    return view;
}

void instance_view_clear(struct instance_view *view)
{
    service_view_clear(&view->service);
    vec_clear(&view->checks);
}

/* `wanted` is "key:value", or just a key for an empty value. */
static bool has_meta(const struct catalog_node *node, const char *wanted)
{
    size_t key_len = strcspn(wanted, ":");
    AUTO(free_text) char *key = mem_dup(wanted, key_len);
    const char *value = strmap_get(&node->meta, key);
    return value && text_equal(value, wanted[key_len] ? wanted + key_len + 1 : "");
}

bool question_wants_node(const struct question *question, const struct catalog_node *node)
{
    vec_each (parameter, &question->request->query) {
        if (text_equal(parameter->name, "node-meta") && !has_meta(node, parameter->value))
            return false;
        if (text_equal(parameter->name, "dc") && *parameter->value &&
            !text_equal(parameter->value, node->datacenter))
            return false;
    }
    return true;
}

/* Whether its node is wanted, and it has every ?tag=. */
static bool question_wants_instance(const struct question *question, struct instance instance)
{
    vec_each (parameter, &question->request->query)
        if (text_equal(parameter->name, "tag") && !instance_has_tag(instance, parameter->value))
            return false;
    return question_wants_node(question, instance.node);
}

void question_offer(struct question *question, const struct type *type, const void *value)
{
    if (filter_matches(question->filter, value))
        json_write(question->json, type, value);
}

int question_list_instances(struct question *question, enum instance_search search, enum health_status least,
                            const struct type *type, struct error *err)
{
    const char *name = consul_named(question->request, "service name", err);
    if (!name)
        return -1;
    AUTO(free_text) char *folded = text_lower(text_dup(name));
    bool by_name = search == SEARCH_BY_NAME;
    question_depends_on(question, TOPIC_NODES, NULL);
    question_depends_on(question, by_name ? TOPIC_SERVICE : TOPIC_DESTINATION, folded);

    struct cursor entries = state_find(question->state, &catalog_entries_table,
                                       by_name ? ENTRIES_BY_NAME : ENTRIES_BY_DESTINATION, KEY(folded));
    json_begin_array(question->json);
    for (struct instance instance = {0}; instances_next(question->state, &entries, &instance);) {
        if (!question_shows(question, instance.entry) || instance_status(instance) < least ||
            !question_wants_instance(question, instance))
            continue;
        AUTO(instance_view_clear) struct instance_view view = instance_view_of(instance);
        question_offer(question, type, &view);
    }
    json_end_array(question->json);
    return 0;
}
