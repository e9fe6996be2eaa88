#include "agent/advertising.h"

#include "base/log.h"
#include "model/registration_own.h"
#include "node/registry/registry.h"

#define CHECK_INTERVAL (10 * SECOND)
#define CHECK_TIMEOUT (5 * SECOND)

/* One port of one role. */
struct own_service {
    const char *name, *tag, *check_name;
    const char *advertised;
    const struct ip *bound;
    int64_t bound_port;
    const char *health_path; /* NULL for a TCP check. */
};

static void add_service(const struct agent_config *config, const struct own_service *own,
                        struct registration_list *services)
{
    struct registration *service = vec_add(services);
    uint16_t port = 0;
    host_port_split(own->advertised, &service->address, &port);
    service->port = port;
    service->name = text_dup(own->name);
    strlist_add(&service->tags, own->tag);
    strlist_add_all(&service->tags, &config->consul->tags);

    struct health_check *check = vec_add(&service->checks);
    check->name = text_dup(own->check_name);
    struct health_definition *how = &check->definition;
    *how = (struct health_definition){HEALTH_KIND_TCP, CHECK_INTERVAL, CHECK_TIMEOUT};
    bool uses_advertised = config->consul->checks_use_advertise;
    how->host = text_dup(uses_advertised         ? service->address
                         : ip_is_any(own->bound) ? "127.0.0.1"
                                                 : ip_text(own->bound).text);
    how->port = uses_advertised ? port : own->bound_port;
    /* A check has no certificate to show. */
    if (!own->health_path || (config->tls.http && config->tls.verify_https_client))
        return;
    how->kind = HEALTH_KIND_HTTP;
    how->path = text_dup(own->health_path);
    how->use_tls = how->tls_skip_verify = config->tls.http;
}

void list_own_services(const struct agent_config *config, struct registration_list *services)
{
    const struct consul_config *consul = config->consul;
    if (consul->auto_advertise ? !*consul->auto_advertise : config->catalog.mode != CATALOG_CONSUL)
        return;
    const struct own_service client = {
        consul->client_service_name,   "http",           consul->client_http_check_name,
        config->advertise.http,        &config->http_ip, config->ports.http,
        "/v1/agent/health?type=client"};
    const struct own_service http = {
        consul->server_service_name,   "http",           consul->server_http_check_name,
        config->advertise.http,        &config->http_ip, config->ports.http,
        "/v1/agent/health?type=server"};
    const struct own_service rpc = {
        consul->server_service_name, "rpc",           consul->server_rpc_check_name,
        config->advertise.rpc,       &config->rpc_ip, config->ports.rpc};
    if (config->client.enabled)
        add_service(config, &client, services);
    if (config->server.enabled) {
        add_service(config, &http, services);
        add_service(config, &rpc, services);
    }
}

struct advertiser {
    char *agent_id;
    struct registration_list services;
    struct registry *registry;
};

static void on_wrote(void *owner, enum write_reason reason, const struct drift *drift)
{
    const struct registration *service = owner;
    if (reason == WRITE_REPAIR)
        log_info("registry", "repaired %s: %s", service->id, drift->description);
}

static void on_troubled(void *owner, const char *trouble)
{
    log_warn("registry", "this agent's service \"%s\" %s", ((const struct registration *)owner)->name,
             trouble);
}

static void on_outage(UNUSED void *context, const char *cause)
{
    if (cause)
        log_warn("registry", "this agent cannot advertise itself, and will keep trying: %s", cause);
}

static void ignore_echo(UNUSED void *owner)
{
}

static void ignore_listing(UNUSED void *owner, UNUSED const struct registration *service,
                           UNUSED const struct registration *sidecar, UNUSED nanos began)
{
}

static void ignore_change(UNUSED void *context, UNUSED const char *allocation_id)
{
}

struct advertiser *advertiser_start(const struct agent_config *config, const char *agent_id,
                                    struct http_client *client)
{
    static const struct reconciler_observer observer = {on_wrote,    ignore_echo,   ignore_listing,
                                                        on_troubled, ignore_change, on_outage};
    struct registration_list services = {0};
    list_own_services(config, &services);
    if (services.len == 0)
        return NULL;
    struct advertiser *advertiser = NEW(struct advertiser);
    *advertiser =
        (struct advertiser){text_dup(agent_id), services, consul_registry_new(client, config->consul)};
    registry_open(advertiser->registry, advertiser->agent_id, &observer, advertiser);
    vec_each (service, &advertiser->services) {
        registration_make_own(service, agent_id);
        reconciler_want(registry_steer(advertiser->registry), service, service, NULL);
    }
    reconciler_start(registry_steer(advertiser->registry));
    return advertiser;
}

void advertiser_stop(struct advertiser *advertiser)
{
    if (!advertiser)
        return;
    registry_close(advertiser->registry);
    registration_list_clear(&advertiser->services);
    free(advertiser->agent_id);
    free(advertiser);
}
