#include "agent/config.h"

#define AT(member) offsetof(struct ports_config, member)
static const struct field port_fields[] = {
    {"HTTP", "http", &type_int, AT(http), .fallback = "4646"},
    {"RPC", "rpc", &type_int, AT(rpc), .fallback = "4647"},
    {"Serf", "serf", &type_int, AT(serf), .fallback = "4648"},
    {0},
};
#undef AT
static const struct type type_ports_config = STRUCT_TYPE(struct ports_config, port_fields);

#define AT(member) offsetof(struct addresses_config, member)
static const struct field address_fields[] = {
    {"HTTP", "http", &type_string, AT(http)},
    {"RPC", "rpc", &type_string, AT(rpc)},
    {"Serf", "serf", &type_string, AT(serf)},
    {0},
};
#undef AT
static const struct type type_addresses_config = STRUCT_TYPE(struct addresses_config, address_fields);

static const struct field limit_fields[] = {
    {"HTTPMaxConnsPerClient", "http_max_conns_per_client", &type_int,
     offsetof(struct limits_config, http_max_conns_per_client), .flags = FIELD_OPTIONAL, .fallback = "2000"},
    {0},
};
const struct type type_limits_config = STRUCT_TYPE_WITH_UNSET(struct limits_config, limit_fields);

#define AT(member) offsetof(struct telemetry_config, member)
static const struct field telemetry_fields[] = {
    {"CollectionInterval", "collection_interval", &type_duration_text, AT(collection_interval),
     .fallback = "1s"},
    {"DisableHostname", "disable_hostname", &type_bool, AT(disable_hostname)},
    {"UseNodeName", "use_node_name", &type_bool, AT(use_node_name)},
    {"PublishAllocationMetrics", "publish_allocation_metrics", &type_bool, AT(publish_allocation_metrics)},
    {"PublishNodeMetrics", "publish_node_metrics", &type_bool, AT(publish_node_metrics)},
    {"DisableDispatchedJobSummaryMetrics", "disable_dispatched_job_summary_metrics", &type_bool,
     AT(disable_dispatched_job_summary_metrics)},
    {"FilterDefault", "filter_default", &type_bool, AT(filter_default), .flags = FIELD_OPTIONAL,
     .fallback = "true"},
    {"PrefixFilter", "prefix_filter", &type_strlist, AT(prefix_filter)},
    {"PrometheusMetrics", "prometheus_metrics", &type_bool, AT(prometheus_metrics)},
    {"StatsiteAddr", "statsite_address", &type_string, AT(statsite_address)},
    {"StatsdAddr", "statsd_address", &type_string, AT(statsd_address)},
    {"DataDogAddr", "datadog_address", &type_string, AT(datadog_address)},
    {"DataDogTags", "datadog_tags", &type_strlist, AT(datadog_tags)},
    {0},
};
#undef AT
const struct type type_telemetry_config = STRUCT_TYPE_WITH_UNSET(struct telemetry_config, telemetry_fields);

#define AT(member) offsetof(struct server_role_config, member)
static const struct field server_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled)},
    {"BootstrapExpect", "bootstrap_expect", &type_int, AT(bootstrap_expect)},
    {"DataDir", "data_dir", &type_string, AT(data_dir)},
    {"KeyFile", "key_file", &type_string, AT(key_file)},
    {"EnableEventBroker", "enable_event_broker", &type_bool, AT(enable_event_broker), FIELD_OPTIONAL, "true"},
    {"EventBufferSize", "event_buffer_size", &type_uint, AT(event_buffer_size), FIELD_OPTIONAL, "100"},
    {"Etcd", "etcd", POINTER_TO(&type_etcd_config), AT(etcd), .flags = FIELD_BLOCK | FIELD_INTERNAL},
    {"JoinSetting", NULL, &type_string, AT(join_setting), .flags = FIELD_INTERNAL},
    {"Settings", NULL, &type_server_settings, AT(settings), .flags = FIELD_INLINE},
    {0},
};
#undef AT
const struct type type_server_role_config = STRUCT_TYPE_WITH_UNSET(struct server_role_config, server_fields);

#define AT(member) offsetof(struct agent_config, member)
static const struct field agent_fields[] = {
    {"NodeName", "name", &type_string, AT(name)},
    {"Region", "region", &type_string, AT(region), .fallback = "global"},
    {"Datacenter", "datacenter", &type_string, AT(datacenter), .fallback = "dc1"},
    {"DataDir", "data_dir", &type_string, AT(data_dir)},
    {"LogLevel", "log_level", &type_string, AT(log_level), .fallback = "INFO"},
    {"LogJson", "log_json", &type_bool, AT(log_json)},
    {"LogFile", "log_file", &type_string, AT(log_file.path)},
    {"LogRotateBytes", "log_rotate_bytes", &type_int, AT(log_file.rotate_bytes)},
    {"LogRotateDuration", "log_rotate_duration", &type_duration_text, AT(log_file.rotate_duration),
     .fallback = "24h"},
    {"LogRotateMaxFiles", "log_rotate_max_files", &type_int, AT(log_file.rotate_max_files)},
    {"BindAddr", "bind_addr", &type_string, AT(bind_addr), .fallback = "127.0.0.1"},
    {"Ports", "ports", &type_ports_config, AT(ports), .flags = FIELD_BLOCK},
    {"Addresses", "addresses", &type_addresses_config, AT(addresses), .flags = FIELD_BLOCK},
    {"AdvertiseAddrs", "advertise", &type_addresses_config, AT(advertise), .flags = FIELD_BLOCK},
    {"AllowUnauthenticated", "allow_unauthenticated", &type_bool, AT(allow_unauthenticated)},
    {"HTTPAllowedHosts", "http_allowed_hosts", &type_strlist, AT(http_allowed_hosts)},
    {"HTTPAPIResponseHeaders", "http_api_response_headers", &type_strmap, AT(http_api_response_headers)},
    {"Limits", "limits", &type_limits_config, AT(limits), .flags = FIELD_BLOCK},
    {"Telemetry", "telemetry", &type_telemetry_config, AT(telemetry), .flags = FIELD_BLOCK},
    {"UI", "ui", &type_ui_config, AT(ui), .flags = FIELD_BLOCK},
    {"ACL", "acl", &type_acl_config, AT(acl), .flags = FIELD_BLOCK},
    {"TLSConfig", "tls", &type_tls_config, AT(tls), .flags = FIELD_BLOCK},
    {"Server", "server", &type_server_role_config, AT(server), .flags = FIELD_BLOCK},
    {"Client", "client", &type_node_config, AT(client), .flags = FIELD_BLOCK},
    {"Catalog", "catalog", &type_catalog_config, AT(catalog), .flags = FIELD_BLOCK},
    /* These can hold credentials, so /v1/agent/self leaves them out. */
    {"Plugins", NULL, &type_plugins_config, AT(plugins), .flags = FIELD_INTERNAL},
    {"Consul", "consul", POINTER_TO(&type_consul_config), AT(consul), .flags = FIELD_BLOCK | FIELD_INTERNAL},
    {"Vault", "vault", &type_vault_config, AT(vault), .flags = FIELD_BLOCK | FIELD_INTERNAL},
    {"DevMode", NULL, &type_bool, AT(dev_mode)},
    {0},
};
#undef AT
const struct type type_agent_config = STRUCT_TYPE(struct agent_config, agent_fields);
