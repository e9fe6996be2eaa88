/* A service entry with its checks: what a node wants registered, and what the built-in catalog
 * stores. Everything in it is resolved: no variable and no port label is left.
 *
 * The tables use Consul's names, and leave out what Consul leaves out. */
#pragma once

#include "base/fields.h"

/* From worst to best, so that MIN combines them and a zeroed one never passes. */
enum health_status {
    HEALTH_CRITICAL,
    HEALTH_WARNING,
    HEALTH_PASSING
};

enum health_kind {
    HEALTH_KIND_NONE, /* Nothing runs it: maintenance mode, for one. */
    HEALTH_KIND_HTTP,
    HEALTH_KIND_TCP,
    HEALTH_KIND_GRPC,
    HEALTH_KIND_SCRIPT,
    HEALTH_KIND_TTL,
    HEALTH_KIND_ALIAS
};

enum {
    HEALTH_OUTPUT_MAX = 4096
};

struct health_headers {
    MAP_OF(struct strlist);
};

/* How a check is run. */
struct health_definition {
    enum health_kind kind;
    nanos interval; /* For a TTL check, the TTL. */
    nanos timeout;
    int64_t success_before_passing;
    int64_t failures_before_critical;
    nanos deregister_after;

    char *host; /* A name or a bare address. */
    int64_t port;
    bool use_tls;
    bool tls_skip_verify;
    char *tls_server_name;

    char *method;
    char *path; /* With its query, as it goes on the request line. */
    struct health_headers headers;
    char *body;
    char *grpc_service;

    char *task; /* Where a script runs. */
    char *command;
    struct strlist args;

    char *alias_service_id;
};

struct health_check {
    char *id;
    char *name;
    char *notes;
    struct health_definition definition;
    enum health_status status; /* In an entry that is only wanted so far: the status to start with. */
    char *output;
};

struct health_checks {
    VEC_OF(struct health_check);
};

struct tagged_address {
    char *address;
    int64_t port;
};

struct tagged_addresses {
    MAP_OF(struct tagged_address);
};

struct registration_weights {
    int64_t passing;
    int64_t warning;
};

struct registration_gateway {
    char *mode;
};

struct registration_upstream {
    char *destination_type;
    char *destination_name;
    char *datacenter;
    char *local_bind_address;
    int64_t local_bind_port;
    struct value config;
    struct registration_gateway mesh_gateway;
};

struct registration_path {
    char *path;
    char *protocol;
    int64_t local_path_port;
    int64_t listener_port;
};

struct registration_expose {
    VEC(struct registration_path) paths;
};

struct registration_proxy {
    char *destination_service_name;
    char *destination_service_id;
    char *local_service_address;
    int64_t local_service_port;
    struct value config;
    VEC(struct registration_upstream) upstreams;
    struct registration_gateway mesh_gateway;
    struct registration_expose expose;
};

struct registration_connect {
    bool native;
};

#define REGISTRATION_KIND_PROXY "connect-proxy"

struct registration {
    char *kind; /* Empty, or REGISTRATION_KIND_PROXY. */
    char *id;
    char *name;
    struct strlist tags;
    struct strmap meta;
    char *address;
    int64_t port;
    struct tagged_addresses tagged_addresses;
    struct registration_weights weights; /* Zeroed: the registry's default. */
    bool enable_tag_override;
    struct registration_proxy *proxy;
    struct registration_connect *connect;
    struct health_checks checks;
    /* Written together with this entry. A registry then lists it as an entry of its own. */
    struct registration *sidecar;
};

struct registration_list {
    VEC_OF(struct registration);
};

extern const struct type type_registration_list, type_registration_path, type_health_status, type_health_kind,
    type_health_definition, type_health_check, type_tagged_address, type_registration_weights,
    type_registration_proxy, type_registration_connect, type_registration;

DEFINE_CLEAR(registration_clear, struct registration, type_registration)
DEFINE_CLEAR(registration_list_clear, struct registration_list, type_registration_list)

/* As Consul and probes take it: a URL, "host:port", or "host:port/service" for gRPC. */
char *health_definition_target(const struct health_definition *definition);

/* NULL when it has none with that ID. */
struct health_check *registration_find_check(const struct registration *registration, const char *id);
/* The worst of its checks. With none, it passes. */
enum health_status registration_status(const struct registration *registration);
/* Adds what Consul does on registering: weights of 1, and the lan_ and wan_ tagged addresses. */
void registration_add_defaults(struct registration *registration);
