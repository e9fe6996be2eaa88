#include "agent/tls_part.h"

#include "agent/config.h"
#include "base/log.h"

#define AT(member) offsetof(struct tls_config, member)
static const struct field tls_fields[] = {
    {"EnableHTTP", "http", &type_bool, AT(http)},
    {"EnableRPC", "rpc", &type_bool, AT(rpc)},
    {"EnableCatalog", "catalog", &type_bool, AT(catalog)},
    {"CAFile", "ca_file", &type_string, AT(ca_file)},
    {"CertFile", "cert_file", &type_string, AT(cert_file)},
    {"KeyFile", "key_file", &type_string, AT(key_file)},
    {"VerifyHTTPSClient", "verify_https_client", &type_bool, AT(verify_https_client)},
    {"TLSMinVersion", "tls_min_version", &type_string, AT(min_version), .fallback = "tls12"},
    {"TLSCipherSuites", "tls_cipher_suites", &type_string, AT(cipher_suites)},
    {"TLSPreferServerCipherSuites", "tls_prefer_server_cipher_suites", &type_bool,
     AT(prefer_server_cipher_suites)},
    {"VerifyServerHostname", "verify_server_hostname", &type_bool, AT(verify_server_hostname),
     .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"RPCUpgradeMode", "rpc_upgrade_mode", &type_bool, AT(rpc_upgrade_mode)},
    {0},
};
#undef AT
const struct type type_tls_config = STRUCT_TYPE_WITH_UNSET(struct tls_config, tls_fields);

static int open_side(struct tls **side, bool wanted, bool is_server, const struct tls_options *options,
                     struct error *err)
{
    if (wanted)
        *side = (is_server ? tls_server_new : tls_client_new)(options, err);
    return wanted && !*side ? error_wrap(err, "tls") : 0;
}

static int open_sides(struct tls_part *part, const struct agent_config *config, const struct tls_config *tls,
                      struct error *err)
{
    struct tls_options api = {
        .ca_file = tls->ca_file,
        .cert_file = tls->cert_file,
        .key_file = tls->key_file,
        .verify_client = tls->verify_https_client,
        .only_tls13 = text_equal(tls->min_version, "tls13"),
        .cipher_suites = tls->cipher_suites,
        .prefer_own_suites = tls->prefer_server_cipher_suites,
    };
    if (open_side(&part->http, tls->http, true, &api, err) < 0 ||
        open_side(&part->catalog, tls->catalog, true, &api, err) < 0)
        return -1;

    AUTO(free_text) char *server = tls_role_name("server", config->region);
    AUTO(free_text) char *client = tls_role_name("client", config->region);
    struct tls_options rpc = api;
    rpc.verify_client = true;
    rpc.own_name = config->server.enabled ? server : client;
    rpc.peer_names[0] = server;
    if (open_side(&part->rpc_client, tls->rpc, false, &rpc, err) < 0)
        return -1;
    rpc.peer_names[1] = client;
    return open_side(&part->rpc_server, tls->rpc && config->server.enabled, true, &rpc, err);
}

int tls_part_open(struct tls_part *part, const struct agent_config *config, struct error *err)
{
    return open_sides(part, config, &config->tls, err);
}

void tls_part_reload(struct tls_part *part, struct agent_config *config, const struct tls_config *fresh)
{
    struct tls_config *current = &config->tls;
    if (fresh->http != current->http || fresh->rpc != current->rpc || fresh->catalog != current->catalog) {
        log_error("agent", "TLS not reloaded: turning it on or off takes a restart");
        return;
    }
    if (!fresh->http && !fresh->rpc && !fresh->catalog)
        return;
    AUTO(tls_part_close) struct tls_part loaded = {0};
    struct error err;
    if (open_sides(&loaded, config, fresh, &err) < 0) {
        log_error("agent", "TLS not reloaded: %s", err.message);
        return;
    }
    tls_swap(part->http, loaded.http);
    tls_swap(part->catalog, loaded.catalog);
    tls_swap(part->rpc_server, loaded.rpc_server);
    tls_swap(part->rpc_client, loaded.rpc_client);
    type_copy(&type_tls_config, current, fresh);
    log_info("agent", "reloaded TLS, for connections made from now on");
}

void tls_part_close(struct tls_part *part)
{
    unref_tls(&part->http);
    unref_tls(&part->catalog);
    unref_tls(&part->rpc_server);
    unref_tls(&part->rpc_client);
}
