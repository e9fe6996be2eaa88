/* Nomad's `tls` block, and what an agent makes of it. See docs/security.md. */
#pragma once

#include "base/fields.h"
#include "net/tls.h"

struct agent_config;

struct tls_config {
    uint64_t unset;
    bool http, rpc;
    bool catalog; /* HTTPS on the port of the built-in Consul API. */
    char *ca_file, *cert_file, *key_file;
    bool verify_https_client;
    char *min_version, *cipher_suites;
    bool prefer_server_cipher_suites;
    /* These two can only weaken, and have no effect. */
    bool verify_server_hostname, rpc_upgrade_mode;
};

extern const struct type type_tls_config;

/* Each is NULL where the agent speaks plain HTTP, or has no such side. */
struct tls_part {
    struct tls *http, *catalog;
    struct tls *rpc_server; /* Takes only the certificates of this region's servers and nodes. */
    struct tls *rpc_client; /* For every call to an rpc port. Takes only a server's certificate. */
};

/* Reads the files into a zeroed part. Close it even after a failure. */
int tls_part_open(struct tls_part *part, const struct agent_config *config, struct error *err);
/* Takes `fresh` for connections made from now on, and logs the outcome. On failure nothing changes. */
void tls_part_reload(struct tls_part *part, struct agent_config *config, const struct tls_config *fresh);
void tls_part_close(struct tls_part *part);
