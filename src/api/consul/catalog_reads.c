/* /v1/catalog: what is registered, whatever its health. */
#include "api/consul/api.h"
#include "api/consul/views.h"

static int read_datacenters(struct question *question, UNUSED struct error *err)
{
    question_depends_on(question, TOPIC_NODES, NULL);
    AUTO(strlist_clear) struct strlist names = {0};
    strlist_add(&names, question->catalog->datacenter); /* Consul puts the nearest first. */
    cursor_each (node, struct catalog_node,
                 state_find(question->state, &catalog_nodes_table, CATALOG_NODES_BY_DATACENTER, NO_KEY))
        if (!strlist_has(&names, node->datacenter))
            strlist_add(&names, node->datacenter);
    json_write(question->json, &type_strlist, &names);
    return 0;
}

static int read_nodes(struct question *question, UNUSED struct error *err)
{
    question_depends_on(question, TOPIC_NODES, NULL);
    json_begin_array(question->json);
    cursor_each (node, struct catalog_node,
                 state_find(question->state, &catalog_nodes_table, CATALOG_NODES_BY_NAME, NO_KEY))
        if (question_wants_node(question, node))
            question_offer(question, &type_node_view, node);
    json_end_array(question->json);
    return 0;
}

struct tags_by_name {
    MAP_OF(struct strlist);
};

static const struct type *const type_tags_by_name = MAP_TO(&type_strlist);

static bool filter_takes(const struct question *question, struct instance instance)
{
    if (!question->filter)
        return true;
    AUTO(instance_view_clear) struct instance_view view = instance_view_of(instance);
    return filter_matches(question->filter, &view);
}

static int read_services(struct question *question, UNUSED struct error *err)
{
    question_depends_on(question, TOPIC_NODES, NULL);
    question_depends_on(question, TOPIC_SERVICES, NULL);
    struct tags_by_name services = {0};
    struct cursor entries = state_find(question->state, &catalog_entries_table, ENTRIES_BY_NAME, NO_KEY);
    for (struct instance instance = {0}; instances_next(question->state, &entries, &instance);) {
        const struct registration *service = &instance.entry->service;
        if (question_shows(question, instance.entry) && question_wants_node(question, instance.node) &&
            filter_takes(question, instance))
            strlist_add_all(map_put(&services, service->name), &service->tags);
    }
    vec_each (service, &services)
        strlist_sort_unique(&service->value);
    json_write(question->json, type_tags_by_name, &services);
    type_clear(type_tags_by_name, &services);
    return 0;
}

static int read_service(struct question *question, struct error *err)
{
    return question_list_instances(question, SEARCH_BY_NAME, HEALTH_CRITICAL, &type_flat_view, err);
}

static int read_connect(struct question *question, struct error *err)
{
    return question_list_instances(question, SEARCH_BY_DESTINATION, HEALTH_CRITICAL, &type_flat_view, err);
}

static void write_services(struct question *question, const struct catalog_node *node, bool by_id)
{
    question_depends_on(question, TOPIC_NODE_ENTRIES, node->id);
    struct cursor entries = state_find(question->state, &catalog_entries_table, BY_KEY, KEY(node->id));
    if (!by_id && !cursor_first(entries)) {
        json_null(question->json);
        return;
    }
    (by_id ? json_begin_object : json_begin_array)(question->json);
    cursor_each (entry, struct catalog_entry, entries) {
        AUTO(service_view_clear) struct service_view view = service_view_of(entry);
        if (question_shows(question, entry) && filter_matches(question->filter, &view))
            json_write(by_id ? json_key(question->json, entry->service.id) : question->json,
                       &type_service_view, &view);
    }
    (by_id ? json_end_object : json_end_array)(question->json);
}

static int write_node(struct question *question, bool by_id, struct error *err)
{
    const char *name = consul_named(question->request, "node name", err);
    if (!name)
        return -1;
    question_depends_on(question, TOPIC_NODES, NULL);
    const struct catalog_node *node = catalog_nodes_find(question->state, name);
    if (!node && by_id) {
        json_null(question->json);
        return 0;
    }
    json_begin_object(question->json);
    json_write(json_key(question->json, "Node"), &type_node_view, node);
    json_key(question->json, "Services");
    if (node)
        write_services(question, node, by_id);
    else
        json_null(question->json);
    json_end_object(question->json);
    return 0;
}

static int read_node(struct question *question, struct error *err)
{
    return write_node(question, true, err);
}

static int read_node_services(struct question *question, struct error *err)
{
    return write_node(question, false, err);
}

const struct route consul_catalog_routes[] = {
    {METHOD_GET, "/v1/catalog/datacenters", CONSUL_ANYONE, CONSUL_READ(read_datacenters, NULL)},
    {METHOD_GET, "/v1/catalog/nodes", CONSUL_READ_CATALOG, CONSUL_READ(read_nodes, &type_node_view)},
    {METHOD_GET, "/v1/catalog/services", CONSUL_READ_CATALOG, CONSUL_READ(read_services, &type_flat_view)},
    {METHOD_GET, "/v1/catalog/service/*name", CONSUL_READ_CATALOG,
     CONSUL_READ(read_service, &type_flat_view)},
    {METHOD_GET, "/v1/catalog/connect/*name", CONSUL_READ_CATALOG,
     CONSUL_READ(read_connect, &type_flat_view)},
    {METHOD_GET, "/v1/catalog/node/*name", CONSUL_READ_CATALOG, CONSUL_READ(read_node, &type_service_view)},
    {METHOD_GET, "/v1/catalog/node-services/*name", CONSUL_READ_CATALOG,
     CONSUL_READ(read_node_services, &type_service_view)},
    {0},
};
