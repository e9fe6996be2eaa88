/* /v1/agent: the services and checks of this agent's own node. */
#include "api/consul/api.h"
#include "api/consul/views.h"

#include "base/hash.h"

#include <inttypes.h>

/* Here Consul leaves out an empty Proxy and Connect. */
static struct service_view agent_view_of(const struct catalog_entry *entry)
{
    struct service_view view = service_view_of(entry);
    view.service.proxy = entry->service.proxy;
    view.service.connect = entry->service.connect;
    return view;
}

/* An agent lists neither of the two things that only the servers put in the catalog. */
static bool is_listed(const struct question *question, const struct catalog_entry *entry)
{
    return question_shows(question, entry) && !text_equal(entry->service.id, CATALOG_SERVER_SERVICE);
}

static void drop_alive_check(struct check_views *checks)
{
    for (size_t at = checks->len; at-- > 0;)
        if (text_equal(checks->items[at].check.id, CATALOG_ALIVE_CHECK))
            vec_remove(checks, at);
}

static struct cursor own_entries(struct question *question)
{
    question_depends_on(question, TOPIC_NODE_ENTRIES, question->catalog->node_id);
    return state_find(question->state, &catalog_entries_table, BY_KEY, KEY(question->catalog->node_id));
}

static const struct catalog_entry *own_entry(struct question *question, const char *id)
{
    question_depends_on(question, TOPIC_NODE_ENTRIES, question->catalog->node_id);
    const struct catalog_entry *entry =
        state_get(question->state, &catalog_entries_table, KEY(question->catalog->node_id, id));
    return is_listed(question, entry) ? entry : NULL;
}

static const struct catalog_node *own_node(struct question *question)
{
    static const struct catalog_node unlisted;
    question_depends_on(question, TOPIC_NODES, NULL);
    const struct catalog_node *node = catalog_self(question->catalog);
    return node ? node : &unlisted;
}

static int read_services(struct question *question, UNUSED struct error *err)
{
    json_begin_object(question->json);
    cursor_each (entry, struct catalog_entry, own_entries(question)) {
        AUTO(service_view_clear) struct service_view view = agent_view_of(entry);
        if (is_listed(question, entry) && filter_matches(question->filter, &view.service))
            json_write(json_key(question->json, entry->service.id), &type_registration, &view.service);
    }
    json_end_object(question->json);
    return 0;
}

static int read_service(struct question *question, struct error *err)
{
    const char *id = consul_named(question->request, "service ID", err);
    if (!id)
        return -1;
    const struct catalog_entry *entry = own_entry(question, id);
    if (!entry)
        return error_of_kind(err, ERROR_NOT_FOUND, "unknown service ID: %s", id);
    AUTO(service_view_clear) struct service_view view = agent_view_of(entry);
    struct json_writer *json = question->json;
    json_begin_object(json);
    json_write_members(json, &type_registration, &view.service);
    AUTO(free_text) char *hash = text_format("%016" PRIx64, hash_stable(json->out->data, json->out->len));
    json_string(json_key(json, "ContentHash"), hash);
    json_end_object(json);
    http_pairs_add(&question->headers, CONTENT_HASH_HEADER, hash);
    return 0;
}

static int read_checks(struct question *question, UNUSED struct error *err)
{
    const struct catalog_node *node = own_node(question);
    AUTO(free_vec) struct check_views checks = {0};
    check_views_add(&checks, node, NULL);
    drop_alive_check(&checks);
    cursor_each (entry, struct catalog_entry, own_entries(question))
        if (question_shows(question, entry))
            check_views_add(&checks, node, entry);
    json_begin_object(question->json);
    vec_each (view, &checks)
        if (filter_matches(question->filter, view))
            json_write(json_key(question->json, view->check.id), &type_check_view, view);
    json_end_object(question->json);
    return 0;
}

/* From best to worst, with the status code that a load balancer's own check of this route sees. */
static const struct verdict {
    const char *name;
    int code;
} verdicts[] = {{"passing", 200}, {"warning", 429}, {"critical", 503}, {"maintenance", 503}};

static const struct verdict *write_health(struct question *question, struct json_writer *json,
                                          const struct catalog_entry *entry)
{
    const struct catalog_node *node = own_node(question);
    AUTO(free_vec) struct check_views checks = {0};
    check_views_add(&checks, node, NULL);
    drop_alive_check(&checks);
    check_views_add(&checks, node, entry);
    const struct verdict *worst = verdicts;
    vec_each (view, &checks) {
        size_t rank = check_is_maintenance(view->check.id) ? ARRAY_LEN(verdicts) - 1
                                                           : HEALTH_PASSING - view->check.status;
        worst = MAX(worst, &verdicts[rank]);
    }
    AUTO(service_view_clear) struct service_view view = agent_view_of(entry);
    json_begin_object(json);
    json_string(json_key(json, "AggregatedStatus"), worst->name);
    json_write(json_key(json, "Service"), &type_registration, &view.service);
    json_write(json_key(json, "Checks"), LIST_OF(&type_check_view), &checks);
    json_end_object(json);
    return worst;
}

static int conclude(struct question *question, const struct verdict *verdict)
{
    question->status = verdict ? verdict->code : 404;
    if (text_equal(http_query(question->request, "format"), "text")) {
        buf_truncate(question->json->out, 0);
        buf_add_text(question->json->out, verdict ? verdict->name : "not found");
        question->content_type = "text/plain; charset=utf-8";
    }
    return 0;
}

static int read_health_by_id(struct question *question, struct error *err)
{
    const char *id = consul_named(question->request, "service ID", err);
    if (!id)
        return -1;
    const struct catalog_entry *entry = own_entry(question, id);
    if (!entry)
        buf_add_text(question->json->out,
                     "{\"AggregatedStatus\":\"critical\",\"Service\":null,\"Checks\":null}");
    return conclude(question, entry ? write_health(question, question->json, entry) : NULL);
}

static int read_health_by_name(struct question *question, struct error *err)
{
    const char *name = consul_named(question->request, "service name", err);
    if (!name)
        return -1;
    const struct verdict *worst = NULL;
    json_begin_array(question->json);
    cursor_each (entry, struct catalog_entry, own_entries(question)) {
        if (!is_listed(question, entry) || !text_equal(entry->service.name, name))
            continue;
        const struct verdict *verdict = write_health(question, question->json, entry);
        worst = worst && worst > verdict ? worst : verdict;
    }
    json_end_array(question->json);
    return conclude(question, worst);
}

const struct route consul_agent_read_routes[] = {
    {METHOD_GET, "/v1/agent/services", CONSUL_READ_CATALOG, CONSUL_READ(read_services, &type_registration)},
    {METHOD_GET, "/v1/agent/service/*name", CONSUL_READ_CATALOG, CONSUL_READ(read_service, NULL)},
    {METHOD_GET, "/v1/agent/checks", CONSUL_READ_CATALOG, CONSUL_READ(read_checks, &type_check_view)},
    {METHOD_GET, "/v1/agent/health/service/id/*name", CONSUL_READ_CATALOG,
     CONSUL_READ(read_health_by_id, NULL)},
    {METHOD_GET, "/v1/agent/health/service/name/*name", CONSUL_READ_CATALOG,
     CONSUL_READ(read_health_by_name, NULL)},
    {0},
};
