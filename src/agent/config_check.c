#include "agent/config_check.h"

#include "agent/config_addresses.h"
#include "agent/config_leftovers.h"
#include "agent/security_check.h"
#include "base/log.h"
#include "net/url.h"

#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

struct checker {
    struct agent_config *config;
    const struct config_files *files;
    struct diagnostics *diagnostics;
    bool listens_by_default;
};

#define refuse(checker, path, ...) \
    diagnostics_error((checker)->diagnostics, config_files_where((checker)->files, path), __VA_ARGS__)

/* A block's own check, on its way to the diagnostics. */
struct block_check {
    struct checker *checker;
    const char *prefix;
};

static void refuse_in_block(void *context, const char *setting, const char *problem)
{
    const struct block_check *block = context;
    AUTO(free_text) char *path = text_format("%s%s", block->prefix, setting);
    if (!*setting)
        path[strlen(path) - 1] = '\0';
    refuse(block->checker, path, "%s %s", path, problem);
}

/* `prefix` ends with what comes before a setting's name. */
#define WITHIN(checker, prefix) \
    (&(const struct setting_check){refuse_in_block, &(struct block_check){checker, prefix}})

static void check_port(struct checker *checker, const char *path, int64_t port)
{
    if (port < 0 || port > UINT16_MAX)
        refuse(checker, path, "%s must be from 1 to 65535", path);
}

/* `missing` is the protection that the listener lacks, or NULL. */
static void resolve_listener(struct checker *checker, const char *path, const char *own_address,
                             const char *missing, struct ip *ip)
{
    const char *address = text_or(own_address, checker->config->bind_addr);
    if (text_is_empty(own_address))
        path = "bind_addr";
    if (!ip_parse(text_equal(address, "localhost") ? "127.0.0.1" : address, ip))
        refuse(checker, path, "%s must be an IP address, not \"%s\"", path, address);
    else if (!ip_is_loopback(ip) && missing && !checker->config->allow_unauthenticated)
        refuse(checker, path,
               "whoever reaches %s could run anything on this machine as the agent's user. Listen on "
               "127.0.0.1, turn on %s, or, if the network is trusted, add: allow_unauthenticated = true",
               address, missing);
}

/* The address that others are likeliest to reach, for a listener on all of them. */
static struct ip outward_address(void)
{
    struct ip best = {.family = AF_INET, .bytes = {127, 0, 0, 1}};
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) < 0)
        return best;
    for (const struct ifaddrs *each = interfaces; each && ip_is_loopback(&best); each = each->ifa_next) {
        struct ip ip;
        if (each->ifa_flags & IFF_UP && ip_from_sockaddr(each->ifa_addr, &ip, NULL) && ip.family == AF_INET)
            best = ip;
    }
    freeifaddrs(interfaces);
    return best;
}

/* Leaves it as "host:port". */
static void resolve_advertised(struct checker *checker, const char *path, char **address,
                               const struct ip *bound, int64_t bound_port)
{
    if (text_is_empty(*address)) {
        struct ip ip = ip_is_any(bound) ? outward_address() : *bound;
        text_replace(address, host_port_join(ip_text(&ip).text, bound_port));
        return;
    }
    AUTO(free_text) char *host = NULL;
    uint16_t port = (uint16_t)bound_port;
    if (!host_port_split(*address, &host, &port) || !*host) {
        refuse(checker, path, "%s must be a host, or a host and a port, not \"%s\"", path, *address);
        return;
    }
    text_replace(address, host_port_join(host, port));
    struct ip told;
    if (checker->listens_by_default && ip_is_loopback(bound) && ip_parse(host, &told) &&
        !ip_is_loopback(&told))
        diagnostics_warn(checker->diagnostics, config_files_where(checker->files, path),
                         "nothing will answer at %s: unlike Nomad, muster listens on loopback unless it is "
                         "told otherwise. Add: bind_addr = \"0.0.0.0\"",
                         *address);
}

static void resolve_addresses(struct checker *checker)
{
    struct agent_config *config = checker->config;
    check_port(checker, "ports.http", config->ports.http);
    check_port(checker, "ports.rpc", config->ports.rpc);
    check_port(checker, "catalog.http_port", config->catalog.http_port);
    check_port(checker, "catalog.dns_port", config->catalog.dns_port);
    resolve_listener(checker, "addresses.http", config->addresses.http,
                     config->acl.enabled ? NULL : "ACLs with acl { enabled = true }", &config->http_ip);
    if (config->server.enabled)
        resolve_listener(checker, "addresses.rpc", config->addresses.rpc,
                         config->tls.rpc ? NULL : "mutual TLS with tls { rpc = true }", &config->rpc_ip);
    else
        config->rpc_ip = config->http_ip;
    resolve_advertised(checker, "advertise.http", &config->advertise.http, &config->http_ip,
                       config->ports.http);
    resolve_advertised(checker, "advertise.rpc", &config->advertise.rpc, &config->rpc_ip, config->ports.rpc);
}

static void check_directory(struct checker *checker, const char *path, const char *directory)
{
    if (!text_is_empty(directory) && *directory != '/')
        refuse(checker, path, "%s must be an absolute path, not \"%s\"", path, directory);
}

static void check_etcd(struct checker *checker, const struct etcd_config *etcd)
{
    if (etcd->endpoints.len == 0)
        refuse(checker, "server.etcd",
               "etcd needs its addresses, such as: endpoints = [\"http://10.0.0.1:2379\"]");
    bool has_tls_files = !text_is_empty(etcd->ca_file) || !text_is_empty(etcd->cert_file);
    vec_each (endpoint, &etcd->endpoints) {
        if (text_starts_with(*endpoint, "https://"))
            continue;
        if (!text_starts_with(*endpoint, "http://"))
            refuse(checker, "server.etcd.endpoints",
                   "each of etcd's endpoints must start with http:// or https://");
        else if (has_tls_files)
            refuse(checker, "server.etcd.endpoints",
                   "etcd has TLS files, so its endpoints must start with https://");
    }
    if (text_is_empty(etcd->cert_file) != text_is_empty(etcd->key_file))
        refuse(checker, "server.etcd", "etcd needs both cert_file and key_file, or neither");
    if (strlen(etcd->prefix) > ETCD_PREFIX_MAX)
        refuse(checker, "server.etcd.prefix", "etcd's prefix is past the limit of %d bytes", ETCD_PREFIX_MAX);
}

static void check_peers(struct checker *checker)
{
    static const char advice[] =
        "without etcd this server cannot join others, and would become a cluster of its "
        "own. Give each server the same etcd { endpoints = [\"http://...:2379\"] } in its "
        "server block, or run one server and remove";
    const struct server_role_config *server = &checker->config->server;
    AUTO(free_text) char *join_path = text_format("server.%s", text_or_empty(server->join_setting));
    if (server->etcd)
        check_etcd(checker, server->etcd);
    else if (server->bootstrap_expect > 1)
        refuse(checker, "server.bootstrap_expect", "%s \"bootstrap_expect\"", advice);
    if (server->join_setting && server->etcd)
        diagnostics_warn(checker->diagnostics, config_files_where(checker->files, join_path),
                         "\"%s\" has no effect: servers find each other in etcd", server->join_setting);
    else if (server->join_setting)
        refuse(checker, join_path, "%s \"%s\"", advice, server->join_setting);
}

static void check_roles(struct checker *checker)
{
    const struct agent_config *config = checker->config;
    if (!config->server.enabled && !config->client.enabled)
        refuse(checker, "server",
               "the agent has no role: add server { enabled = true }, client { enabled = true } or both, or "
               "try -dev");
    if (config->server.enabled)
        check_peers(checker);
    if (config->client.enabled && !config->server.enabled && !node_config_lists_servers(&config->client) &&
        !agent_config_searches_consul(config))
        refuse(checker, "client",
               "the client has no server: add servers = [\"host:4647\"], or find them in Consul with "
               "consul { client_auto_join = true }, or enable `server`");
    if (text_is_empty(config->data_dir) && !config->dev_mode)
        refuse(checker, "data_dir",
               "the agent needs a place for its state, such as: data_dir = \"/var/lib/muster\"");
    check_directory(checker, "data_dir", config->data_dir);
    check_directory(checker, "server.data_dir", config->server.data_dir);
    check_directory(checker, "client.state_dir", config->client.state_dir);
    check_directory(checker, "client.alloc_dir", config->client.alloc_dir);
}

/* Comes before the defaults, which would hide what the `consul` block leaves to the environment. */
static void resolve_registry(struct checker *checker)
{
    struct agent_config *config = checker->config;
    if (config->catalog.mode == CATALOG_UNDECIDED) {
        if (config->consul || !text_is_empty(getenv("CONSUL_HTTP_ADDR")))
            config->catalog.mode = CATALOG_CONSUL;
        else if (!config->dev_mode)
            config->catalog.mode = CATALOG_BUILTIN;
    }
    if (!config->consul) {
        config->consul = NEW(struct consul_config);
        fields_mark_unset(&type_consul_config, config->consul);
    }
    consul_config_resolve(config->consul, getenv, WITHIN(checker, "consul."));
}

static void check_service_address(struct checker *checker, const char *path, const char *address,
                                  const char *example)
{
    if (text_is_empty(address) || text_starts_with(address, "unix:///"))
        return;
    AUTO(free_text) char *text = text_format("%s%s", strstr(address, "://") ? "" : "http://", address);
    AUTO(url_clear) struct url url = {0};
    struct error err;
    if (url_parse(text, &url, &err) < 0)
        refuse(checker, path, "%s is not an address such as \"%s\": %s", path, example, err.message);
}

static void check_vault(struct checker *checker)
{
    const struct vault_config *vault = &checker->config->vault;
    if (vault->enabled)
        check_service_address(checker, "vault.address", vault->address, "https://vault.example.com:8200");
    if (vault->task_token_ttl < SECOND)
        refuse(checker, "vault.task_token_ttl", "vault.task_token_ttl must be at least 1s");
    if (vault->default_lease_duration < SECOND)
        refuse(checker, "vault.default_lease_duration", "vault.default_lease_duration must be at least 1s");
}

static void check_blocks(struct checker *checker)
{
    struct agent_config *config = checker->config;
    setting_check_amounts(WITHIN(checker, "limits."), "", &type_limits_config, &config->limits);
    setting_check_amounts(WITHIN(checker, "acl."), "", &type_acl_config, &config->acl);
    setting_check_amounts(WITHIN(checker, "server."), "", &type_server_settings, &config->server.settings);
    node_config_check(&config->client, WITHIN(checker, "client."));
    plugins_config_apply_options(&config->plugins, &config->client.options,
                                 WITHIN(checker, "client.options."));
    plugins_config_check(&config->plugins, WITHIN(checker, "plugin:"));
    check_service_address(checker, "consul.address", config->consul->address, "127.0.0.1:8500");
    check_vault(checker);
}

void agent_config_resolve(struct agent_config *config, const struct config_files *files,
                          struct diagnostics *diagnostics)
{
    struct checker checker = {config, files, diagnostics, text_is_empty(config->bind_addr)};
    config_expand_addresses(config, files, diagnostics);
    config_settle_leftovers(config, files, diagnostics);
    resolve_registry(&checker);
    catalog_config_resolve(&config->catalog, WITHIN(&checker, "catalog."));
    type_apply_defaults(&type_agent_config, config);

    char host_name[HOST_NAME_MAX + 1] = "";
    if (text_is_empty(config->name) && gethostname(host_name, sizeof host_name - 1) == 0)
        text_set(&config->name, host_name);
    if (!log_level_parse(config->log_level, &(enum log_level){0}))
        refuse(&checker, "log_level", "log_level must be TRACE, DEBUG, INFO, WARN, ERROR or OFF, not \"%s\"",
               config->log_level);
    resolve_addresses(&checker);
    security_check(config, files, diagnostics);
    check_roles(&checker);
    check_blocks(&checker);
}
