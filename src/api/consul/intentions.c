/* Which service may connect to which. Where no intention says, it may. */
#include "api/consul/api.h"

#include "api/consul/definitions.h"
#include "base/encoding.h"

#include <string.h>

struct intention_list {
    VEC_OF(const struct intention *);
};

static int by_precedence(const void *a, const void *b)
{
    const struct intention *x = *(const struct intention *const *)a, *y = *(const struct intention *const *)b;
    if (x->precedence != y->precedence)
        return COMPARE(y->precedence, x->precedence);
    return key_compare(KEY(x->source, x->destination), KEY(y->source, y->destination));
}

static bool covers(const char *end, const char *name)
{
    return !name || text_equal(end, name) || text_equal(end, INTENTION_ANY);
}

/* Those that bear on the ends that are not NULL, in the order in which they apply. */
static void write_matching(struct question *question, const char *source, const char *destination)
{
    question_depends_on(question, TOPIC_TABLE, intentions_table.name);
    AUTO(free_vec) struct intention_list found = {0};
    cursor_each (intention, struct intention, state_all(question->state, &intentions_table))
        if (covers(intention->source, source) && covers(intention->destination, destination) &&
            filter_matches(question->filter, intention))
            vec_push(&found, intention);
    vec_sort(&found, by_precedence);
    json_begin_array(question->json);
    vec_each (intention, &found)
        json_write(question->json, &type_intention, *intention);
    json_end_array(question->json);
}

static int read_all(struct question *question, UNUSED struct error *err)
{
    write_matching(question, NULL, NULL);
    return 0;
}

static int read_one(struct question *question, struct error *err)
{
    question_depends_on(question, TOPIC_TABLE, intentions_table.name);
    const struct intention *intention =
        state_get(question->state, &intentions_table, KEY(http_param(question->request, "id")));
    if (!intention)
        return error_of_kind(err, ERROR_NOT_FOUND, "Intention not found");
    json_write(question->json, &type_intention, intention);
    return 0;
}

static const char *without_namespace(const char *name)
{
    return text_or(text_after(name, "default/"), name);
}

static int read_matches(struct question *question, struct error *err)
{
    const char *by = http_query(question->request, "by");
    bool by_source = text_equal(by, "source");
    if (!by_source && !text_equal(by, "destination"))
        return error_set(err, "the query parameter 'by' must be 'source' or 'destination'");
    AUTO(strlist_clear) struct strlist names = {0};
    http_query_all(question->request, "name", &names);
    if (names.len == 0)
        return error_set(err, "required query parameter 'name' not set");
    strlist_sort_unique(&names);
    json_begin_object(question->json);
    vec_each (name, &names) {
        const char *service = without_namespace(*name);
        json_key(question->json, *name);
        write_matching(question, by_source ? service : NULL, by_source ? NULL : service);
    }
    json_end_object(question->json);
    return 0;
}

static int read_check(struct question *question, struct error *err)
{
    const char *source = http_query(question->request, "source");
    const char *destination = http_query(question->request, "destination");
    if (text_is_empty(source) || text_is_empty(destination))
        return error_set(err, "the query parameters 'source' and 'destination' are required");
    question_depends_on(question, TOPIC_TABLE, intentions_table.name);
    const struct intention *intention =
        intention_for(question->state, without_namespace(source), without_namespace(destination));
    json_begin_object(question->json);
    json_bool(json_key(question->json, "Allowed"), !intention || intention->action == INTENTION_ALLOWS);
    json_end_object(question->json);
    return 0;
}

DEFINE_CLEAR(intention_clear, struct intention, type_intention)

/* Creates one, unless the route has an ID. */
static void set_intention(struct http_request *request, void *context)
{
    AUTO(intention_clear) struct intention intention = {0};
    struct error err;
    if (definition_decode(&type_intention, &request->body, 0, &intention, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    struct catalog_write write = {CATALOG_SET_INTENTION, .id = http_param(request, "id"),
                                  .intention = intention};
    consul_write(request, context, &write, write.id ? consul_reply_empty : consul_reply_id);
}

static void delete_intention(struct http_request *request, void *context)
{
    struct catalog_write write = {CATALOG_DELETE_INTENTION, .id = http_param(request, "id")};
    consul_write(request, context, &write, consul_reply_accepted);
}

struct authorization_request {
    char *target, *client_uri;
};

static const struct field authorization_fields[] = {
    {"Target", NULL, &type_string, offsetof(struct authorization_request, target)},
    {"ClientCertURI", NULL, &type_string, offsetof(struct authorization_request, client_uri)},
    {0},
};
static const struct type type_authorization = STRUCT_TYPE(struct authorization_request, authorization_fields);
DEFINE_CLEAR(authorization_clear, struct authorization_request, type_authorization)

/* spiffe://<trust domain>/ns/<namespace>/dc/<datacenter>/svc/<service> */
static bool read_service_uri(const char *uri, struct buf *service)
{
    AUTO(strlist_clear) struct strlist parts = {0};
    strlist_split(&parts, text_after(uri, "spiffe://"), '/');
    return parts.len == 7 && text_equal(parts.items[1], "ns") && text_equal(parts.items[3], "dc") &&
           text_equal(parts.items[5], "svc") &&
           url_unescape(parts.items[6], strlen(parts.items[6]), false, service) && service->len > 0;
}

static void reply_verdict(struct http_request *request, const struct intention *intention)
{
    AUTO(free_text) char *description = intention ? intention_describe(intention) : NULL;
    AUTO(free_text) char *reason = intention ? text_format("Matched intention: %s", description) : NULL;
    struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    json_bool(json_key(&json, "Authorized"), !intention || intention->action == INTENTION_ALLOWS);
    json_string(json_key(&json, "Reason"),
                text_or(reason, "No intention matched, so access is allowed by default"));
    json_end_object(&json);
    http_reply_json_buf(request, 200, &body);
}

static void authorize(struct http_request *request, void *context)
{
    const struct catalog *catalog = context;
    AUTO(authorization_clear) struct authorization_request asked = {0};
    AUTO(buf_clear) struct buf source = {0};
    struct error err;
    if (definition_decode(&type_authorization, &request->body, 0, &asked, &err) < 0)
        http_reply_error(request, &err);
    else if (text_is_empty(asked.target))
        http_reply_text(request, 400, "Bad request: Target service must be specified");
    else if (!read_service_uri(asked.client_uri, &source))
        http_reply_text(request, 400, "Bad request: ClientCertURI not a valid Connect identifier");
    else if (!replica_is_ready(catalog->replica)) /* No intentions must not pass for no objection. */
        http_reply_text(request, 500, "No cluster leader: this agent has not yet heard from a server");
    else
        reply_verdict(request, intention_for(replica_state(catalog->replica), source.data, asked.target));
}

const struct route consul_intention_routes[] = {
    {METHOD_GET, "/v1/connect/intentions", CONSUL_READ_INTENTIONS, CONSUL_READ(read_all, &type_intention)},
    {METHOD_POST, "/v1/connect/intentions", CONSUL_WRITE_INTENTIONS, set_intention},
    {METHOD_GET, "/v1/connect/intentions/match", CONSUL_READ_INTENTIONS, CONSUL_READ(read_matches, NULL)},
    {METHOD_GET, "/v1/connect/intentions/check", CONSUL_READ_INTENTIONS, CONSUL_READ(read_check, NULL)},
    {METHOD_GET, "/v1/connect/intentions/:id", CONSUL_READ_INTENTIONS, CONSUL_READ(read_one, NULL)},
    {METHOD_PUT, "/v1/connect/intentions/:id", CONSUL_WRITE_INTENTIONS, set_intention},
    {METHOD_DELETE, "/v1/connect/intentions/:id", CONSUL_WRITE_INTENTIONS, delete_intention},
    {METHOD_POST, "/v1/agent/connect/authorize", CONSUL_READ_INTENTIONS, authorize},
    {0},
};
