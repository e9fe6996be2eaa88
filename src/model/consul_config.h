/* How to reach a Consul agent: Nomad's `consul` block, and the CONSUL_* variables. */
#pragma once

#include "base/error.h"
#include "model/setting_check.h"

/* Of the built-in catalog. Clients choose their features by it, so it is the Consul whose API that is. */
#define CONSUL_VERSION "1.7.3"

struct consul_config {
    uint64_t unset;
    char *address; /* "host:port", "http://...", "https://..." or "unix:///path" */
    char *token;
    char *auth; /* "user:password" */
    bool ssl;
    bool verify_ssl;
    char *ca_file;
    char *ca_path;
    char *cert_file;
    char *key_file;
    char *tls_server_name;
    nanos timeout;
    bool share_ssl;

    /* Protections that muster cannot give: consul_config_resolve refuses them. */
    bool allow_unauthenticated;
    char *namespace;

    bool *auto_advertise; /* NULL for only when Consul is the registry. */
    bool checks_use_advertise;
    bool client_auto_join;
    char *client_service_name, *client_http_check_name;
    char *server_service_name, *server_http_check_name, *server_rpc_check_name;
    struct strlist tags;

    /* Nomad's settings that mean nothing here. */
    bool server_auto_join;
    char *server_serf_check_name, *grpc_address, *grpc_ca_file;
};

extern const struct type type_consul_config;

/* The HCL names of the settings that have no effect, for a warning. Ends with NULL. */
extern const char *const consul_config_unused[];

/* Fills what the block left out from the environment (pass getenv), then from the defaults. With no
 * block, start from a zeroed one and call fields_mark_unset on it first. */
void consul_config_resolve(struct consul_config *config, char *(*variable)(const char *name),
                           const struct setting_check *check);
