#include "model/job_network.h"

#include "model/job_tables.h"

#define AT(member) offsetof(struct port, member)
static const struct field port_fields[] = {
    {"Label", NULL, &type_string, AT(label), .flags = FIELD_LABEL | FIELD_DESTRUCTIVE},
    {"Value", "static", &type_int, AT(value), .flags = FIELD_DESTRUCTIVE},
    {"To", "to", &type_int, AT(to), .flags = FIELD_DESTRUCTIVE},
    {"HostNetwork", "host_network", &type_string, AT(host_network), .flags = FIELD_DESTRUCTIVE,
     .fallback = "default"},
    {0},
};
#undef AT
const struct type type_port = STRUCT_TYPE(struct port, port_fields);

#define AT(member) offsetof(struct dns_config, member)
static const struct field dns_config_fields[] = {
    {"Servers", "servers", &type_strlist, AT(servers), .flags = NULLABLE},
    {"Searches", "searches", &type_strlist, AT(searches), .flags = NULLABLE},
    {"Options", "options", &type_strlist, AT(options), .flags = NULLABLE},
    {0},
};
#undef AT
const struct type type_dns_config = STRUCT_TYPE(struct dns_config, dns_config_fields);

#define AT(member) offsetof(struct cni_config, member)
static const struct field cni_config_fields[] = {
    {"Args", "args", &type_strmap, AT(args), .flags = NULLABLE},
    {0},
};
#undef AT
static const struct type type_cni_config = STRUCT_TYPE(struct cni_config, cni_config_fields);

#define AT(member) offsetof(struct network, member)
static const struct field network_fields[] = {
    {"Mode", "mode", &type_string, AT(mode), .flags = FIELD_DESTRUCTIVE},
    {"Device", "device", &type_string, AT(device)},
    {"CIDR", "cidr", &type_string, AT(cidr)},
    {"IP", "ip", &type_string, AT(ip)},
    {"DNS", "dns", POINTER_TO(&type_dns_config), AT(dns),
     .flags = FIELD_BLOCK | FIELD_INTERPOLATED | FIELD_DESTRUCTIVE},
    {"ReservedPorts", "reserved_ports", LIST_OF(&type_port), AT(reserved_ports), .flags = BLOCKS},
    {"DynamicPorts", "port", LIST_OF(&type_port), AT(dynamic_ports), .flags = BLOCKS},
    {"Hostname", "hostname", &type_string, AT(hostname), .flags = FIELD_INTERPOLATED | FIELD_DESTRUCTIVE},
    {"MBits", "mbits", &type_int, AT(mbits), .flags = FIELD_OPTIONAL | FIELD_DESTRUCTIVE},
    {"CNI", "cni", POINTER_TO(&type_cni_config), AT(cni),
     .flags = FIELD_BLOCK | FIELD_OMIT_EMPTY | FIELD_INTERPOLATED | FIELD_DESTRUCTIVE},
    {0},
};
#undef AT
const struct type type_network = STRUCT_TYPE_WITH_UNSET(struct network, network_fields);

#define AT(member) offsetof(struct device_request, member)
static const struct field device_request_fields[] = {
    {"Name", NULL, &type_string, AT(name), .flags = FIELD_LABEL},
    {"Count", "count", &type_int, AT(count), .flags = FIELD_OPTIONAL, .fallback = "1"},
    {"Constraints", "constraint", LIST_OF(&type_constraint), AT(constraints), .flags = BLOCKS},
    {"Affinities", "affinity", LIST_OF(&type_affinity), AT(affinities), .flags = BLOCKS},
    {0},
};
#undef AT
static const struct type type_device_request =
    STRUCT_TYPE_WITH_UNSET(struct device_request, device_request_fields);

#define AT(member) offsetof(struct resources, member)
static const struct field resources_fields[] = {
    {"CPU", "cpu", &type_int, AT(cpu), .flags = FIELD_OPTIONAL | FIELD_DESTRUCTIVE, .fallback = "100"},
    {"Cores", "cores", &type_int, AT(cores), .flags = FIELD_OPTIONAL | FIELD_DESTRUCTIVE},
    {"MemoryMB", "memory", &type_int, AT(memory_mb), .flags = FIELD_OPTIONAL | FIELD_DESTRUCTIVE,
     .fallback = "300"},
    {"MemoryMaxMB", "memory_max", &type_int, AT(memory_max_mb), .flags = FIELD_OPTIONAL | FIELD_DESTRUCTIVE},
    {"DiskMB", "disk", &type_int, AT(disk_mb), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED},
    {"Networks", "network", LIST_OF(&type_network), AT(networks), .flags = BLOCKS},
    {"Devices", "device", LIST_OF(&type_device_request), AT(devices), .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"IOPS", "iops", &type_int, AT(iops), .flags = FIELD_OPTIONAL},
    {0},
};
#undef AT
const struct type type_resources = STRUCT_TYPE_WITH_UNSET(struct resources, resources_fields);

#define AT(member) offsetof(struct log_config, member)
static const struct field log_config_fields[] = {
    {"MaxFiles", "max_files", &type_int, AT(max_files), .flags = FIELD_OPTIONAL, .fallback = "10"},
    {"MaxFileSizeMB", "max_file_size", &type_int, AT(max_file_size_mb), .flags = FIELD_OPTIONAL,
     .fallback = "10"},
    {"Enabled", "enabled", &type_bool, AT(enabled), .flags = FIELD_OPTIONAL | FIELD_NOT_COMPARED,
     .fallback = "true"},
    {"Disabled", "disabled", &type_bool, AT(disabled), .flags = FIELD_OPTIONAL | FIELD_DESTRUCTIVE},
    {0},
};
#undef AT
const struct type type_log_config = STRUCT_TYPE_WITH_UNSET(struct log_config, log_config_fields);

enum network_mode network_mode_of(const char *mode)
{
    if (text_is_empty(mode) || text_equal(mode, "host"))
        return NETWORK_HOST;
    if (text_equal(mode, "bridge"))
        return NETWORK_BRIDGE;
    if (text_equal(mode, "none"))
        return NETWORK_NONE;
    return text_is_empty(text_after(mode, "cni/")) ? NETWORK_UNKNOWN : NETWORK_CNI;
}

static const struct port *ports_find(const struct ports *ports, const char *label)
{
    vec_each (port, ports)
        if (text_equal(port->label, label))
            return port;
    return NULL;
}

const struct port *networks_find_port(const struct networks *networks, const char *label)
{
    vec_each (network, networks) {
        const struct port *port = ports_find(&network->reserved_ports, label);
        if (port || (port = ports_find(&network->dynamic_ports, label)))
            return port;
    }
    return NULL;
}
