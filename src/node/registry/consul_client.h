/* An HTTP client for the Consul agent that the configuration names, with its token and its TLS. */
#pragma once

#include "model/consul_config.h"
#include "net/http_client.h"

/* `config` has been through consul_config_resolve. Nothing connects yet. Free it with http_client_free. */
struct http_client *consul_client_new(const struct consul_config *config, struct error *err);
