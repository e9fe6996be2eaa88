/* An agent's settings: Nomad's, and a few of muster's own. See docs/configuration.md. */
#pragma once

#include "agent/log_file.h"
#include "agent/tls_part.h"
#include "api/ui/ui.h"
#include "base/address.h"
#include "base/diagnostics.h"
#include "catalog/config.h"
#include "model/acl.h"
#include "model/consul_config.h"
#include "model/driver_config.h"
#include "model/vault.h"
#include "node/node_config.h"
#include "server/server.h"
#include "store/etcd.h"

struct ports_config {
    int64_t http, rpc, serf;
};

struct addresses_config {
    char *http, *rpc, *serf;
};

struct limits_config {
    uint64_t unset;
    int64_t http_max_conns_per_client;
};

struct telemetry_config {
    uint64_t unset;
    nanos collection_interval;
    bool disable_hostname, use_node_name;
    bool publish_allocation_metrics, publish_node_metrics, disable_dispatched_job_summary_metrics;
    bool filter_default;
    struct strlist prefix_filter;
    bool prometheus_metrics;
    char *statsite_address, *statsd_address, *datadog_address;
    struct strlist datadog_tags;
};

/* The `server` block: what the wiring needs, around what the server itself does. */
struct server_role_config {
    uint64_t unset;
    bool enabled;
    bool enable_event_broker;
    uint64_t event_buffer_size;
    int64_t bootstrap_expect;
    char *data_dir, *key_file;
    struct etcd_config *etcd; /* NULL for a server that is alone. */
    char *join_setting;       /* The name of one that tells it to join other servers. */
    struct server_settings settings;
};

struct agent_config {
    char *name, *region, *datacenter;
    char *data_dir;
    char *log_level;
    bool log_json;
    struct log_file_config log_file;
    char *bind_addr;
    struct ports_config ports;
    struct addresses_config addresses, advertise;
    bool allow_unauthenticated;
    struct strlist http_allowed_hosts;
    struct strmap http_api_response_headers;
    struct limits_config limits;
    struct telemetry_config telemetry;
    struct ui_config ui;
    struct acl_config acl;
    struct tls_config tls;
    struct vault_config vault;

    struct server_role_config server;
    struct node_config client;
    struct plugins_config plugins;
    struct catalog_config catalog;
    struct consul_config *consul; /* NULL without a `consul` block, until the configuration is resolved. */

    /* Worked out from the rest. */
    bool dev_mode;
    struct ip http_ip, rpc_ip;
};

extern const struct type type_agent_config, type_server_role_config, type_limits_config,
    type_telemetry_config;
DEFINE_CLEAR(agent_config_clear, struct agent_config, type_agent_config)

/* Whether it is a node that lists no server, and is to find them in Consul. */
bool agent_config_searches_consul(const struct agent_config *config);

/* Where settings come from, weakest first. */
struct config_inputs {
    bool dev_mode;
    struct strlist paths; /* Files, and directories of *.hcl and *.json files. */
    struct strmap
        settings; /* From flags, by path: "client.node_class". A list's items are comma-separated. */
    struct strmap meta;
};

void config_inputs_clear(struct config_inputs *inputs);

/* Reads, merges and checks everything into a zeroed struct, and reports every problem at once.
 * The catalog's mode is left open only in dev mode, where it depends on whether a Consul answers. */
int agent_config_load(const struct config_inputs *inputs, struct agent_config *config,
                      struct diagnostics *diagnostics);
