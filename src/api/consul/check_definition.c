#include "api/consul/check_definition.h"

#include "base/address.h"
#include "net/url.h"

#include <string.h>

/* All as in Consul. */
#define DEFAULT_TIMEOUT (10 * SECOND)
#define SHORTEST_INTERVAL SECOND
#define SHORTEST_DEREGISTRATION MINUTE

#define AT(member) offsetof(struct check_request, member)
static const struct field request_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"CheckID", NULL, &type_string, AT(check_id)},
    {"Name", NULL, &type_string, AT(name)},
    {"Notes", NULL, &type_string, AT(notes)},
    {"ServiceID", NULL, &type_string, AT(service_id)},
    {"service_id", NULL, &type_string, AT(service_id), .flags = FIELD_ALIAS},
    {"Status", NULL, &type_string, AT(status)},
    {"Output", NULL, &type_string, AT(output)},
    {"HTTP", NULL, &type_string, AT(http)},
    {"Method", NULL, &type_string, AT(method)},
    {"Body", NULL, &type_string, AT(body)},
    {"Header", NULL, MAP_TO(&type_strlist), AT(headers)},
    {"TCP", NULL, &type_string, AT(tcp)},
    {"GRPC", NULL, &type_string, AT(grpc)},
    {"GRPCUseTLS", NULL, &type_bool, AT(grpc_use_tls)},
    {"grpc_use_tls", NULL, &type_bool, AT(grpc_use_tls), .flags = FIELD_ALIAS},
    {"TLSSkipVerify", NULL, &type_bool, AT(tls_skip_verify)},
    {"tls_skip_verify", NULL, &type_bool, AT(tls_skip_verify), .flags = FIELD_ALIAS},
    {"TLSServerName", NULL, &type_string, AT(tls_server_name)},
    {"tls_server_name", NULL, &type_string, AT(tls_server_name), .flags = FIELD_ALIAS},
    {"AliasService", NULL, &type_string, AT(alias_service)},
    {"AliasNode", NULL, &type_string, AT(alias_node)},
    {"Interval", NULL, &type_duration, AT(interval)},
    {"Timeout", NULL, &type_duration, AT(timeout)},
    {"TTL", NULL, &type_duration, AT(ttl)},
    {"DeregisterCriticalServiceAfter", NULL, &type_duration, AT(deregister_after)},
    {"deregister_critical_service_after", NULL, &type_duration, AT(deregister_after), .flags = FIELD_ALIAS},
    {"SuccessBeforePassing", NULL, &type_int, AT(success_before_passing)},
    {"FailuresBeforeCritical", NULL, &type_int, AT(failures_before_critical)},
    {"OutputMaxSize", NULL, &type_int, AT(output_max_size)},
    {"Script", NULL, &type_string, AT(script)},
    {"Shell", NULL, &type_string, AT(shell)},
    {"DockerContainerID", NULL, &type_string, AT(container_id)},
    {"docker_container_id", NULL, &type_string, AT(container_id), .flags = FIELD_ALIAS},
    {"ScriptArgs", NULL, &type_strlist, AT(args)},
    {"script_args", NULL, &type_strlist, AT(args), .flags = FIELD_ALIAS},
    {"Args", NULL, &type_strlist, AT(args), .flags = FIELD_ALIAS},
    {"Token", NULL, &type_string, AT(token)},
    {0},
};
#undef AT
const struct type type_check_request = STRUCT_TYPE(struct check_request, request_fields);

int check_request_describe(const struct check_request *request, const char *id, const char *name,
                           struct health_check *check, struct error *err)
{
    check->id = text_dup(text_or(request->check_id, text_or(request->id, id)));
    check->name = text_dup(text_or(request->name, name));
    check->notes = text_dup(request->notes);
    if (!text_is_empty(request->status) &&
        !type_parse_text(&type_health_status, request->status, &check->status))
        return error_of_kind(err, ERROR_INVALID,
                             "Status for checks must be 'passing', 'warning' or 'critical'");
    return 0;
}

static int invalid(struct error *err, const char *problem)
{
    return error_of_kind(err, ERROR_INVALID, "Invalid check: %s", problem);
}

static int define_http(const struct check_request *request, struct health_definition *definition,
                       struct error *err)
{
    AUTO(url_clear) struct url url = {0};
    if (url_parse(request->http, &url, err) < 0)
        return error_wrap(err, "Invalid check: HTTP");
    if (!text_is_empty(request->method) && !http_is_token(request->method))
        return invalid(err, "Method is no HTTP method");
    definition->kind = HEALTH_KIND_HTTP;
    definition->use_tls = url.is_https;
    definition->port = url.port;
    definition->method = text_dup(request->method);
    definition->body = text_dup(request->body);

    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    vec_each (header, &request->headers)
        vec_each (value, &header->value)
            http_pairs_add(&headers, header->key, text_or_empty(*value));
    url_authorize(&url, &headers);
    vec_each (header, &headers)
        strlist_add(map_put(&definition->headers, header->name), header->value);
    definition->host = TAKE(url.host);
    definition->path = TAKE(url.target);
    return 0;
}

/* "host:port", and for gRPC perhaps "/service" after it. */
static int define_socket(const char *target, enum health_kind kind, struct health_definition *definition,
                         struct error *err)
{
    size_t len = kind == HEALTH_KIND_GRPC ? strcspn(target, "/") : strlen(target);
    AUTO(free_text)
    char *address = text_format("%s%.*s", *target == ':' ? "localhost" : "", (int)len, target);
    uint16_t port = 0;
    if (!host_port_split(address, &definition->host, &port) || port == 0)
        return invalid(err, "TCP and GRPC take the form \"host:port\"");
    definition->kind = kind;
    definition->port = port;
    definition->grpc_service = text_dup(target[len] ? target + len + 1 : NULL);
    return 0;
}

static int define_probe(const struct check_request *request, struct health_definition *definition,
                        struct error *err)
{
    if (request->interval <= 0)
        return invalid(err, "Interval must be > 0 for HTTP, TCP or GRPC checks");
    definition->interval = MAX(request->interval, SHORTEST_INTERVAL);
    definition->timeout = request->timeout > 0 ? request->timeout : DEFAULT_TIMEOUT;
    definition->success_before_passing = request->success_before_passing;
    definition->failures_before_critical = request->failures_before_critical;
    definition->tls_skip_verify = request->tls_skip_verify;
    definition->tls_server_name = text_dup(request->tls_server_name);
    if (!text_is_empty(request->http))
        return define_http(request, definition, err);
    if (!text_is_empty(request->tcp))
        return define_socket(request->tcp, HEALTH_KIND_TCP, definition, err);
    definition->use_tls = request->grpc_use_tls;
    return define_socket(request->grpc, HEALTH_KIND_GRPC, definition, err);
}

int check_request_define(const struct check_request *request, struct health_definition *definition,
                         struct error *err)
{
    if (!text_is_empty(request->script) || !text_is_empty(request->container_id) || request->args.len > 0)
        return error_set(err,
                         "Scripts are disabled: muster runs script checks only for jobs. Report to a TTL "
                         "check instead");
    if (!text_is_empty(request->alias_node))
        return invalid(err, "muster has no AliasNode: a check can alias a service of this agent");
    if (request->interval > 0 && request->ttl > 0)
        return invalid(err, "Interval and TTL cannot both be specified");
    if (request->deregister_after > 0)
        definition->deregister_after = MAX(request->deregister_after, SHORTEST_DEREGISTRATION);

    if (!text_is_empty(request->http) || !text_is_empty(request->tcp) || !text_is_empty(request->grpc))
        return define_probe(request, definition, err);
    if (!text_is_empty(request->alias_service)) {
        definition->kind = HEALTH_KIND_ALIAS;
        definition->alias_service_id = text_dup(request->alias_service);
        return request->ttl > 0 || request->interval > 0 ? invalid(err, "an alias has no TTL or Interval")
                                                         : 0;
    }
    definition->kind = HEALTH_KIND_TTL;
    definition->interval = request->ttl;
    return request->ttl > 0 ? 0 : invalid(err, "TTL must be > 0 for TTL checks");
}
