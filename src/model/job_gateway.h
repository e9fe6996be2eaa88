/* Connect gateways. muster runs none, but reads them, so that it can refuse them by name. */
#pragma once

#include "base/fields.h"

struct gateway_address {
    char *name, *address;
    int64_t port;
};

struct gateway_proxy {
    uint64_t unset;
    nanos connect_timeout;
    bool bind_tagged_addresses;
    MAP(struct gateway_address) bind_addresses;
    bool no_default_bind;
    char *dns_discovery_type;
    struct value config;
};

struct gateway_tls {
    bool enabled;
    char *min_version, *max_version;
    struct strlist cipher_suites;
};

struct ingress_service {
    char *name;
    struct strlist hosts;
};

struct ingress_listener {
    int64_t port;
    char *protocol;
    VEC(struct ingress_service) services;
};

struct ingress_gateway {
    struct gateway_tls *tls;
    VEC(struct ingress_listener) listeners;
};

struct linked_service {
    char *name, *ca_file, *cert_file, *key_file, *sni;
};

struct terminating_gateway {
    VEC(struct linked_service) services;
};

struct gateway {
    struct gateway_proxy *proxy;
    struct ingress_gateway *ingress;
    struct terminating_gateway *terminating;
    char *mesh; /* Points to a struct with no fields. */
};

extern const struct type type_gateway;
