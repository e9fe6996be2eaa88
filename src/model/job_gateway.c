#include "model/job_gateway.h"

#include "model/job_tables.h"

#define AT(member) offsetof(struct gateway_address, member)
static const struct field gateway_address_fields[] = {
    {"Name", NULL, &type_string, AT(name), .flags = FIELD_LABEL},
    {"Address", "address", &type_string, AT(address)},
    {"Port", "port", &type_int, AT(port)},
    {0},
};
#undef AT
static const struct type type_gateway_address = STRUCT_TYPE(struct gateway_address, gateway_address_fields);

#define AT(member) offsetof(struct gateway_proxy, member)
static const struct field gateway_proxy_fields[] = {
    {"ConnectTimeout", "connect_timeout", &type_duration, AT(connect_timeout), .flags = FIELD_OPTIONAL,
     .fallback = "5s"},
    {"EnvoyGatewayBindTaggedAddresses", "envoy_gateway_bind_tagged_addresses", &type_bool,
     AT(bind_tagged_addresses)},
    {"EnvoyGatewayBindAddresses", "envoy_gateway_bind_addresses", MAP_TO(&type_gateway_address),
     AT(bind_addresses), .flags = BLOCKS},
    {"EnvoyGatewayNoDefaultBind", "envoy_gateway_no_default_bind", &type_bool, AT(no_default_bind)},
    {"EnvoyDNSDiscoveryType", "envoy_dns_discovery_type", &type_string, AT(dns_discovery_type)},
    {"Config", "config", &type_value, AT(config), .flags = FIELD_BLOCK},
    {0},
};
#undef AT
static const struct type type_gateway_proxy =
    STRUCT_TYPE_WITH_UNSET(struct gateway_proxy, gateway_proxy_fields);

#define AT(member) offsetof(struct gateway_tls, member)
static const struct field gateway_tls_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled)},
    {"TLSMinVersion", "tls_min_version", &type_string, AT(min_version)},
    {"TLSMaxVersion", "tls_max_version", &type_string, AT(max_version)},
    {"CipherSuites", "cipher_suites", &type_strlist, AT(cipher_suites), .flags = NULLABLE},
    {0},
};
#undef AT
static const struct type type_gateway_tls = STRUCT_TYPE(struct gateway_tls, gateway_tls_fields);

#define AT(member) offsetof(struct ingress_service, member)
static const struct field ingress_service_fields[] = {
    {"Name", "name", &type_string, AT(name)},
    {"Hosts", "hosts", &type_strlist, AT(hosts), .flags = NULLABLE},
    {0},
};
#undef AT
static const struct type type_ingress_service = STRUCT_TYPE(struct ingress_service, ingress_service_fields);

#define AT(member) offsetof(struct ingress_listener, member)
static const struct field ingress_listener_fields[] = {
    {"Port", "port", &type_int, AT(port)},
    {"Protocol", "protocol", &type_string, AT(protocol)},
    {"Services", "service", LIST_OF(&type_ingress_service), AT(services), .flags = BLOCKS},
    {0},
};
#undef AT
static const struct type type_ingress_listener =
    STRUCT_TYPE(struct ingress_listener, ingress_listener_fields);

#define AT(member) offsetof(struct ingress_gateway, member)
static const struct field ingress_gateway_fields[] = {
    {"TLS", "tls", POINTER_TO(&type_gateway_tls), AT(tls), .flags = FIELD_BLOCK},
    {"Listeners", "listener", LIST_OF(&type_ingress_listener), AT(listeners), .flags = BLOCKS},
    {0},
};
#undef AT
static const struct type type_ingress_gateway = STRUCT_TYPE(struct ingress_gateway, ingress_gateway_fields);

#define AT(member) offsetof(struct linked_service, member)
static const struct field linked_service_fields[] = {
    {"Name", "name", &type_string, AT(name)},
    {"CAFile", "ca_file", &type_string, AT(ca_file)},
    {"CertFile", "cert_file", &type_string, AT(cert_file)},
    {"KeyFile", "key_file", &type_string, AT(key_file)},
    {"SNI", "sni", &type_string, AT(sni)},
    {0},
};
#undef AT
static const struct type type_linked_service = STRUCT_TYPE(struct linked_service, linked_service_fields);

#define AT(member) offsetof(struct terminating_gateway, member)
static const struct field terminating_gateway_fields[] = {
    {"Services", "service", LIST_OF(&type_linked_service), AT(services), .flags = BLOCKS},
    {0},
};
#undef AT
static const struct type type_terminating_gateway =
    STRUCT_TYPE(struct terminating_gateway, terminating_gateway_fields);

static const struct field no_fields[] = {{0}};
static const struct type type_no_fields = STRUCT_TYPE(char, no_fields);

#define AT(member) offsetof(struct gateway, member)
static const struct field gateway_fields[] = {
    {"Proxy", "proxy", POINTER_TO(&type_gateway_proxy), AT(proxy), .flags = FIELD_BLOCK},
    {"Ingress", "ingress", POINTER_TO(&type_ingress_gateway), AT(ingress), .flags = FIELD_BLOCK},
    {"Terminating", "terminating", POINTER_TO(&type_terminating_gateway), AT(terminating),
     .flags = FIELD_BLOCK},
    {"Mesh", "mesh", POINTER_TO(&type_no_fields), AT(mesh), .flags = FIELD_BLOCK},
    {0},
};
#undef AT
const struct type type_gateway = STRUCT_TYPE(struct gateway, gateway_fields);
