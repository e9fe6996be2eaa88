#include "agent/registry_choice.h"

#include "base/log.h"

static bool consul_answers(struct http_client *consul)
{
    struct http_call_options call = {
        .target = "/v1/status/leader", .timeout = 2 * SECOND, .max_body_bytes = 4096};
    AUTO(http_response_clear) struct http_response response = {0};
    struct net_failure failure;
    return http_call_wait(consul, &call, &response, &failure) == 0 && response.status == 200 &&
           text_starts_with(response.body.data, "\"") &&
           !http_headers_get(&response.headers, CATALOG_MARK_HEADER);
}

void choose_registry(struct agent_config *config, struct http_client *consul)
{
    if (!config->server.enabled)
        return; /* A node follows its servers. */
    const char *address = config->consul->address;
    bool looked = config->catalog.mode == CATALOG_UNDECIDED;
    if (looked)
        config->catalog.mode = consul_answers(consul) ? CATALOG_CONSUL : CATALOG_BUILTIN;

    if (config->catalog.mode == CATALOG_CONSUL)
        log_info("agent", "services go to %s at %s", looked ? "the Consul that answers" : "Consul", address);
    else if (looked)
        log_info("agent", "services go to the built-in catalog, since no Consul answers at %s", address);
    else
        log_info("agent", "services go to the built-in catalog");
}
