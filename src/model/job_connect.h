/* A service's place in the Connect mesh. Every pointer here may be NULL. */
#pragma once

#include "model/job_network.h"

struct mesh_gateway {
    char *mode;
};

struct upstream {
    char *destination_name, *destination_namespace, *destination_peer, *destination_type;
    int64_t local_bind_port;
    char *datacenter;
    char *local_bind_address, *local_bind_socket_path, *local_bind_socket_mode;
    struct mesh_gateway *mesh_gateway;
    struct value config;
};

struct expose_path {
    char *path;
    char *protocol;
    int64_t local_path_port;
    char *listener_port; /* A port's label. */
};
struct expose_paths {
    VEC_OF(struct expose_path);
};

struct expose_config {
    struct expose_paths paths;
    struct expose_paths old_paths; /* "Path". Empty in a canonical job. */
};

struct sidecar_proxy {
    char *local_service_address;
    int64_t local_service_port;
    struct expose_config *expose;     /* In a canonical job, also the paths of exposed checks. */
    struct expose_config *old_expose; /* "ExposeConfig". NULL in a canonical job. */
    VEC(struct upstream) upstreams;
    struct value config;
};

struct sidecar_service {
    struct strlist tags;
    char *port; /* A label. Empty means "connect-proxy-<service>". job_canonicalize adds the port. */
    struct sidecar_proxy *proxy;
    bool disable_default_tcp_check;
    struct strmap meta;
};

/* Changes to the sidecar's task, which job_canonicalize has already applied to it. */
struct sidecar_task {
    uint64_t unset;
    char *name, *driver, *user;
    struct value config;
    struct strmap env;
    struct resources *resources;
    struct strmap meta;
    nanos kill_timeout;
    struct log_config *logs;
    nanos shutdown_delay;
    char *kill_signal;
};

struct connect {
    bool native;
    struct gateway *gateway; /* Read and shown, never run: see job_gateway.h. */
    struct sidecar_service *sidecar_service;
    struct sidecar_task *sidecar_task;
};

#define CONNECT_PROXY_DRIVER "muster-proxy"
/* Before the service's name: the sidecar task's name and its port's label. */
#define CONNECT_PROXY_PREFIX "connect-proxy-"
/* Before the service's name: a task's `kind`. */
#define CONNECT_PROXY_KIND "connect-proxy:"
#define CONNECT_NATIVE_KIND "connect-native:"
/* In alloc/tmp: how a native task in a group with its own network reaches Consul. */
#define CONNECT_NATIVE_SOCKET "consul_http.sock"

extern const struct type type_connect, type_sidecar_service, type_sidecar_proxy, type_upstream,
    type_expose_path, type_sidecar_task;
