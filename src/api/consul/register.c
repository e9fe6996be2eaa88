/* Writes of services and checks: with this agent, which runs the checks, or straight into the catalog. */
#include "api/consul/api.h"

#include "api/consul/definitions.h"
#include "base/utf8.h"
#include "node/outside_checks.h"

#include <string.h>

DEFINE_CLEAR(write_clear, struct catalog_write, type_catalog_write)

static void register_service(struct http_request *request, void *context)
{
    AUTO(write_clear) struct catalog_write write = {CATALOG_REGISTER_SERVICE};
    write.replaces_checks = http_query_flag(request, "replace-existing-checks");
    struct error err;
    if (definition_read_service(&request->body, &write.service, &err) < 0)
        http_reply_error(request, &err);
    else
        consul_write(request, context, &write, consul_reply_empty);
}

static void register_check(struct http_request *request, void *context)
{
    struct placed_check placed = {0};
    struct error err;
    int outcome = definition_read_check(&request->body, &placed, &err);
    AUTO(write_clear)
    struct catalog_write write = {CATALOG_REGISTER_CHECK, .id = placed.service_id, .check = placed.check};
    if (outcome < 0)
        http_reply_error(request, &err);
    else
        consul_write(request, context, &write, consul_reply_empty);
}

static void deregister(struct http_request *request, void *context)
{
    struct catalog_write write = {*(const enum catalog_operation *)request->route->data};
    write.id = consul_require_name(request, "ID");
    if (write.id)
        consul_write(request, context, &write, consul_reply_empty);
}

/* A query may hold any bytes, but a check's output has to read back as it was stored. */
static char *output_to_keep(const char *given)
{
    AUTO(buf_clear) struct buf text = {0};
    size_t len = strlen(given);
    if (utf8_valid_length(given, len) == len)
        buf_add_text(&text, given);
    else
        buf_add_printable(&text, given);
    return mem_dup(buf_text(&text),
                   utf8_valid_length(buf_text(&text), MIN(text.len, (size_t)HEALTH_OUTPUT_MAX)));
}

static void report(struct http_request *request, struct catalog *catalog, enum health_status status,
                   const char *output)
{
    AUTO(free_text) char *kept = output_to_keep(text_or_empty(output));
    struct catalog_write write = {
        CATALOG_REPORT_CHECK,
        .check = {.id = (char *)http_param(request, "name"), .status = status, .output = kept},
    };
    if (outside_checks_take_update(catalog->outside_checks, &write.check))
        consul_write(request, catalog, &write, consul_reply_empty);
    else
        http_reply_text(request, 500, "CheckID \"%s\" does not have associated TTL", write.check.id);
}

static void report_by_route(struct http_request *request, void *context)
{
    report(request, context, *(const enum health_status *)request->route->data, http_query(request, "note"));
}

struct check_update {
    char *status, *output;
};

static const struct field update_fields[] = {
    {"Status", NULL, &type_string, offsetof(struct check_update, status)},
    {"Output", NULL, &type_string, offsetof(struct check_update, output)},
    {0},
};
static const struct type type_update = STRUCT_TYPE(struct check_update, update_fields);
DEFINE_CLEAR(update_clear, struct check_update, type_update)

static void report_by_body(struct http_request *request, void *context)
{
    AUTO(update_clear) struct check_update update = {0};
    enum health_status status = HEALTH_CRITICAL;
    struct error err;
    if (definition_decode(&type_update, &request->body, JSON_FROM_PEER, &update, &err) < 0)
        http_reply_error(request, &err);
    else if (text_is_empty(update.status) || !type_parse_text(&type_health_status, update.status, &status))
        http_reply_text(request, 400, "Invalid check status: '%s'", text_or_empty(update.status));
    else
        report(request, context, status, update.output);
}

/* With no `service_id`, for the node. */
static void set_maintenance(struct http_request *request, struct catalog *catalog, const char *service_id)
{
    const char *value = http_query(request, "enable");
    bool enable = false;
    if (!value || !text_to_bool(value, &enable)) {
        http_reply_text(request, 400, "%s value for enable", value ? "Invalid" : "Missing");
        return;
    }
    AUTO(free_text)
    char *id = service_id ? text_format(SERVICE_MAINTENANCE_PREFIX "%s", service_id)
                          : text_dup(NODE_MAINTENANCE_CHECK);
    AUTO(free_text)
    char *default_reason = text_format("Maintenance mode is enabled for this %s, but no reason was provided. "
                                       "This is a default message.",
                                       service_id ? "service" : "node");
    struct catalog_write write = {CATALOG_DEREGISTER_CHECK, .id = id};
    if (enable)
        write = (struct catalog_write){
            CATALOG_REGISTER_CHECK,
            .id = service_id,
            .check = {.id = id,
                      .name = (char *)(service_id ? "Service Maintenance Mode" : "Node Maintenance Mode"),
                      .notes = (char *)text_or(http_query(request, "reason"), default_reason)},
        };
    consul_write(request, catalog, &write, consul_reply_empty);
}

static void maintain_service(struct http_request *request, void *context)
{
    struct catalog *catalog = context;
    const char *id = consul_require_name(request, "service ID");
    if (id && state_get(replica_state(catalog->replica), &catalog_entries_table, KEY(catalog->node_id, id)))
        set_maintenance(request, catalog, id);
    else if (id)
        http_reply_text(request, 404, "No service registered with ID \"%s\"", id);
}

static void maintain_node(struct http_request *request, void *context)
{
    set_maintenance(request, context, NULL);
}

static void register_on_node(struct http_request *request, void *context)
{
    struct catalog *catalog = context;
    AUTO(write_clear) struct catalog_write write = {0};
    struct error err;
    if (definition_read_on_node(&request->body, &write, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    if (text_is_empty(write.node.datacenter))
        text_set(&write.node.datacenter, text_or(http_query(request, "dc"), catalog->datacenter));
    if (catalog_has_datacenter(catalog, write.node.datacenter))
        consul_write(request, catalog, &write, consul_reply_accepted);
    else
        http_reply_text(request, 500, "No path to datacenter");
}

#define AT(member) offsetof(struct catalog_write, member)
static const struct field removal_fields[] = {
    {"Node", NULL, &type_string, AT(node.name)},
    {"ServiceID", NULL, &type_string, AT(id)},
    {"CheckID", NULL, &type_string, AT(check.id)},
    {0},
};
#undef AT
static const struct type type_removal = STRUCT_TYPE(struct catalog_write, removal_fields);

static void deregister_on_node(struct http_request *request, void *context)
{
    AUTO(write_clear) struct catalog_write write = {0};
    struct error err;
    if (definition_decode(&type_removal, &request->body, 0, &write, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    write.operation = CATALOG_DEREGISTER_ON_NODE;
    consul_write(request, context, &write, consul_reply_accepted);
}

#define OPERATION(operation) (&(const enum catalog_operation){operation})
#define STATUS(status) (&(const enum health_status){status})

const struct route consul_register_routes[] = {
    {METHOD_PUT, "/v1/agent/service/register", CONSUL_WRITE_CATALOG, register_service},
    {METHOD_PUT, "/v1/agent/service/deregister/*name", CONSUL_WRITE_CATALOG, deregister,
     OPERATION(CATALOG_DEREGISTER_SERVICE)},
    {METHOD_PUT, "/v1/agent/service/maintenance/*name", CONSUL_WRITE_CATALOG, maintain_service},
    {METHOD_PUT, "/v1/agent/maintenance", CONSUL_WRITE_CATALOG, maintain_node},
    {METHOD_PUT, "/v1/agent/check/register", CONSUL_WRITE_CATALOG, register_check},
    {METHOD_PUT, "/v1/agent/check/deregister/*name", CONSUL_WRITE_CATALOG, deregister,
     OPERATION(CATALOG_DEREGISTER_CHECK)},
    {METHOD_PUT, "/v1/agent/check/pass/*name", CONSUL_WRITE_CATALOG, report_by_route, STATUS(HEALTH_PASSING)},
    {METHOD_PUT, "/v1/agent/check/warn/*name", CONSUL_WRITE_CATALOG, report_by_route, STATUS(HEALTH_WARNING)},
    {METHOD_PUT, "/v1/agent/check/fail/*name", CONSUL_WRITE_CATALOG, report_by_route,
     STATUS(HEALTH_CRITICAL)},
    {METHOD_PUT, "/v1/agent/check/update/*name", CONSUL_WRITE_CATALOG, report_by_body},
    {METHOD_PUT, "/v1/catalog/register", CONSUL_WRITE_CATALOG, register_on_node},
    {METHOD_PUT, "/v1/catalog/deregister", CONSUL_WRITE_CATALOG, deregister_on_node},
    {0},
};
