#include "api/consul/api.h"

#include "api/consul/access.h"

extern const struct route consul_catalog_routes[], consul_health_routes[], consul_cluster_routes[],
    consul_agent_read_routes[], consul_register_routes[], consul_kv_routes[], consul_session_routes[],
    consul_certificate_routes[], consul_intention_routes[];

static const struct route *const tables[] = {
    consul_catalog_routes,    consul_health_routes,      consul_cluster_routes,
    consul_agent_read_routes, consul_register_routes,    consul_kv_routes,
    consul_session_routes,    consul_certificate_routes, consul_intention_routes,
};

struct held_write {
    struct http_request *request;
    struct catalog *catalog;
    struct catalog_call *call;
    consul_reply_fn *reply;
};

static void set_index(struct http_request *request, const struct catalog *catalog, uint64_t index)
{
    nanos silence = catalog->cut_off_at ? clock_monotonic() - catalog->cut_off_at : 0;
    http_set_header_uint(request, "X-Consul-Index", index);
    http_set_header(request, "X-Consul-KnownLeader", catalog->cut_off_at ? "false" : "true");
    http_set_header_uint(request, "X-Consul-LastContact", (uint64_t)(silence / MILLISECOND));
}

static const struct dialect dialect = {set_index, 500, "Failed to create boolean expression evaluator"};

static void on_written(void *context, const struct catalog_result *result, const struct error *err)
{
    AUTO(free_memory) struct held_write *held = context;
    if (!err)
        held->reply(held->request, held->catalog, result);
    else if (err->kind == ERROR_UNAVAILABLE) /* Consul's clients retry a 500. */
        http_reply_text(held->request, 500, "%s", err->message);
    else
        http_reply_error(held->request, err);
}

static void on_hang_up(void *context)
{
    struct held_write *held = context;
    catalog_call_cancel(held->call);
    free(held);
}

void consul_write(struct http_request *request, struct catalog *catalog, const struct catalog_write *write,
                  consul_reply_fn *reply)
{
    struct held_write *held = NEW(struct held_write);
    *held = (struct held_write){.request = request, .catalog = catalog, .reply = reply};
    held->call = catalog_submit(catalog, write, on_written, held);
    http_hold(request, on_hang_up, held);
}

void consul_reply_empty(struct http_request *request, UNUSED struct catalog *catalog,
                        UNUSED const struct catalog_result *result)
{
    http_reply(request, 200, NULL, NULL, 0);
}

void consul_reply_accepted(struct http_request *request, UNUSED struct catalog *catalog,
                           const struct catalog_result *result)
{
    http_reply_json(request, &type_bool, &(bool){!result->declined}, 0);
}

void consul_reply_id(struct http_request *request, UNUSED struct catalog *catalog,
                     const struct catalog_result *result)
{
    struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    json_string(json_key(&json, "ID"), result->text);
    json_end_object(&json);
    http_reply_json_buf(request, 200, &body);
}

static void answer_now(struct http_request *request, struct catalog *catalog,
                       UNUSED const struct catalog_result *result)
{
    catalog_answer(catalog, request, &dialect);
}

void consul_serve_read(struct http_request *request, void *context)
{
    bool consistent = http_query(request, "consistent") != NULL;
    if (consistent && http_query(request, "stale"))
        http_reply_text(request, 400, "Cannot specify ?stale with ?consistent, conflicting semantics.");
    else if (consistent)
        consul_write(request, context, &(struct catalog_write){CATALOG_BARRIER}, answer_now);
    else
        answer_now(request, context, NULL);
}

const char *consul_named(const struct http_request *request, const char *what, struct error *err)
{
    const char *name = http_param(request, "name");
    if (!text_is_empty(name))
        return name;
    error_of_kind(err, ERROR_INVALID, "Missing %s", what);
    return NULL;
}

const char *consul_require_name(struct http_request *request, const char *what)
{
    struct error err;
    const char *name = consul_named(request, what, &err);
    if (!name)
        http_reply_error(request, &err);
    return name;
}

static bool check_datacenter(struct http_request *request, void *context)
{
    const char *datacenter = http_query(request, "dc");
    if (text_is_empty(datacenter) || catalog_has_datacenter(context, datacenter))
        return true;
    http_reply_text(request, 500, "No path to datacenter");
    return false;
}

static bool admit(struct http_request *request, void *context)
{
    return check_datacenter(request, context) && consul_authorize(request, context);
}

/* Not 404, which Consul's clients take for an empty answer. */
static void refuse_unknown(struct http_request *request, UNUSED void *context)
{
    http_reply_text(request, 501, "muster's built-in catalog does not serve %s", request->path);
}

static const struct route fallback[] = {
    {METHOD_ANY, "/v1/*rest", CONSUL_ANYONE, refuse_unknown},
    {0},
};

void consul_api_mount(struct http_server *http, struct catalog *catalog, enum consul_callers callers)
{
    struct mount mount = {NULL, catalog, callers == CALLERS_ARE_THE_AGENT ? check_datacenter : admit,
                          catalog};
    for (size_t i = 0; i <= ARRAY_LEN(tables); i++) {
        mount.routes = i < ARRAY_LEN(tables) ? tables[i] : fallback;
        http_server_mount(http, &mount);
    }
}

static bool admit_command(struct http_request *request, void *context)
{
    const struct catalog *catalog = context;
    if (!catalog->uses_consul)
        return admit(request, context);
    http_reply_text(request, 501,
                    "this cluster uses a real Consul, not the built-in catalog: use the consul command");
    return false;
}

void consul_api_mount_for_commands(struct http_server *http, struct catalog *catalog)
{
    http_server_mount(http, &(struct mount){consul_kv_routes, catalog, admit_command, catalog});
    http_server_mount(http, &(struct mount){consul_intention_routes, catalog, admit_command, catalog});
}
