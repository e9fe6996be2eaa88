/* /v1/health: checks, and instances with their checks. */
#include "api/consul/api.h"
#include "api/consul/views.h"

static int list_instances(struct question *question, enum instance_search search, struct error *err)
{
    const char *value = http_query(question->request, "passing");
    bool passing = value != NULL;
    if (!text_is_empty(value) && !text_to_bool(value, &passing))
        return error_of_kind(err, ERROR_INVALID, "Invalid value for ?passing");
    return question_list_instances(question, search, passing ? HEALTH_PASSING : HEALTH_CRITICAL,
                                   &type_health_view, err);
}

static int read_service(struct question *question, struct error *err)
{
    return list_instances(question, SEARCH_BY_NAME, err);
}

static int read_connect(struct question *question, struct error *err)
{
    return list_instances(question, SEARCH_BY_DESTINATION, err);
}

/* `status` is a status's name, or "any". */
static int write_checks(struct question *question, const struct check_views *checks, const char *status)
{
    bool any = text_equal(status, "any");
    json_begin_array(question->json);
    vec_each (view, checks)
        if (any || text_equal(status, enum_name(&type_health_status, (int)view->check.status)))
            question_offer(question, &type_check_view, view);
    json_end_array(question->json);
    return 0;
}

static int read_node_checks(struct question *question, struct error *err)
{
    const char *name = consul_named(question->request, "node name", err);
    if (!name)
        return -1;
    question_depends_on(question, TOPIC_NODES, NULL);
    const struct catalog_node *node = catalog_nodes_find(question->state, name);
    AUTO(free_vec) struct check_views checks = {0};
    if (node) {
        question_depends_on(question, TOPIC_NODE_ENTRIES, node->id);
        check_views_add_node(&checks, question, node);
    }
    return write_checks(question, &checks, "any");
}

static int read_service_checks(struct question *question, struct error *err)
{
    const char *name = consul_named(question->request, "service name", err);
    if (!name)
        return -1;
    AUTO(free_text) char *folded = text_lower(text_dup(name));
    question_depends_on(question, TOPIC_NODES, NULL);
    question_depends_on(question, TOPIC_SERVICE, folded);
    AUTO(free_vec) struct check_views checks = {0};
    struct cursor entries = state_find(question->state, &catalog_entries_table, ENTRIES_BY_NAME, KEY(folded));
    for (struct instance instance = {0}; instances_next(question->state, &entries, &instance);)
        if (question_shows(question, instance.entry) && question_wants_node(question, instance.node))
            check_views_add(&checks, instance.node, instance.entry);
    return write_checks(question, &checks, "any");
}

static int read_state(struct question *question, struct error *err)
{
    const char *status = consul_named(question->request, "check state", err);
    if (!status)
        return -1;
    question_depends_on(question, TOPIC_NODES, NULL);
    question_depends_on(question, TOPIC_ENTRIES, NULL);
    AUTO(free_vec) struct check_views checks = {0};
    cursor_each (node, struct catalog_node,
                 state_find(question->state, &catalog_nodes_table, CATALOG_NODES_BY_NAME, NO_KEY))
        if (question_wants_node(question, node))
            check_views_add_node(&checks, question, node);
    return write_checks(question, &checks, status);
}

const struct route consul_health_routes[] = {
    {METHOD_GET, "/v1/health/service/*name", CONSUL_READ_CATALOG,
     CONSUL_READ(read_service, &type_health_view)},
    {METHOD_GET, "/v1/health/connect/*name", CONSUL_READ_CATALOG,
     CONSUL_READ(read_connect, &type_health_view)},
    {METHOD_GET, "/v1/health/node/*name", CONSUL_READ_CATALOG,
     CONSUL_READ(read_node_checks, &type_check_view)},
    {METHOD_GET, "/v1/health/checks/*name", CONSUL_READ_CATALOG,
     CONSUL_READ(read_service_checks, &type_check_view)},
    {METHOD_GET, "/v1/health/state/*name", CONSUL_READ_CATALOG, CONSUL_READ(read_state, &type_check_view)},
    {0},
};
