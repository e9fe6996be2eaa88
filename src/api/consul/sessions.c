/* /v1/session */
#include "api/consul/api.h"

#include "api/consul/definitions.h"

#define DEFAULT_LOCK_DELAY (15 * SECOND)
/* Consul reads a smaller number as seconds. */
#define SMALLEST_DELAY_IN_NANOS 1000

struct session_request {
    uint64_t unset;
    struct catalog_session session;
    char *behavior;
};

#define AT(member) offsetof(struct session_request, member)
static const struct field request_fields[] = {
    {"Name", NULL, &type_string, AT(session.name)},
    {"Node", NULL, &type_string, AT(session.node_name)},
    {"LockDelay", NULL, &type_duration, AT(session.lock_delay), .flags = FIELD_OPTIONAL},
    {"Behavior", NULL, &type_string, AT(behavior)},
    {"TTL", NULL, &type_string, AT(session.ttl)},
    {"Checks", NULL, &type_strlist, AT(session.checks), .flags = FIELD_OPTIONAL},
    {"NodeChecks", NULL, &type_strlist, AT(session.node_checks), .flags = FIELD_OPTIONAL},
    {"ServiceChecks", NULL, LIST_OF(&type_session_check), AT(session.service_checks)},
    {0},
};
#undef AT
static const struct type type_request = STRUCT_TYPE_WITH_UNSET(struct session_request, request_fields);
DEFINE_CLEAR(request_clear, struct session_request, type_request)

static int read_request(const struct buf *body, struct session_request *given, struct error *err)
{
    fields_mark_unset(&type_request, given);
    if (body->len > 0 && definition_decode(&type_request, body, 0, given, err) < 0)
        return -1;
    struct catalog_session *session = &given->session;
    if (text_equal(given->behavior, "delete"))
        session->behavior = SESSION_DELETES;
    else if (!text_equal(text_or(given->behavior, "release"), "release"))
        return error_set(err, "Invalid Behavior setting '%s'", given->behavior);

    if (field_is_unset(&type_request, given, &session->lock_delay))
        session->lock_delay = DEFAULT_LOCK_DELAY;
    else if (session->lock_delay > 0 && session->lock_delay < SMALLEST_DELAY_IN_NANOS)
        session->lock_delay *= SECOND;
    bool wants_no_checks =
        !field_is_unset(&type_request, given, &session->checks) && session->checks.len == 0;
    if (field_is_unset(&type_request, given, &session->node_checks) && !wants_no_checks)
        strlist_add(&session->node_checks, CATALOG_ALIVE_CHECK);
    return 0;
}

static void create(struct http_request *request, void *context)
{
    AUTO(request_clear) struct session_request given = {0};
    struct error err;
    if (read_request(&request->body, &given, &err) < 0)
        http_reply_error(request, &err);
    else
        consul_write(request, context,
                     &(struct catalog_write){CATALOG_CREATE_SESSION, .session = given.session},
                     consul_reply_id);
}

static void destroy(struct http_request *request, void *context)
{
    struct catalog_write write = {CATALOG_DESTROY_SESSION, .id = consul_require_name(request, "session")};
    if (write.id)
        consul_write(request, context, &write, consul_reply_accepted);
}

static void write_sessions(struct json_writer *json, struct cursor sessions)
{
    json_begin_array(json);
    cursor_each (session, struct catalog_session, sessions)
        json_write(json, &type_catalog_session, session);
    json_end_array(json);
}

static void reply_renewed(struct http_request *request, struct catalog *catalog,
                          UNUSED const struct catalog_result *result)
{
    struct buf body = {0};
    write_sessions(&(struct json_writer){.out = &body},
                   state_find(replica_state(catalog->replica), &sessions_table, BY_KEY,
                              KEY(http_param(request, "name"))));
    http_reply_json_buf(request, 200, &body);
}

static void renew(struct http_request *request, void *context)
{
    struct catalog_write write = {CATALOG_RENEW_SESSION, .id = consul_require_name(request, "session")};
    if (write.id)
        consul_write(request, context, &write, reply_renewed);
}

static int list(struct question *question, int index, struct key key)
{
    question_depends_on(question, TOPIC_TABLE, sessions_table.name);
    write_sessions(question->json, state_find(question->state, &sessions_table, index, key));
    return 0;
}

static int read_all(struct question *question, UNUSED struct error *err)
{
    return list(question, BY_KEY, NO_KEY);
}

static int read_one(struct question *question, struct error *err)
{
    const char *id = consul_named(question->request, "session", err);
    return id ? list(question, BY_KEY, KEY(id)) : -1;
}

static int read_on_node(struct question *question, struct error *err)
{
    const char *name = consul_named(question->request, "node name", err);
    if (!name)
        return -1;
    question_depends_on(question, TOPIC_NODES, NULL);
    const struct catalog_node *node = catalog_nodes_find(question->state, name);
    return list(question, SESSIONS_BY_NODE, KEY(node ? node->id : ""));
}

const struct route consul_session_routes[] = {
    {METHOD_PUT, "/v1/session/create", CONSUL_WRITE_KV, create},
    {METHOD_PUT, "/v1/session/destroy/*name", CONSUL_WRITE_KV, destroy},
    {METHOD_PUT, "/v1/session/renew/*name", CONSUL_WRITE_KV, renew},
    {METHOD_GET, "/v1/session/list", CONSUL_READ_KV, CONSUL_READ(read_all, NULL)},
    {METHOD_GET, "/v1/session/info/*name", CONSUL_READ_KV, CONSUL_READ(read_one, NULL)},
    {METHOD_GET, "/v1/session/node/*name", CONSUL_READ_KV, CONSUL_READ(read_on_node, NULL)},
    {0},
};
