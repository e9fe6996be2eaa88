#include "agent/security_check.h"

#define refuse(path, ...) diagnostics_error(diagnostics, config_files_where(files, path), __VA_ARGS__)
#define warn(path, ...) diagnostics_warn(diagnostics, config_files_where(files, path), __VA_ARGS__)

static void check_tls(const struct tls_config *tls, const struct config_files *files,
                      struct diagnostics *diagnostics)
{
    if (tls->verify_https_client && !tls->http && !tls->catalog)
        warn("tls.verify_https_client", "\"verify_https_client\" has no effect without: http = true");
    if (!tls->http && !tls->rpc && !tls->catalog)
        return;
    if (text_is_empty(tls->cert_file) || text_is_empty(tls->key_file))
        refuse("tls", "TLS needs cert_file and key_file: \"muster tls cert create\" makes them");
    if ((tls->rpc || tls->verify_https_client) && text_is_empty(tls->ca_file))
        refuse("tls", "verifying peers needs ca_file: \"muster tls ca create\" makes it");
    if (text_equal(tls->min_version, "tls10") || text_equal(tls->min_version, "tls11"))
        warn("tls.tls_min_version", "muster speaks no TLS older than 1.2");
    else if (!text_equal(tls->min_version, "tls12") && !text_equal(tls->min_version, "tls13"))
        refuse("tls.tls_min_version", "tls_min_version must be \"tls12\" or \"tls13\", not \"%s\"",
               tls->min_version);
    if (tls->rpc && !tls->verify_server_hostname)
        warn("tls.verify_server_hostname", "muster always verifies the role names of servers and nodes");
    if (tls->rpc && tls->rpc_upgrade_mode)
        warn("tls.rpc_upgrade_mode",
             "\"rpc_upgrade_mode\" has no effect in muster: the rpc port takes only TLS");
}

void security_check(const struct agent_config *config, const struct config_files *files,
                    struct diagnostics *diagnostics)
{
    const struct acl_config *acl = &config->acl;
    if (acl->token_min_expiration_ttl > acl->token_max_expiration_ttl)
        refuse("acl", "token_min_expiration_ttl must not be more than token_max_expiration_ttl");
    check_tls(&config->tls, files, diagnostics);
    if (acl->enabled && !config->tls.http && !ip_is_loopback(&config->http_ip))
        warn("acl.enabled", "tokens will cross the network in the clear: add tls { http = true }");
}
