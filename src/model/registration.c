#include "model/registration.h"

#include "base/address.h"

const struct type type_health_status = ENUM_TYPE("critical", "warning", "passing");
const struct type type_health_kind = ENUM_TYPE("", "http", "tcp", "grpc", "script", "ttl", "alias");

#define AT(member) offsetof(struct health_definition, member)
static const struct field definition_fields[] = {
    {"Type", NULL, &type_health_kind, AT(kind)},
    {"Interval", NULL, &type_duration, AT(interval)},
    {"Timeout", NULL, &type_duration, AT(timeout)},
    {"SuccessBeforePassing", NULL, &type_int, AT(success_before_passing)},
    {"FailuresBeforeCritical", NULL, &type_int, AT(failures_before_critical)},
    {"DeregisterCriticalServiceAfter", NULL, &type_duration, AT(deregister_after)},
    {"Host", NULL, &type_string, AT(host)},
    {"Port", NULL, &type_int, AT(port)},
    {"UseTLS", NULL, &type_bool, AT(use_tls)},
    {"TLSSkipVerify", NULL, &type_bool, AT(tls_skip_verify)},
    {"TLSServerName", NULL, &type_string, AT(tls_server_name)},
    {"Method", NULL, &type_string, AT(method)},
    {"Path", NULL, &type_string, AT(path)},
    {"Header", NULL, MAP_TO(&type_strlist), AT(headers)},
    {"Body", NULL, &type_string, AT(body)},
    {"GRPCService", NULL, &type_string, AT(grpc_service)},
    {"Task", NULL, &type_string, AT(task)},
    {"Command", NULL, &type_string, AT(command)},
    {"Args", NULL, &type_strlist, AT(args)},
    {"AliasService", NULL, &type_string, AT(alias_service_id)},
    {0},
};
#undef AT
const struct type type_health_definition = STRUCT_TYPE(struct health_definition, definition_fields);

#define AT(member) offsetof(struct health_check, member)
static const struct field check_fields[] = {
    {"CheckID", NULL, &type_string, AT(id)},
    {"Name", NULL, &type_string, AT(name)},
    {"Notes", NULL, &type_string, AT(notes)},
    {"Definition", NULL, &type_health_definition, AT(definition), .flags = FIELD_INTERNAL},
    {"Status", NULL, &type_health_status, AT(status)},
    {"Output", NULL, &type_string, AT(output)},
    {0},
};
#undef AT
const struct type type_health_check = STRUCT_TYPE(struct health_check, check_fields);

static const struct field tagged_address_fields[] = {
    {"Address", NULL, &type_string, offsetof(struct tagged_address, address)},
    {"Port", NULL, &type_int, offsetof(struct tagged_address, port)},
    {0},
};
const struct type type_tagged_address = STRUCT_TYPE(struct tagged_address, tagged_address_fields);

static const struct field weights_fields[] = {
    {"Passing", NULL, &type_int, offsetof(struct registration_weights, passing)},
    {"Warning", NULL, &type_int, offsetof(struct registration_weights, warning)},
    {0},
};
const struct type type_registration_weights = STRUCT_TYPE(struct registration_weights, weights_fields);

static const struct field gateway_fields[] = {
    {"Mode", NULL, &type_string, offsetof(struct registration_gateway, mode), .flags = FIELD_OMIT_EMPTY},
    {0},
};
static const struct type type_gateway = STRUCT_TYPE(struct registration_gateway, gateway_fields);

#define AT(member) offsetof(struct registration_upstream, member)
static const struct field upstream_fields[] = {
    {"DestinationType", NULL, &type_string, AT(destination_type), .flags = FIELD_OMIT_EMPTY},
    {"destination_type", NULL, &type_string, AT(destination_type), .flags = FIELD_ALIAS},
    {"DestinationName", NULL, &type_string, AT(destination_name)},
    {"destination_name", NULL, &type_string, AT(destination_name), .flags = FIELD_ALIAS},
    {"Datacenter", NULL, &type_string, AT(datacenter), .flags = FIELD_OMIT_EMPTY},
    {"LocalBindAddress", NULL, &type_string, AT(local_bind_address), .flags = FIELD_OMIT_EMPTY},
    {"local_bind_address", NULL, &type_string, AT(local_bind_address), .flags = FIELD_ALIAS},
    {"LocalBindPort", NULL, &type_int, AT(local_bind_port), .flags = FIELD_OMIT_EMPTY},
    {"local_bind_port", NULL, &type_int, AT(local_bind_port), .flags = FIELD_ALIAS},
    {"Config", NULL, &type_value, AT(config), .flags = FIELD_OMIT_EMPTY},
    {"MeshGateway", NULL, &type_gateway, AT(mesh_gateway)},
    {"mesh_gateway", NULL, &type_gateway, AT(mesh_gateway), .flags = FIELD_ALIAS},
    {0},
};
#undef AT
static const struct type type_upstream = STRUCT_TYPE(struct registration_upstream, upstream_fields);

#define AT(member) offsetof(struct registration_path, member)
static const struct field path_fields[] = {
    {"ListenerPort", NULL, &type_int, AT(listener_port), .flags = FIELD_OMIT_EMPTY},
    {"listener_port", NULL, &type_int, AT(listener_port), .flags = FIELD_ALIAS},
    {"Path", NULL, &type_string, AT(path), .flags = FIELD_OMIT_EMPTY},
    {"LocalPathPort", NULL, &type_int, AT(local_path_port), .flags = FIELD_OMIT_EMPTY},
    {"local_path_port", NULL, &type_int, AT(local_path_port), .flags = FIELD_ALIAS},
    {"Protocol", NULL, &type_string, AT(protocol), .flags = FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
const struct type type_registration_path = STRUCT_TYPE(struct registration_path, path_fields);

static const struct field expose_fields[] = {
    {"Paths", NULL, LIST_OF(&type_registration_path), offsetof(struct registration_expose, paths),
     .flags = FIELD_OMIT_EMPTY},
    {0},
};
static const struct type type_expose = STRUCT_TYPE(struct registration_expose, expose_fields);

#define AT(member) offsetof(struct registration_proxy, member)
static const struct field proxy_fields[] = {
    {"DestinationServiceName", NULL, &type_string, AT(destination_service_name), .flags = FIELD_OMIT_EMPTY},
    {"destination_service_name", NULL, &type_string, AT(destination_service_name), .flags = FIELD_ALIAS},
    {"DestinationServiceID", NULL, &type_string, AT(destination_service_id), .flags = FIELD_OMIT_EMPTY},
    {"destination_service_id", NULL, &type_string, AT(destination_service_id), .flags = FIELD_ALIAS},
    {"LocalServiceAddress", NULL, &type_string, AT(local_service_address), .flags = FIELD_OMIT_EMPTY},
    {"local_service_address", NULL, &type_string, AT(local_service_address), .flags = FIELD_ALIAS},
    {"LocalServicePort", NULL, &type_int, AT(local_service_port), .flags = FIELD_OMIT_EMPTY},
    {"local_service_port", NULL, &type_int, AT(local_service_port), .flags = FIELD_ALIAS},
    {"Config", NULL, &type_value, AT(config), .flags = FIELD_OMIT_EMPTY},
    {"Upstreams", NULL, LIST_OF(&type_upstream), AT(upstreams), .flags = FIELD_OMIT_EMPTY},
    {"MeshGateway", NULL, &type_gateway, AT(mesh_gateway)},
    {"mesh_gateway", NULL, &type_gateway, AT(mesh_gateway), .flags = FIELD_ALIAS},
    {"Expose", NULL, &type_expose, AT(expose)},
    {0},
};
#undef AT
const struct type type_registration_proxy = STRUCT_TYPE(struct registration_proxy, proxy_fields);

static const struct field connect_fields[] = {
    {"Native", NULL, &type_bool, offsetof(struct registration_connect, native), .flags = FIELD_OMIT_EMPTY},
    {0},
};
const struct type type_registration_connect = STRUCT_TYPE(struct registration_connect, connect_fields);

#define AT(member) offsetof(struct registration, member)
static const struct field registration_fields[] = {
    {"Kind", NULL, &type_string, AT(kind), .flags = FIELD_OMIT_EMPTY},
    {"ID", NULL, &type_string, AT(id)},
    {"Service", NULL, &type_string, AT(name)},
    {"Tags", NULL, &type_strlist, AT(tags)},
    {"Meta", NULL, &type_strmap, AT(meta)},
    {"Port", NULL, &type_int, AT(port)},
    {"Address", NULL, &type_string, AT(address)},
    {"TaggedAddresses", NULL, MAP_TO(&type_tagged_address), AT(tagged_addresses), .flags = FIELD_OMIT_EMPTY},
    {"Weights", NULL, &type_registration_weights, AT(weights)},
    {"EnableTagOverride", NULL, &type_bool, AT(enable_tag_override)},
    {"Proxy", NULL, POINTER_TO(&type_registration_proxy), AT(proxy), .flags = FIELD_OMIT_EMPTY},
    {"Connect", NULL, POINTER_TO(&type_registration_connect), AT(connect), .flags = FIELD_OMIT_EMPTY},
    {"Checks", NULL, LIST_OF(&type_health_check), AT(checks), .flags = FIELD_INTERNAL},
    {"Sidecar", NULL, POINTER_TO(&type_registration), AT(sidecar), .flags = FIELD_INTERNAL},
    {0},
};
#undef AT
const struct type type_registration = STRUCT_TYPE(struct registration, registration_fields);

const struct type type_registration_list = {
    .kind = TYPE_LIST, .size = sizeof(struct registration_list), .element = &type_registration};

char *health_definition_target(const struct health_definition *definition)
{
    AUTO(free_text) char *address = host_port_join(text_or_empty(definition->host), definition->port);
    if (definition->kind == HEALTH_KIND_HTTP)
        return text_format("%s://%s%s", definition->use_tls ? "https" : "http", address,
                           text_or_empty(definition->path));
    if (definition->kind == HEALTH_KIND_GRPC && !text_is_empty(definition->grpc_service))
        return text_format("%s/%s", address, definition->grpc_service);
    return TAKE(address);
}

struct health_check *registration_find_check(const struct registration *registration, const char *id)
{
    vec_each (check, &registration->checks)
        if (text_equal(check->id, id))
            return check;
    return NULL;
}

enum health_status registration_status(const struct registration *registration)
{
    enum health_status worst = HEALTH_PASSING;
    vec_each (check, &registration->checks)
        worst = MIN(worst, check->status);
    return worst;
}

static void tag_own_address(struct registration *registration, const char *tag)
{
    if (map_find(&registration->tagged_addresses, tag))
        return;
    *map_put(&registration->tagged_addresses, tag) =
        (struct tagged_address){text_dup(registration->address), registration->port};
}

void registration_add_defaults(struct registration *registration)
{
    if (registration->weights.passing == 0)
        registration->weights = (struct registration_weights){.passing = 1, .warning = 1};

    struct ip ip;
    if (!ip_parse(text_or_empty(registration->address), &ip))
        return;
    tag_own_address(registration, ip.family == AF_INET ? "lan_ipv4" : "lan_ipv6");
    tag_own_address(registration, ip.family == AF_INET ? "wan_ipv4" : "wan_ipv6");
}
