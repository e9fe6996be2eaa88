#include "model/job_service.h"

#include "model/job_tables.h"

static const struct type type_provider = ENUM_TYPE("consul", "nomad");
static const struct type type_address_mode = ENUM_TYPE("auto", "host", "driver", "alloc");
static const struct type type_check_address_mode = ENUM_TYPE("", "host", "driver", "alloc");
static const struct type type_on_update = ENUM_TYPE("require_healthy", "ignore_warnings", "ignore");

static const struct type type_check_headers = {TYPE_MAP, sizeof(struct check_headers),
                                               .element = &type_strlist};

#define AT(member) offsetof(struct check_restart, member)
static const struct field check_restart_fields[] = {
    {"Limit", "limit", &type_int, AT(limit)},
    {"Grace", "grace", &type_duration, AT(grace), .flags = FIELD_OPTIONAL, .fallback = "1s"},
    {"IgnoreWarnings", "ignore_warnings", &type_bool, AT(ignore_warnings)},
    {0},
};
#undef AT
const struct type type_check_restart = STRUCT_TYPE_WITH_UNSET(struct check_restart, check_restart_fields);

#define AT(member) offsetof(struct service_check, member)
static const struct field service_check_fields[] = {
    {"Name", "name", &type_string, AT(name), .flags = FIELD_INTERPOLATED},
    {"Type", "type", &type_string, AT(type)},
    {"Command", "command", &type_string, AT(command), .flags = FIELD_INTERPOLATED},
    {"Args", "args", &type_strlist, AT(args), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"Path", "path", &type_string, AT(path), .flags = FIELD_INTERPOLATED},
    {"Protocol", "protocol", &type_string, AT(protocol), .flags = FIELD_INTERPOLATED},
    {"PortLabel", "port", &type_string, AT(port_label), .flags = FIELD_INTERPOLATED},
    {"Expose", "expose", &type_bool, AT(expose)},
    {"AddressMode", "address_mode", &type_check_address_mode, AT(address_mode)},
    {"Advertise", "advertise", &type_string, AT(advertise)},
    {"Interval", "interval", &type_duration, AT(interval)},
    {"Timeout", "timeout", &type_duration, AT(timeout)},
    {"InitialStatus", "initial_status", &type_string, AT(initial_status)},
    {"TLSServerName", "tls_server_name", &type_string, AT(tls_server_name), .flags = FIELD_INTERPOLATED},
    {"TLSSkipVerify", "tls_skip_verify", &type_bool, AT(tls_skip_verify)},
    {"Header", "header", &type_check_headers, AT(header), .flags = NULLABLE | FIELD_INTERPOLATED},
    {"Method", "method", &type_string, AT(method), .flags = FIELD_INTERPOLATED},
    {"CheckRestart", "check_restart", POINTER_TO(&type_check_restart), AT(check_restart),
     .flags = FIELD_BLOCK},
    {"GRPCService", "grpc_service", &type_string, AT(grpc_service), .flags = FIELD_INTERPOLATED},
    {"GRPCUseTLS", "grpc_use_tls", &type_bool, AT(grpc_use_tls)},
    {"TaskName", "task", &type_string, AT(task_name)},
    {"SuccessBeforePassing", "success_before_passing", &type_int, AT(success_before_passing)},
    {"FailuresBeforeCritical", "failures_before_critical", &type_int, AT(failures_before_critical)},
    {"Body", "body", &type_string, AT(body)},
    {"OnUpdate", "on_update", &type_on_update, AT(on_update), .flags = FIELD_OPTIONAL},
    {0},
};
#undef AT
const struct type type_service_check = STRUCT_TYPE_WITH_UNSET(struct service_check, service_check_fields);

#define AT(member) offsetof(struct service, member)
static const struct field service_fields[] = {
    {"Name", "name", &type_string, AT(name), .flags = FIELD_INTERPOLATED},
    {"Tags", "tags", &type_strlist, AT(tags), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"CanaryTags", "canary_tags", &type_strlist, AT(canary_tags), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"EnableTagOverride", "enable_tag_override", &type_bool, AT(enable_tag_override)},
    {"PortLabel", "port", &type_string, AT(port_label), .flags = FIELD_INTERPOLATED},
    {"AddressMode", "address_mode", &type_address_mode, AT(address_mode), .flags = FIELD_OPTIONAL},
    {"Address", "address", &type_string, AT(address), .flags = FIELD_INTERPOLATED},
    {"Checks", "check", LIST_OF(&type_service_check), AT(checks), .flags = BLOCKS},
    {"CheckRestart", "check_restart", POINTER_TO(&type_check_restart), AT(check_restart),
     .flags = FIELD_BLOCK},
    {"Connect", "connect", POINTER_TO(&type_connect), AT(connect), .flags = FIELD_BLOCK},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"CanaryMeta", "canary_meta", &type_strmap, AT(canary_meta), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"TaggedAddresses", "tagged_addresses", &type_strmap, AT(tagged_addresses),
     .flags = FIELD_INTERPOLATED | NULLABLE},
    {"TaskName", "task", &type_string, AT(task_name)},
    {"OnUpdate", "on_update", &type_on_update, AT(on_update), .flags = FIELD_OPTIONAL},
    {"Provider", "provider", &type_provider, AT(provider), .flags = FIELD_OPTIONAL},
    {"Namespace", NULL, &type_string, AT(namespace), .flags = FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
const struct type type_service = STRUCT_TYPE_WITH_UNSET(struct service, service_fields);

enum service_check_kind service_check_kind(const struct service_check *check)
{
    static const char *const names[] = {
        [SERVICE_CHECK_HTTP] = "http",
        [SERVICE_CHECK_TCP] = "tcp",
        [SERVICE_CHECK_SCRIPT] = "script",
        [SERVICE_CHECK_GRPC] = "grpc",
    };
    for (size_t kind = 0; kind < ARRAY_LEN(names); kind++)
        if (text_equal_nocase(check->type, names[kind]))
            return (enum service_check_kind)kind;
    return SERVICE_CHECK_UNKNOWN;
}

const struct sidecar_service *service_sidecar(const struct service *service)
{
    return service->connect ? service->connect->sidecar_service : NULL;
}
