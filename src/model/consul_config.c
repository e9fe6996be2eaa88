#include "model/consul_config.h"

#define AT(member) offsetof(struct consul_config, member)
static const struct field config_fields[] = {
    {"Addr", "address", &type_string, AT(address), .fallback = "127.0.0.1:8500"},
    {"Token", "token", &type_string, AT(token), .flags = FIELD_INTERNAL},
    {"Auth", "auth", &type_string, AT(auth), .flags = FIELD_INTERNAL},
    {"EnableSSL", "ssl", &type_bool, AT(ssl), .flags = FIELD_OPTIONAL},
    {"VerifySSL", "verify_ssl", &type_bool, AT(verify_ssl), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"CAFile", "ca_file", &type_string, AT(ca_file)},
    {"CAPath", NULL, &type_string, AT(ca_path)},
    {"CertFile", "cert_file", &type_string, AT(cert_file)},
    {"KeyFile", "key_file", &type_string, AT(key_file)},
    {"TLSServerName", NULL, &type_string, AT(tls_server_name)},
    {"Timeout", "timeout", &type_duration, AT(timeout), .fallback = "5s"},
    {"AllowUnauthenticated", "allow_unauthenticated", &type_bool, AT(allow_unauthenticated),
     .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"Namespace", "namespace", &type_string, AT(namespace)},
    {"AutoAdvertise", "auto_advertise", POINTER_TO(&type_bool), AT(auto_advertise)},
    {"ChecksUseAdvertise", "checks_use_advertise", &type_bool, AT(checks_use_advertise)},
    {"ClientAutoJoin", "client_auto_join", &type_bool, AT(client_auto_join), .flags = FIELD_OPTIONAL,
     .fallback = "true"},
    {"ServerAutoJoin", "server_auto_join", &type_bool, AT(server_auto_join)},
    {"ShareSSL", "share_ssl", &type_bool, AT(share_ssl), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"ClientServiceName", "client_service_name", &type_string, AT(client_service_name),
     .fallback = "muster-client"},
    {"ClientHTTPCheckName", "client_http_check_name", &type_string, AT(client_http_check_name),
     .fallback = "Muster Client HTTP Check"},
    {"ServerServiceName", "server_service_name", &type_string, AT(server_service_name), .fallback = "muster"},
    {"ServerHTTPCheckName", "server_http_check_name", &type_string, AT(server_http_check_name),
     .fallback = "Muster Server HTTP Check"},
    {"ServerSerfCheckName", "server_serf_check_name", &type_string, AT(server_serf_check_name)},
    {"ServerRPCCheckName", "server_rpc_check_name", &type_string, AT(server_rpc_check_name),
     .fallback = "Muster Server RPC Check"},
    {"GRPCAddr", "grpc_address", &type_string, AT(grpc_address)},
    {"GRPCCAFile", "grpc_ca_file", &type_string, AT(grpc_ca_file)},
    {"Tags", "tags", &type_strlist, AT(tags)},
    {0},
};
const struct type type_consul_config = STRUCT_TYPE_WITH_UNSET(struct consul_config, config_fields);

static const struct variable {
    const char *name;
    const struct type *type;
    size_t offset;
} variables[] = {
    {"CONSUL_HTTP_ADDR", &type_string, AT(address)},
    {"CONSUL_HTTP_TOKEN", &type_string, AT(token)},
    {"CONSUL_HTTP_AUTH", &type_string, AT(auth)},
    {"CONSUL_HTTP_SSL", &type_bool, AT(ssl)},
    {"CONSUL_HTTP_SSL_VERIFY", &type_bool, AT(verify_ssl)},
    {"CONSUL_CACERT", &type_string, AT(ca_file)},
    {"CONSUL_CAPATH", &type_string, AT(ca_path)},
    {"CONSUL_CLIENT_CERT", &type_string, AT(cert_file)},
    {"CONSUL_CLIENT_KEY", &type_string, AT(key_file)},
    {"CONSUL_TLS_SERVER_NAME", &type_string, AT(tls_server_name)},
};
#undef AT

const char *const consul_config_unused[] = {
    "server_auto_join", "server_serf_check_name", "grpc_address", "grpc_ca_file", NULL,
};

static void take_variable(struct consul_config *config, const struct variable *variable, const char *text,
                          const struct setting_check *check)
{
    void *member = (char *)config + variable->offset;
    bool is_flag = variable->type == &type_bool;
    bool left_out =
        is_flag ? field_is_unset(&type_consul_config, config, member) : type_is_empty(variable->type, member);
    if (text_is_empty(text) || !left_out)
        return;
    if (!type_parse_text(variable->type, text, member))
        setting_refuse(check, "", "leaves a setting to %s, which must be true or false, not \"%s\"",
                       variable->name, text);
    else if (is_flag)
        field_mark_given(&type_consul_config, config, member);
}

void consul_config_resolve(struct consul_config *config, char *(*variable)(const char *name),
                           const struct setting_check *check)
{
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        take_variable(config, &variables[i], variable(variables[i].name), check);
    type_apply_defaults(&type_consul_config, config);

    setting_check_amounts(check, "", &type_consul_config, config);
    if (!config->allow_unauthenticated)
        setting_refuse(check, "allow_unauthenticated",
                       "cannot be false, since muster does not check the Consul token of whoever submits a "
                       "job. To run without that, write: allow_unauthenticated = true");
    if (!text_is_empty(config->namespace) && !text_equal(config->namespace, "default"))
        setting_refuse(check, "namespace",
                       "is for Consul Enterprise, which is not supported. Write: namespace = \"default\"");
    bool has_key = !text_is_empty(config->key_file);
    if (text_is_empty(config->cert_file) == has_key)
        setting_refuse(check, has_key ? "key_file" : "cert_file", "is half of a pair. Add: %s = \"PATH\"",
                       has_key ? "cert_file" : "key_file");
}
