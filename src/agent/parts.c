#include "agent/parts.h"

#include "agent/advertising.h"
#include "agent/catalog_part.h"
#include "agent/registry_choice.h"
#include "agent/server_part.h"
#include "agent/server_search.h"
#include "agent/service_manager.h"
#include "agent/telemetry_part.h"
#include "api/cluster/acl_routes.h"
#include "api/cluster/cluster_api.h"
#include "api/cluster/service_sync.h"
#include "api/cluster/succession.h"
#include "api/forwarding.h"
#include "api/guard.h"
#include "api/nomad/event_buffer.h"
#include "api/nomad/snapshots.h"
#include "base/log.h"
#include "catalog/catalog.h"
#include "net/server_link.h"
#include "node/registry/consul_client.h"
#include "node/runtime.h"
#include "node/tunnel.h"
#include "scheduler/children.h"
#include "server/vault_revoker.h"
#include "state/acl_tables.h"
#include "state/namespace_tables.h"
#include "store/keyring.h"

/* All of them, whatever the configuration, since a store refuses a table that it was not told of. */
static const struct table *const server_tables[] = {
    WORKLOAD_TABLES,  &launches_table,        &namespaces_table,
    &variables_table, &key_checks_table,      CATALOG_TABLES,
    ACL_TABLES,       &vault_accessors_table, NULL,
};

static struct http_server *listen_for(const char *setting, const struct http_server_options *options,
                                      struct error *err)
{
    struct http_server *http = http_server_open(options, err);
    if (!http && err->kind == ERROR_CONFLICT)
        error_of_kind(err, ERROR_CONFLICT, "%s. Stop it, or choose another port: ports { %s = ... }",
                      err->message, setting);
    return http;
}

static int open_listeners(struct agent_parts *parts, struct error *err)
{
    const struct agent_config *config = parts->config;
    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    vec_each (header, &config->http_api_response_headers)
        http_pairs_add(&headers, header->key, header->value);
    struct http_server_options api = {
        .address = {.ip = config->http_ip, .port = (uint16_t)config->ports.http},
        .tls = parts->tls.http,
        .max_connections_per_client = (size_t)config->limits.http_max_conns_per_client,
        .guard_origin = true,
        .guard_host = ip_is_loopback(&config->http_ip) && !config->acl.enabled,
        .allowed_hosts = &config->http_allowed_hosts,
        .reply_headers = &headers,
    };
    parts->http = listen_for("http", &api, err);
    if (!parts->http || !config->server.enabled)
        return parts->http ? 0 : -1;

    struct http_server_options rpc = {
        .address = {.ip = config->rpc_ip, .port = (uint16_t)config->ports.rpc},
        .tls = parts->tls.rpc_server,
        .guard_origin = true,
        .guard_host = ip_is_loopback(&config->rpc_ip) && !config->tls.rpc,
        .allowed_hosts = &config->http_allowed_hosts,
    };
    parts->rpc = listen_for("rpc", &rpc, err);
    return parts->rpc ? 0 : -1;
}

static int open_server(struct agent_parts *parts, struct error *err)
{
    if (server_part_open(parts, server_tables, err) < 0)
        return -1;
    tunnels_mount(parts->rpc, parts->server, &parts->tunnels);
    cluster_api_mount(parts->rpc, parts->server);
    cluster_api_mount_routes(parts->rpc, parts->server, succession_routes, &parts->roster);
    parts->variable_routes = (struct variable_routes){parts->store, parts->keyring};
    cluster_api_mount_routes(parts->rpc, parts->server, cluster_variable_routes, &parts->variable_routes);
    parts->identity_routes = (struct identity_routes){parts->server, parts->keyring};
    cluster_api_mount_routes(parts->rpc, parts->server, cluster_identity_routes, &parts->identity_routes);
    if (parts->config->acl.enabled)
        cluster_api_mount_routes(parts->rpc, parts->server, cluster_acl_routes, parts->store);
    vault_access_start(&parts->vault_access, parts->vault);
    parts->vault_revoker = vault_revoker_start(parts->store, &parts->vault_access);
    parts->vault_routes = (struct vault_routes){parts->store, &parts->vault_access};
    cluster_api_mount_routes(parts->rpc, parts->server, cluster_vault_routes, &parts->vault_routes);
    parts->disk_relay = (struct disk_relay){parts->server, &parts->tunnels};
    cluster_api_mount_routes(parts->rpc, parts->server, disk_relay_routes, &parts->disk_relay);
    parts->service_sync = service_sync_mount(parts->rpc, parts->server);
    return 0;
}

static char *own_address(const struct ip *bound, int64_t port)
{
    return host_port_join(ip_is_any(bound) ? "127.0.0.1" : ip_text(bound).text, port);
}

static void list_servers(const struct agent_config *config, struct strlist *addresses)
{
    if (!config->server.enabled) {
        strlist_add_all(addresses, &config->client.servers);
        strlist_add_all(addresses, &config->client.server_join.start_join);
        strlist_add_all(addresses, &config->client.server_join.retry_join);
        return;
    }
    vec_push(addresses, own_address(&config->rpc_ip, config->ports.rpc));
}

static void open_link(struct agent_parts *parts)
{
    AUTO(strlist_clear) struct strlist servers = {0};
    list_servers(parts->config, &servers);
    parts->servers = server_link_new(&servers, parts->tls.rpc_client);
    if (agent_config_searches_consul(parts->config))
        parts->server_search =
            server_search_start(parts->consul, parts->config->consul->server_service_name, parts->servers);
}

bool agent_parts_stand_alone(const struct agent_parts *parts)
{
    return parts->config->client.enabled && parts->server && !parts->roster.is_shared;
}

static void on_node_ready(void *context)
{
    struct agent_parts *parts = context;
    parts->api.node_has_joined = true;
    if (agent_parts_stand_alone(parts))
        service_manager_notify("READY=1");
    else
        parts->tunnel = tunnel_start(parts->servers, parts->tunnel_http);
    log_info("agent", "ready for jobs at %s://%s", parts->config->tls.http ? "https" : "http",
             parts->config->advertise.http);
}

static void serve_task(void *context, int fd)
{
    http_server_adopt(((struct agent_parts *)context)->task_http, stream_adopt(fd, NULL, NULL, NULL));
}

static int open_node(struct agent_parts *parts, struct error *err)
{
    const struct agent_config *config = parts->config;
    if (config->catalog.http_port && !parts->tls.catalog)
        parts->catalog_address = own_address(&config->http_ip, config->catalog.http_port);
    list_own_services(config, &parts->own_services);
    struct node_options options = {
        .config = &config->client,
        .data_dir = parts->data_dir.path,
        .name = config->name,
        .region = config->region,
        .datacenter = config->datacenter,
        .http_address = config->advertise.http,
        .http_has_tls = config->tls.http,
        .has_acls = config->acl.enabled,
        .dev_mode = config->dev_mode,
        .plugins = &config->plugins,
        .servers = parts->servers,
        .consul = parts->consul,
        .consul_config = config->consul,
        .vault = parts->vault,
        .catalog = catalog_part_client(parts->catalog),
        .catalog_address = parts->catalog_address,
        .own_services = &parts->own_services,
        .ready = on_node_ready,
        .serve_task = serve_task,
        .context = parts,
    };
    parts->node = node_runtime_open(&options, err);
    return parts->node ? 0 : -1;
}

static void mount_api(struct agent_parts *parts)
{
    const struct agent_config *config = parts->config;
    if (config->acl.enabled)
        parts->guard = guard_new(&config->acl, parts->store, parts->keyring, parts->servers);
    struct catalog_neighbours neighbours = {parts->server, parts->http,    parts->rpc,   parts->keyring,
                                            parts->node,   parts->servers, parts->guard, &parts->roster};
    parts->api = (struct nomad_api){
        .catalog = catalog_part_start(parts->catalog, &neighbours),
        .server = parts->server,
        .keyring = parts->keyring,
        .vault = parts->server ? &parts->vault_access : NULL,
        .guard = parts->guard,
        .acl_reset_file = parts->acl_reset_file,
        .node = parts->node,
        .name = config->name,
        .region = config->region,
        .datacenter = config->datacenter,
        .rpc_address = config->advertise.rpc,
        .roster = &parts->roster,
        .config_type = &type_agent_config,
        .config = config,
        .ui = &config->ui,
    };
    if (parts->server && config->server.enable_event_broker)
        parts->api.events = event_buffer_new(parts->store, config->server.event_buffer_size);
    nomad_api_mount(parts->http, &parts->api);
    ui_mount(parts->http, &parts->api);
    if (parts->rpc)
        nomad_api_mount(parts->rpc, &parts->api);
}

static void start_forwarding(struct agent_parts *parts)
{
    if (parts->node) {
        parts->tunnel_http = parts->tunnels.own_http = http_server_new(&(struct http_server_options){0});
        parts->tunnels.own_node_id = parts->api.catalog->node_id;
        nomad_api_mount_for_node(parts->tunnel_http, &parts->api);
        http_server_mount(parts->tunnel_http, &(struct mount){disk_source_routes, parts->node});
        parts->task_http = http_server_new(&(struct http_server_options){0});
        parts->task_guard = guard_new(&parts->config->acl, parts->store, parts->keyring, parts->servers);
        nomad_api_mount(parts->task_http, &parts->api);
    }
    parts->forwarder = forwarder_start(&(struct forwarder_options){
        .http = parts->http,
        .rpc = parts->rpc,
        .task_http = parts->task_http,
        .task_guard = parts->task_guard,
        .server = parts->server,
        .roster = parts->server ? &parts->roster : NULL,
        .tunnels = &parts->tunnels,
        .node = parts->node,
        .servers = parts->servers,
        .api = &parts->api,
        .tls = parts->tls.rpc_client,
    });
}

int agent_parts_open(struct agent_parts *parts, struct error *err)
{
    struct agent_config *config = parts->config;
    if (tls_part_open(&parts->tls, config, err) < 0 ||
        data_dir_claim(config->data_dir, &parts->data_dir, err) < 0)
        return -1;
    parts->consul = consul_client_new(config->consul, err);
    if (!parts->consul)
        return error_wrap(err, "consul");
    if (config->vault.enabled && !(parts->vault = vault_client_new(&config->vault, err)))
        return error_wrap(err, "vault");
    /* This turns the loop, so it comes before any listener that has no routes yet. */
    choose_registry(config, parts->consul);

    if (open_listeners(parts, err) < 0)
        return -1;
    open_link(parts);
    parts->catalog = catalog_part_open(config, parts->tls.catalog, parts->data_dir.path, err);
    if (!parts->catalog || (config->server.enabled && open_server(parts, err) < 0) ||
        (config->client.enabled && open_node(parts, err) < 0))
        return -1;
    if (parts->server)
        server_part_start(parts);
    mount_api(parts);
    start_forwarding(parts);
    parts->telemetry = telemetry_part_start(parts);
    if (!parts->node)
        parts->advertiser = advertiser_start(
            config, parts->roster.self.id,
            config->catalog.mode == CATALOG_CONSUL ? parts->consul : catalog_part_client(parts->catalog));
    return 0;
}

void agent_parts_reload_vault(struct agent_parts *parts, const struct vault_config *fresh)
{
    struct vault_config *current = &parts->config->vault;
    struct error err;
    if (fresh->enabled != current->enabled ||
        vault_checks_submitters(fresh) != vault_checks_submitters(current)) {
        log_error("agent",
                  "Vault not reloaded: a change of enabled or allow_unauthenticated takes a restart");
    } else if (parts->vault && vault_client_reconnect(parts->vault, fresh, &err) < 0) {
        log_error("agent", "Vault not reloaded: %s", err.message);
    } else if (parts->vault) {
        type_copy(&type_vault_config, current, fresh);
        if (parts->server)
            vault_access_start(&parts->vault_access, parts->vault);
        log_info("agent", "reloaded Vault's settings");
    }
}

void agent_parts_close(struct agent_parts *parts)
{
    http_server_close(parts->http);
    http_server_close(parts->rpc);
    http_server_close(parts->tunnel_http);
    http_server_close(parts->task_http);
    forwarder_stop(parts->forwarder);
    tunnel_stop(parts->tunnel);
    snapshot_upload_drop(&parts->api);
    event_buffer_free(parts->api.events);
    one_time_tokens_clear(&parts->api.one_time_tokens);
    node_runtime_free(parts->node);
    telemetry_part_stop(parts->telemetry);
    registration_list_clear(&parts->own_services);
    advertiser_stop(parts->advertiser);
    catalog_part_close(parts->catalog);
    guard_free(parts->guard);
    guard_free(parts->task_guard);
    free(parts->catalog_address);
    server_search_stop(parts->server_search);
    if (parts->servers)
        server_link_free(parts->servers);
    http_client_free(parts->consul);
    vault_revoker_stop(parts->vault_revoker);
    vault_access_stop(&parts->vault_access);
    vault_client_free(parts->vault);
    service_sync_free(parts->service_sync);
    server_part_close(parts);
    tls_part_close(&parts->tls);
    free(parts->acl_reset_file);
}
