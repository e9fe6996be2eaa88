#include "node/registry/consul_client.h"

#include "net/tls.h"

#include <string.h>

/* Consul allows 200 for each client address, and every program on this host shares those. */
enum {
    CONNECTIONS_MAX = 128
};

static void add_credentials(const struct consul_config *config, struct http_pairs *headers)
{
    if (!text_is_empty(config->token))
        http_pairs_add(headers, "X-Consul-Token", config->token);
    if (!text_is_empty(config->auth))
        http_pairs_add_credentials(headers, config->auth);
}

struct http_client *consul_client_new(const struct consul_config *config, struct error *err)
{
    const char *address = config->address;
    if (config->ssl && text_after(address, "http://"))
        address = text_after(address, "http://"); /* Asking for TLS in either way is enough. */

    AUTO(unref_tls) struct tls *tls = NULL;
    if (config->ssl || text_starts_with(address, "https://")) {
        struct tls_options options = {.ca_file = config->ca_file,
                                      .ca_path = config->ca_path,
                                      .cert_file = config->cert_file,
                                      .key_file = config->key_file,
                                      .skip_verify = !config->verify_ssl};
        if (!(tls = tls_client_new(&options, err))) {
            error_wrap(err, "consul");
            return NULL;
        }
    }

    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    add_credentials(config, &headers);
    struct http_client_options options = {.address = address,
                                          .tls = tls,
                                          .server_name = text_or(config->tls_server_name, NULL),
                                          .headers = &headers,
                                          .max_connections = CONNECTIONS_MAX,
                                          .connect_timeout = config->timeout};
    struct http_client *client = http_client_new(&options, err);
    if (!client)
        error_wrap(err, "consul");
    return client;
}
