/* Starts the product's server and nodes, wired as agent/parts.c does, and kills them. */
#include "api/cluster/service_sync.h"
#include "net/http_client.h"
#include "net/server_link.h"
#include "node/runtime.h"
#include "scheduler/children.h"
#include "sim/world/judge.h"
#include "state/catalog_tables.h"
#include "state/namespace_tables.h"

/* A stray use of a file under this fails. */
#define DATA_DIR "/dev/null/muster"
/* From the end of a fault: the next listing, and a retry or two. */
#define RECOVERY (4 * SECOND)

static struct service_sync *service_sync;
static struct node_config node_config;

void host_trouble(struct host *host, nanos until)
{
    host->troubled_until = MAX(host->troubled_until, until);
    world.faults_end = MAX(world.faults_end, until);
}

bool host_was_troubled(const struct host *host, nanos since)
{
    nanos until = MAX(host->troubled_until, world.setting.uses_consul ? 0 : SERVER->troubled_until);
    return until && until + RECOVERY > since;
}

static void start_server(void)
{
    static const struct table *const tables[] = {WORKLOAD_TABLES, &launches_table, &namespaces_table,
                                                 CATALOG_TABLES, NULL};
    struct error err;
    world.store = store_open(sqlite_backend_open(DATA_DIR, SQLITE_SYNCED, NULL), tables, &err);
    if (!world.store)
        violate(ACKNOWLEDGED_SURVIVES, "the server does not start: %s", err.message);
    judge_server_started();
    world.server = server_start(&(struct server_options){
        .store = world.store,
        .uses_consul = world.setting.uses_consul,
        .settings = {.min_heartbeat_ttl = 4 * SECOND,
                     .heartbeat_grace = 3 * SECOND,
                     .failover_heartbeat_ttl = 8 * SECOND},
    });
    world.rpc = http_server_new(&(struct http_server_options){0});
    cluster_api_mount(world.rpc, world.server);
    service_sync = service_sync_mount(world.rpc, world.server);
}

static void stop_server(void)
{
    judge_server_dies();
    network_reset(SERVER);
    http_server_close(TAKE(world.rpc));
    service_sync_free(TAKE(service_sync));
    server_stop(TAKE(world.server));
    store_close(TAKE(world.store));
}

static void start_node(struct host *host)
{
    static char consul_address[] = CONSUL_ADDRESS;
    static const struct consul_config consul = {.address = consul_address, .timeout = 5 * SECOND};
    static const struct registration_list no_services;
    AUTO(strlist_clear) struct strlist servers = {0};
    strlist_add(&servers, SERVER_ADDRESS);
    host->servers = server_link_new(&servers, NULL);
    host->consul_client = http_client_new(&(struct http_client_options){.address = CONSUL_ADDRESS}, NULL);

    struct error err;
    host->runtime = node_runtime_open(&(struct node_options){.config = &node_config,
                                                             .data_dir = DATA_DIR,
                                                             .name = host->name,
                                                             .servers = host->servers,
                                                             .consul = host->consul_client,
                                                             .consul_config = &consul,
                                                             .own_services = &no_services},
                                      &err);
    if (!host->runtime)
        violate(DAMAGE_IS_CONTAINED, "%s does not start: %s", host->name, err.message);
    node_runtime_start(host->runtime);
}

static void stop_node(struct host *host)
{
    node_runtime_free(TAKE(host->runtime));
    server_link_free(TAKE(host->servers));
    http_client_free(TAKE(host->consul_client));
}

static void on_revival(struct timer *timer)
{
    struct host *host = CONTAINER_OF(timer, struct host, revival);
    ON_HOST(host);
    trace("the agent starts");
    host->is_up = true;
    host->up_since = world.now;
    if (host->down_since && host_was_troubled(host, host->down_since))
        host_trouble(host, world.now);
    if (host == SERVER)
        start_server();
    else
        start_node(host);
}

/* The product frees its own memory, unheard by the world, which shows whether all that it began has an owner.
 */
static void take_apart(struct host *host)
{
    ON_HOST(host);
    trace("the agent dies");
    disk_cut_power(host->disk);
    host->is_dying = true;
    if (host == SERVER)
        stop_server();
    else
        stop_node(host);
    host->is_dying = host->is_up = false;
    host->down_since = world.now;
    host->paused_until = 0;
    require(AGENT_LEAVES_NOTHING, host_pending(host) == 0, "%s left %zu timers or deferred calls behind",
            host->name, host_pending(host));
}

void agent_crash(struct host *host, nanos downtime)
{
    if (!host->is_up)
        return;
    take_apart(host);
    world.faults_end = MAX(world.faults_end, world.now + downtime);
    host_after(OUTSIDE, &host->revival, downtime, on_revival);
}

static void open_host(struct host *host, const char *name)
{
    host->name = name;
    host->id = random_uuid(&world.random);
    host->boot_id = random_uuid(&world.random);
    host->booted_at = -up_to(HOUR);
    host->disk = disk_new(host);
    host_after(OUTSIDE, &host->revival, host == SERVER ? 0 : MILLISECOND, on_revival);
}

void agents_open(void)
{
    static const char *const names[NODES_MAX] = {"node-1", "node-2", "node-3"};
    static const char *const addresses[NODES_MAX][2] = {
        {"192.0.2.1", "2001:db8::1"}, {"192.0.2.2", "2001:db8::2"}, {"192.0.2.3", "2001:db8::3"}};
    type_apply_defaults(&type_node_config, &node_config);
    open_host(SERVER, "server");
    size_t at = 0;
    nodes_each(node)
    {
        open_host(node, names[at]);
        node->address = addresses[at][below(2)];
        node->consul = at++ > 0 && world.setting.shares_consul ? node[-1].consul : consul_agent_new();
    }
}

void agents_close(void)
{
    nodes_each(node)
    {
        take_apart(node);
        disk_free(node->disk);
    }
    take_apart(SERVER);
    disk_free(SERVER->disk);
    nodes_each(node) if (node->consul != node[-1].consul) consul_agent_free(node->consul);
    type_clear(&type_node_config, &node_config);
}
