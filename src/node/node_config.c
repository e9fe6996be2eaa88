#include "node/node_config.h"

#include "base/address.h"
#include "base/byte_size.h"
#include "model/node_pool.h"

#include <net/if.h>
#include <sched.h>
#include <string.h>

#define AT(member) offsetof(struct reserved_config, member)
static const struct field reserved_fields[] = {
    {"CPU", "cpu", &type_int, AT(cpu)},
    {"Cores", "cores", &type_string, AT(cores)},
    {"MemoryMB", "memory", &type_int, AT(memory_mb)},
    {"DiskMB", "disk", &type_int, AT(disk_mb)},
    {"ReservedPorts", "reserved_ports", &type_string, AT(ports)},
    {0},
};
#undef AT
static const struct type type_reserved = STRUCT_TYPE(struct reserved_config, reserved_fields);

#define AT(member) offsetof(struct host_volume_config, member)
static const struct field volume_fields[] = {
    {"Name", "name", &type_string, AT(name), .flags = FIELD_LABEL},
    {"Path", "path", &type_string, AT(path), .flags = FIELD_REQUIRED},
    {"ReadOnly", "read_only", &type_bool, AT(read_only)},
    {0},
};
#undef AT
static const struct type type_volume_config = STRUCT_TYPE(struct host_volume_config, volume_fields);

#define AT(member) offsetof(struct host_network_config, member)
static const struct field network_fields[] = {
    {"Name", "name", &type_string, AT(name), .flags = FIELD_LABEL},
    {"CIDR", "cidr", &type_string, AT(cidr)},
    {"Interface", "interface", &type_string, AT(interface)},
    {"ReservedPorts", "reserved_ports", &type_string, AT(reserved_ports)},
    {0},
};
#undef AT
static const struct type type_network_config = STRUCT_TYPE(struct host_network_config, network_fields);

#define AT(member) offsetof(struct server_join_config, member)
static const struct field join_fields[] = {
    {"RetryJoin", "retry_join", &type_strlist, AT(retry_join)},
    {"StartJoin", "start_join", &type_strlist, AT(start_join)},
    {"RetryMaxAttempts", "retry_max", &type_int, AT(retry_max)},
    {"RetryInterval", "retry_interval", &type_duration, AT(retry_interval)},
    {0},
};
#undef AT
static const struct type type_join = STRUCT_TYPE(struct server_join_config, join_fields);

#define AT(member) offsetof(struct artifact_config, member)
static const struct field artifact_fields[] = {
    {"HTTPReadTimeout", "http_read_timeout", &type_duration, AT(http_read_timeout), .flags = FIELD_OPTIONAL,
     .fallback = "30m"},
    {"HTTPMaxSize", "http_max_size", &type_string, AT(http_max_size), .fallback = "100GB"},
    {"GitTimeout", "git_timeout", &type_duration, AT(git_timeout), .flags = FIELD_OPTIONAL,
     .fallback = "30m"},
    {"DecompressionSizeLimit", "decompression_size_limit", &type_string, AT(decompression_size_limit),
     .fallback = "100GB"},
    {"DecompressionFileCountLimit", "decompression_file_count_limit", &type_int,
     AT(decompression_file_count_limit), .flags = FIELD_OPTIONAL, .fallback = "4096"},
    {"SetEnvironmentVariables", "set_environment_variables", &type_string, AT(set_environment_variables)},
    {0},
};
#undef AT
const struct type type_artifact_config = STRUCT_TYPE_WITH_UNSET(struct artifact_config, artifact_fields);

#define AT(member) offsetof(struct wait_config, member)
static const struct field wait_fields[] = {
    {"Min", "min", &type_duration, AT(min)},
    {"Max", "max", &type_duration, AT(max)},
    {0},
};
#undef AT
static const struct type type_wait_config = STRUCT_TYPE(struct wait_config, wait_fields);

#define AT(member) offsetof(struct template_config, member)
static const struct field template_fields[] = {
    {"FunctionDenylist", "function_denylist", &type_strlist, AT(function_denylist), .flags = FIELD_OPTIONAL,
     .fallback = "[\"plugin\", \"writeToFile\"]"},
    {"Wait", "wait", &type_wait_config, AT(wait), .flags = FIELD_BLOCK | FIELD_OPTIONAL,
     .fallback = "{\"Min\": \"5s\", \"Max\": \"4m\"}"},
    {"WaitBounds", "wait_bounds", &type_wait_config, AT(wait_bounds), .flags = FIELD_BLOCK},
    {"DisableSandbox", "disable_file_sandbox", &type_bool, AT(disable_file_sandbox)},
    {0},
};
#undef AT
const struct type type_template_config = STRUCT_TYPE_WITH_UNSET(struct template_config, template_fields);

#define AT(member) offsetof(struct node_config, member)
static const struct field config_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled)},
    {"StateDir", "state_dir", &type_string, AT(state_dir)},
    {"AllocDir", "alloc_dir", &type_string, AT(alloc_dir)},
    {"Servers", "servers", &type_strlist, AT(servers)},
    {"ServerJoin", "server_join", &type_join, AT(server_join), .flags = FIELD_BLOCK},
    {"NodeClass", "node_class", &type_string, AT(node_class)},
    {"NodePool", "node_pool", &type_string, AT(node_pool), .fallback = "default"},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = FIELD_BLOCK},
    {"Options", "options", &type_strmap, AT(options), .flags = FIELD_BLOCK},
    {"ChrootEnv", "chroot_env", &type_strmap, AT(chroot_env), .flags = FIELD_BLOCK},
    {"NetworkInterface", "network_interface", &type_string, AT(network_interface)},
    {"NetworkSpeed", "network_speed", &type_int, AT(network_speed), .fallback = "1000"},
    {"CpuCompute", "cpu_total_compute", &type_int, AT(cpu_total_compute)},
    {"MemoryMB", "memory_total_mb", &type_int, AT(memory_total_mb)},
    {"DiskTotalMB", "disk_total_mb", &type_int, AT(disk_total_mb)},
    {"DiskFreeMB", "disk_free_mb", &type_int, AT(disk_free_mb)},
    {"MinDynamicPort", "min_dynamic_port", &type_int, AT(min_dynamic_port), .fallback = "20000"},
    {"MaxDynamicPort", "max_dynamic_port", &type_int, AT(max_dynamic_port), .fallback = "32000"},
    {"Reserved", "reserved", &type_reserved, AT(reserved), .flags = FIELD_BLOCK},
    {"HostVolumes", "host_volume", LIST_OF(&type_volume_config), AT(host_volumes), .flags = FIELD_BLOCK},
    {"HostNetworks", "host_network", LIST_OF(&type_network_config), AT(host_networks), .flags = FIELD_BLOCK},
    {"MaxKillTimeout", "max_kill_timeout", &type_duration, AT(max_kill_timeout), .fallback = "30s"},
    {"DisableRemoteExec", "disable_remote_exec", &type_bool, AT(disable_remote_exec)},
    {"GCMaxAllocs", "gc_max_allocs", &type_int, AT(gc_max_allocs), .fallback = "50"},
    {"CgroupParent", "cgroup_parent", &type_string, AT(cgroup_parent)},
    {"CNIPath", "cni_path", &type_string, AT(cni_path), .fallback = "/opt/cni/bin:/usr/lib/cni"},
    {"CNIConfigDir", "cni_config_dir", &type_string, AT(cni_config_dir), .fallback = "/opt/cni/config"},
    {"BridgeNetworkName", "bridge_network_name", &type_string, AT(bridge_network_name), .fallback = "muster"},
    {"BridgeNetworkSubnet", "bridge_network_subnet", &type_string, AT(bridge_network_subnet),
     .fallback = "172.26.80.0/20"},
    {"BridgeNetworkSubnetIPv6", "bridge_network_subnet_ipv6", &type_string, AT(bridge_network_subnet_ipv6)},
    {"BridgeNetworkHairpinMode", "bridge_network_hairpin_mode", &type_bool, AT(bridge_network_hairpin_mode)},
    {"Artifact", "artifact", &type_artifact_config, AT(artifact), .flags = FIELD_BLOCK},
    {"TemplateConfig", "template", &type_template_config, AT(template), .flags = FIELD_BLOCK},
    {0},
};
#undef AT
const struct type type_node_config = STRUCT_TYPE(struct node_config, config_fields);

const char *const node_config_ignored[] = {
    "gc_interval",
    "gc_disk_usage_threshold",
    "gc_inode_usage_threshold",
    "gc_parallel_destroys",
    "no_host_uuid",
    "reservable_cores",
    "client_min_port",
    "client_max_port",
    "bind_wildcard_default_host_network",
    "nomad_service_discovery",
    "drain_on_shutdown",
    "gcs_timeout",
    "hg_timeout",
    "s3_timeout",
    "disable_filesystem_isolation",
    "max_stale",
    "block_query_wait",
    "consul_retry",
    "vault_retry",
    "nomad_retry",
    NULL,
};

bool node_config_lists_servers(const struct node_config *config)
{
    return config->servers.len || config->server_join.retry_join.len || config->server_join.start_join.len;
}

bool core_list_parse(const char *text, struct core_ids *out)
{
    AUTO(strlist_clear) struct strlist ranges = {0};
    strlist_split(&ranges, text, ',');
    vec_each (range, &ranges) {
        AUTO(strlist_clear) struct strlist ends = {0};
        strlist_split(&ends, *range, '-');
        int64_t first, last;
        if (ends.len < 1 || ends.len > 2 || !text_to_int(text_trim(ends.items[0]), &first) ||
            !text_to_int(text_trim(ends.items[ends.len - 1]), &last) || first > last || last >= CPU_SETSIZE)
            return false;
        for (int64_t core = first; core <= last; core++)
            vec_push(out, core);
    }
    return true;
}

static void check_size(const struct setting_check *check, const char *setting, const char *text)
{
    uint64_t bytes;
    if (!byte_size_parse(text, &bytes))
        setting_want(check, setting, "a size such as \"100GB\"", text);
}

static void check_cidr(const struct setting_check *check, const char *setting, const char *text)
{
    struct cidr cidr;
    if (!text_is_empty(text) && !cidr_parse(text, &cidr))
        setting_want(check, setting, "an address range such as \"10.0.0.0/24\"", text);
}

static void check_ports(const struct setting_check *check, const char *setting, const char *text)
{
    AUTO(free_vec) struct port_ranges ranges = {0};
    if (!port_ranges_parse(text, &ranges))
        setting_want(check, setting, "a list such as \"22,8000-8100\"", text);
}

static void check_reserved(const struct setting_check *check, const struct reserved_config *reserved)
{
    setting_check_amounts(check, "reserved.", &type_reserved, reserved);
    check_ports(check, "reserved.reserved_ports", reserved->ports);
    AUTO(free_vec) struct core_ids cores = {0};
    if (!core_list_parse(reserved->cores, &cores))
        setting_want(check, "reserved.cores", "a list such as \"0-1,4\"", reserved->cores);
}

static void check_networks(const struct setting_check *check, const struct node_config *config)
{
    if (config->max_dynamic_port > UINT16_MAX)
        setting_refuse(check, "max_dynamic_port", "must be at most 65535");
    if (config->min_dynamic_port > config->max_dynamic_port)
        setting_refuse(check, "min_dynamic_port", "must not be more than max_dynamic_port");
    vec_each (network, &config->host_networks) {
        AUTO(free_text) char *cidr = text_format("host_network:%s.cidr", network->name);
        AUTO(free_text) char *ports = text_format("host_network:%s.reserved_ports", network->name);
        check_cidr(check, cidr, network->cidr);
        check_ports(check, ports, network->reserved_ports);
    }
    if (strlen(config->bridge_network_name) >= IFNAMSIZ || strpbrk(config->bridge_network_name, "/: \t"))
        setting_want(check, "bridge_network_name", "an interface's name of at most 15 bytes",
                     config->bridge_network_name);
    check_cidr(check, "bridge_network_subnet", config->bridge_network_subnet);
    check_cidr(check, "bridge_network_subnet_ipv6", config->bridge_network_subnet_ipv6);
}

static void check_servers(const struct setting_check *check, const char *setting,
                          const struct strlist *servers)
{
    vec_each (server, servers) {
        AUTO(free_text) char *host = NULL;
        if (!host_port_split(text_or_empty(*server), &host, &(uint16_t){0}) || !*host)
            setting_want(check, setting, "addresses such as \"10.0.0.1:4647\"", *server);
    }
}

void node_config_check(const struct node_config *config, const struct setting_check *check)
{
    setting_check_amounts(check, "", &type_node_config, config);
    check_servers(check, "servers", &config->servers);
    check_servers(check, "server_join.retry_join", &config->server_join.retry_join);
    check_servers(check, "server_join.start_join", &config->server_join.start_join);
    struct error err;
    if (node_pool_check_for_node(config->node_pool, &err) < 0)
        setting_refuse(check, "node_pool", "is wrong: %s", err.message);
    check_reserved(check, &config->reserved);
    setting_check_amounts(check, "artifact.", &type_artifact_config, &config->artifact);
    check_size(check, "artifact.http_max_size", config->artifact.http_max_size);
    check_size(check, "artifact.decompression_size_limit", config->artifact.decompression_size_limit);
    setting_check_amounts(check, "template.wait.", &type_wait_config, &config->template.wait);
    setting_check_amounts(check, "template.wait_bounds.", &type_wait_config, &config->template.wait_bounds);
    vec_each (volume, &config->host_volumes) {
        AUTO(free_text) char *setting = text_format("host_volume:%s.path", volume->name);
        if (!text_starts_with(volume->path, "/"))
            setting_want(check, setting, "an absolute path", volume->path);
    }
    check_networks(check, config);
}
