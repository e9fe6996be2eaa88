#include "agent/catalog_part.h"

#include "api/cluster/catalog_routes.h"
#include "api/consul/api.h"
#include "api/nomad/api.h"
#include "base/file.h"
#include "base/log.h"
#include "catalog/connect/leaves.h"
#include "catalog/dns/server.h"
#include "catalog/follower.h"
#include "catalog/leader.h"
#include "catalog/remote_sink.h"
#include "net/http_client.h"
#include "node/outside_checks.h"
#include "node/runtime.h"

#include <fcntl.h>
#include <unistd.h>

#define LISTEN_RETRY_DELAY (5 * SECOND)

enum {
    LOCAL_MAX_CONNECTIONS = 8192 /* One for each different thing that templates and sidecars watch. */
};

extern const struct route service_routes[];

struct catalog_part {
    const struct agent_config *config;
    struct catalog catalog;
    char *node_id;

    int data_dir;
    struct http_server *local;
    struct http_client *local_client;
    struct nomad_api local_api;

    struct http_server *http;
    struct dns_server *dns, *bridge_dns;
    struct tls *tls; /* Borrowed. NULL for plain HTTP. */
    struct timer listen_retry;

    struct catalog_routes routes;
    struct catalog_leader *leader;
    struct catalog_follower *follower;
    struct remote_sink remote;

    /* A server's. */
    struct store *store;
    struct roster *roster;
    struct mesh_authority authority;
    struct store_observer store_observer;
    struct roster_observer roster_observer;
    struct store_duty duty;
};

static int explain_conflict(const char *setting, struct error *err)
{
    if (err->kind != ERROR_CONFLICT)
        return error_wrap(err, "the built-in catalog");
    struct error cause = *err;
    return error_of_kind(err, ERROR_CONFLICT,
                         "the built-in catalog: %s. If that is Consul, add `consul {}` to the servers' "
                         "configuration to register services there; otherwise choose another port: "
                         "catalog { %s = ... }",
                         cause.message, setting);
}

static int open_http(struct catalog_part *part, struct error *err)
{
    const struct agent_config *config = part->config;
    if (part->http || part->catalog.uses_consul || config->catalog.http_port == 0)
        return 0;
    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    http_pairs_add(&headers, CATALOG_MARK_HEADER, MUSTER_VERSION);
    struct http_server_options options = {
        .address = {.ip = config->http_ip, .port = (uint16_t)config->catalog.http_port},
        .tls = part->tls,
        .guard_origin = true,
        .guard_host = ip_is_loopback(&config->http_ip) && !config->acl.enabled,
        .allowed_hosts = &config->http_allowed_hosts,
        .reply_headers = &headers,
    };
    part->http = http_server_open(&options, err);
    if (!part->http)
        return explain_conflict("http_port", err);
    consul_api_mount(part->http, &part->catalog, CALLERS_NEED_TOKENS);
    return 0;
}

/* On the address that the bridge will have, for tasks that cannot reach the host's loopback. */
static void open_bridge_dns(struct catalog_part *part, struct dns_server_options options)
{
    const struct node_config *node = &part->config->client;
    if (!node->enabled || geteuid() != 0 || ip_is_any(&options.address.ip) ||
        !cidr_parse(node->bridge_network_subnet, &options.clients) || options.clients.ip.family != AF_INET)
        return;
    options.address.ip = options.clients.ip;
    options.address.ip.bytes[3]++;
    options.address.may_be_absent = true;
    struct error err;
    part->bridge_dns = dns_server_open(&options, &err);
    if (!part->bridge_dns)
        log_warn("catalog", "no DNS for tasks in bridge mode: %s", err.message);
}

static int open_dns(struct catalog_part *part, struct error *err)
{
    const struct catalog_config *config = &part->config->catalog;
    if (part->dns || config->dns_port == 0 || (part->catalog.uses_consul && !config->dns_port_was_given))
        return 0;
    struct dns_server_options options = {
        .catalog = &part->catalog,
        .address = {.ip = part->config->http_ip, .port = (uint16_t)config->dns_port},
        .recursors = &config->recursors,
    };
    part->dns = dns_server_open(&options, err);
    if (!part->dns)
        return part->catalog.uses_consul ? error_wrap(err, "catalog.dns_port")
                                         : explain_conflict("dns_port", err);
    open_bridge_dns(part, options);
    return 0;
}

static int open_ports(struct catalog_part *part, struct error *err)
{
    return open_http(part, err) < 0 ? -1 : open_dns(part, err);
}

/* By way of a descriptor, since a socket's path must be short and the data directory's need not be. */
static int open_local(struct catalog_part *part, const char *data_dir, struct error *err)
{
    part->data_dir = open(data_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (part->data_dir < 0)
        return error_errno(err, "open %s", data_dir);
    AUTO(free_text) char *path = text_format("/proc/self/fd/%d/catalog.sock", part->data_dir);
    AUTO(free_text) char *address = text_format("unix://%s", path);
    part->local = http_server_open(&(struct http_server_options){.address.unix_path = path}, err);
    if (!part->local)
        return error_wrap(err, "%s/catalog.sock", data_dir);
    consul_api_mount(part->local, &part->catalog, CALLERS_ARE_THE_AGENT);
    part->local_api.catalog = &part->catalog;
    http_server_mount(part->local, &(struct mount){service_routes, &part->local_api});
    part->local_client = http_client_new(
        &(struct http_client_options){.address = address, .max_connections = LOCAL_MAX_CONNECTIONS}, err);
    return part->local_client ? 0 : -1;
}

struct http_client *catalog_part_client(const struct catalog_part *part)
{
    return part->local_client;
}

struct catalog_part *catalog_part_open(const struct agent_config *config, struct tls *tls,
                                       const char *data_dir, struct error *err)
{
    struct catalog_part *part = NEW(struct catalog_part);
    part->config = config;
    part->tls = tls;
    part->data_dir = -1;
    part->catalog = (struct catalog){
        .replica = replica_new(),
        .answers = answers_new(),
        .node_name = config->name,
        .datacenter = config->datacenter,
        .domain = config->catalog.domain,
        .is_server = config->server.enabled,
        .uses_consul = config->catalog.mode == CATALOG_CONSUL,
    };
    if (open_local(part, data_dir, err) == 0 && (!config->server.enabled || open_ports(part, err) == 0))
        return part;
    catalog_part_close(part);
    return NULL;
}

/* Tasks are running by now, so a taken port is no reason to stop the agent. */
static void open_ports_late(struct timer *timer)
{
    struct catalog_part *part = CONTAINER_OF(timer, struct catalog_part, listen_retry);
    struct error err;
    if (open_ports(part, &err) == 0)
        return;
    log_error("catalog", "%s", err.message);
    timer_set_after(timer, LISTEN_RETRY_DELAY, open_ports_late);
}

static void on_synced(void *context, bool uses_consul)
{
    struct catalog_part *part = context;
    part->catalog.uses_consul = uses_consul;
    open_ports_late(&part->listen_retry);
}

static void list_servers(struct catalog_part *part)
{
    AUTO(free_vec) VEC(struct catalog_server) servers = {0};
    vec_each (member, &part->roster->members)
        if (!member->failed_at)
            vec_push(&servers, (struct catalog_server){
                                   member->id, member->name, member->datacenter, member->http_address,
                                   member->rpc_address,
                                   text_equal(member->rpc_address, part->roster->self.rpc_address)});
    catalog_leader_set_servers(part->leader, servers.items, servers.len, !part->catalog.uses_consul);
}

static void on_roster_changed(struct roster_observer *observer)
{
    struct catalog_part *part = CONTAINER_OF(observer, struct catalog_part, roster_observer);
    part->catalog.cut_off_at = part->roster->leader ? 0 : part->roster->leaderless_since;
    if (part->leader)
        list_servers(part);
}

static void start_leading(struct store_duty *duty)
{
    struct catalog_part *part = CONTAINER_OF(duty, struct catalog_part, duty);
    part->leader = catalog_leader_start(&part->catalog, part->store, part->authority);
    list_servers(part);
}

static void stop_leading(struct store_duty *duty)
{
    struct catalog_part *part = CONTAINER_OF(duty, struct catalog_part, duty);
    catalog_leader_stop(TAKE(part->leader));
    part->catalog.sink = &part->remote.sink;
}

/* Not before: load balancers would take an empty catalog at its word. */
static void start_feed(struct store_observer *observer)
{
    struct catalog_part *part = CONTAINER_OF(observer, struct catalog_part, store_observer);
    part->routes.feed = catalog_feed_start(part->store, part->catalog.replica);
}

/* A write is answered with the index of the leader's replica, which may be that of any batch. */
static void keep_pace(struct store_observer *observer, const struct batch *batch)
{
    struct catalog_part *part = CONTAINER_OF(observer, struct catalog_part, store_observer);
    if (!part->leader)
        replica_advance(part->catalog.replica, batch->index);
}

static void start_as_server(struct catalog_part *part, const struct catalog_neighbours *neighbours)
{
    part->store = server_store(neighbours->server);
    part->roster = neighbours->roster;
    part->authority = (struct mesh_authority){neighbours->keyring, part->config->catalog.leaf_cert_ttl};
    part->routes.catalog = &part->catalog;
    part->store_observer = (struct store_observer){.durable = keep_pace, .loaded = start_feed};
    if (store_is_loaded(part->store))
        start_feed(&part->store_observer);
    store_observe(part->store, &part->store_observer);
    part->roster_observer.changed = on_roster_changed;
    list_append(&part->roster->observers, &part->roster_observer.link);
    on_roster_changed(&part->roster_observer);
    part->duty = (struct store_duty){start_leading, stop_leading};
    store_add_duty(part->store, &part->duty);
    catalog_routes_mount(neighbours->rpc, neighbours->server, &part->routes);
}

struct catalog *catalog_part_start(struct catalog_part *part, const struct catalog_neighbours *neighbours)
{
    part->node_id =
        text_dup(neighbours->node ? node_runtime_self(neighbours->node)->id : neighbours->roster->self.id);
    part->remote = remote_sink_over(neighbours->servers);
    part->catalog.sink = &part->remote.sink;
    part->catalog.node_id = part->node_id;
    part->catalog.leaves = leaves_new(&part->catalog);
    part->catalog.guard = neighbours->guard;
    part->catalog.outside_checks = outside_checks_start(&part->catalog);
    consul_api_mount_for_commands(neighbours->http, &part->catalog);
    if (neighbours->server)
        start_as_server(part, neighbours);
    else
        part->follower = catalog_follower_start(&part->catalog, neighbours->servers, on_synced, part);
    return &part->catalog;
}

void catalog_part_close(struct catalog_part *part)
{
    if (!part)
        return;
    timer_stop(&part->listen_retry);
    http_server_close(part->http);
    dns_server_close(part->dns);
    dns_server_close(part->bridge_dns);
    http_client_free(part->local_client);
    http_server_close(part->local);
    close_fd(&part->data_dir);
    outside_checks_stop(part->catalog.outside_checks);
    answers_free(part->catalog.answers);
    leaves_free(part->catalog.leaves);
    catalog_follower_stop(part->follower);
    store_remove_duty(&part->duty);
    store_unobserve(&part->store_observer);
    link_remove(&part->roster_observer.link);
    catalog_feed_stop(part->routes.feed);
    replica_free(part->catalog.replica);
    free(part->node_id);
    free(part);
}
