#include "model/job_connect.h"

#include "model/job_tables.h"

#define AT(member) offsetof(struct mesh_gateway, member)
static const struct field mesh_gateway_fields[] = {
    {"Mode", "mode", &type_string, AT(mode)},
    {0},
};
#undef AT
static const struct type type_mesh_gateway = STRUCT_TYPE(struct mesh_gateway, mesh_gateway_fields);

#define AT(member) offsetof(struct upstream, member)
static const struct field upstream_fields[] = {
    {"DestinationName", "destination_name", &type_string, AT(destination_name), .flags = FIELD_INTERPOLATED},
    {"DestinationNamespace", "destination_namespace", &type_string, AT(destination_namespace),
     .flags = FIELD_INTERPOLATED},
    {"DestinationPeer", "destination_peer", &type_string, AT(destination_peer), .flags = FIELD_INTERPOLATED},
    {"DestinationType", "destination_type", &type_string, AT(destination_type)},
    {"LocalBindPort", "local_bind_port", &type_int, AT(local_bind_port)},
    {"Datacenter", "datacenter", &type_string, AT(datacenter), .flags = FIELD_INTERPOLATED},
    {"LocalBindAddress", "local_bind_address", &type_string, AT(local_bind_address),
     .flags = FIELD_INTERPOLATED},
    {"LocalBindSocketPath", "local_bind_socket_path", &type_string, AT(local_bind_socket_path),
     .flags = FIELD_INTERPOLATED},
    {"LocalBindSocketMode", "local_bind_socket_mode", &type_string, AT(local_bind_socket_mode)},
    {"MeshGateway", "mesh_gateway", POINTER_TO(&type_mesh_gateway), AT(mesh_gateway), .flags = FIELD_BLOCK},
    {"Config", "config", &type_value, AT(config), .flags = FIELD_BLOCK | FIELD_INTERPOLATED},
    {0},
};
#undef AT
const struct type type_upstream = STRUCT_TYPE(struct upstream, upstream_fields);

#define AT(member) offsetof(struct expose_path, member)
static const struct field expose_path_fields[] = {
    {"Path", "path", &type_string, AT(path), .flags = FIELD_INTERPOLATED},
    {"Protocol", "protocol", &type_string, AT(protocol), .flags = FIELD_INTERPOLATED},
    {"LocalPathPort", "local_path_port", &type_int, AT(local_path_port)},
    {"ListenerPort", "listener_port", &type_string, AT(listener_port), .flags = FIELD_INTERPOLATED},
    {0},
};
#undef AT
const struct type type_expose_path = STRUCT_TYPE(struct expose_path, expose_path_fields);

#define AT(member) offsetof(struct expose_config, member)
static const struct field expose_config_fields[] = {
    {"Paths", "path", LIST_OF(&type_expose_path), AT(paths), .flags = BLOCKS},
    {"Path", NULL, LIST_OF(&type_expose_path), AT(old_paths), .flags = NULLABLE},
    {0},
};
#undef AT
const struct type type_expose_config = STRUCT_TYPE(struct expose_config, expose_config_fields);

#define AT(member) offsetof(struct sidecar_proxy, member)
static const struct field sidecar_proxy_fields[] = {
    {"LocalServiceAddress", "local_service_address", &type_string, AT(local_service_address),
     .flags = FIELD_INTERPOLATED},
    {"LocalServicePort", "local_service_port", &type_int, AT(local_service_port)},
    {"Expose", "expose", POINTER_TO(&type_expose_config), AT(expose), .flags = FIELD_BLOCK},
    {"ExposeConfig", NULL, POINTER_TO(&type_expose_config), AT(old_expose)},
    /* The tasks' environment names the upstreams. */
    {"Upstreams", "upstreams", LIST_OF(&type_upstream), AT(upstreams), .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"Config", "config", &type_value, AT(config), .flags = FIELD_BLOCK | FIELD_INTERPOLATED},
    {0},
};
#undef AT
const struct type type_sidecar_proxy = STRUCT_TYPE(struct sidecar_proxy, sidecar_proxy_fields);

#define AT(member) offsetof(struct sidecar_service, member)
static const struct field sidecar_service_fields[] = {
    {"Tags", "tags", &type_strlist, AT(tags), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"Port", "port", &type_string, AT(port), .flags = FIELD_INTERPOLATED},
    {"Proxy", "proxy", POINTER_TO(&type_sidecar_proxy), AT(proxy), .flags = FIELD_BLOCK},
    {"DisableDefaultTCPCheck", "disable_default_tcp_check", &type_bool, AT(disable_default_tcp_check)},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = FIELD_INTERPOLATED | NULLABLE},
    {0},
};
#undef AT
const struct type type_sidecar_service = STRUCT_TYPE(struct sidecar_service, sidecar_service_fields);

#define AT(member) offsetof(struct sidecar_task, member)
static const struct field sidecar_task_fields[] = {
    {"Name", "name", &type_string, AT(name)},
    {"Driver", "driver", &type_string, AT(driver)},
    {"User", "user", &type_string, AT(user)},
    {"Config", "config", &type_value, AT(config), .flags = FIELD_BLOCK},
    {"Env", "env", &type_strmap, AT(env), .flags = NULLABLE},
    {"Resources", "resources", POINTER_TO(&type_resources), AT(resources), .flags = FIELD_BLOCK},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = NULLABLE},
    {"KillTimeout", "kill_timeout", &type_duration, AT(kill_timeout), .flags = FIELD_OPTIONAL,
     .fallback = "5s"},
    {"LogConfig", "logs", POINTER_TO(&type_log_config), AT(logs), .flags = FIELD_BLOCK},
    {"ShutdownDelay", "shutdown_delay", &type_duration, AT(shutdown_delay), .flags = FIELD_OPTIONAL},
    {"KillSignal", "kill_signal", &type_string, AT(kill_signal)},
    {0},
};
#undef AT
const struct type type_sidecar_task = STRUCT_TYPE_WITH_UNSET(struct sidecar_task, sidecar_task_fields);

#define AT(member) offsetof(struct connect, member)
static const struct field connect_fields[] = {
    {"Native", "native", &type_bool, AT(native)},
    {"Gateway", "gateway", POINTER_TO(&type_gateway), AT(gateway), .flags = FIELD_BLOCK},
    {"SidecarService", "sidecar_service", POINTER_TO(&type_sidecar_service), AT(sidecar_service),
     .flags = FIELD_BLOCK},
    {"SidecarTask", "sidecar_task", POINTER_TO(&type_sidecar_task), AT(sidecar_task), .flags = FIELD_BLOCK},
    {0},
};
#undef AT
const struct type type_connect = STRUCT_TYPE(struct connect, connect_fields);
