/* Nomad's HTTP API. Each feature keeps a table of routes in its own file, and names it in routes.def. */
#pragma once

#include "api/nomad/one_time_tokens.h"
#include "net/router.h"

/* What a caller must be allowed, in the words of Nomad's ACL policies. access.c enforces it. */
enum nomad_permission {
    MAY_ANYONE,
    MAY_LIST_JOBS,
    MAY_PARSE_JOB,
    MAY_READ_JOB,
    MAY_SUBMIT_JOB,
    MAY_READ_SCALE,
    MAY_SCALE_JOB,
    MAY_LIST_SCALING_POLICIES,
    MAY_READ_SCALING_POLICY,
    MAY_DISPATCH_JOB,
    MAY_FORCE_LAUNCH,
    MAY_READ_LOGS,
    MAY_READ_FS,
    MAY_EXEC,
    MAY_CHANGE_ALLOCATION,
    MAY_READ_NODE,
    MAY_WRITE_NODE,
    MAY_READ_POOL,
    MAY_WRITE_POOL,
    MAY_DELETE_POOL,
    MAY_READ_AGENT,
    MAY_WRITE_AGENT,
    MAY_READ_OPERATOR,
    MAY_WRITE_OPERATOR,
    MAY_LIST_VARIABLES,
    MAY_READ_VARIABLE,
    MAY_WRITE_VARIABLE,
    MAY_DESTROY_VARIABLE,
    MAY_SEE_NAMESPACE,
    MAY_SEARCH,
    MAY_READ_EVENTS,
    MAY_SEE_OWN_ACLS, /* Any token: the handler shows it only what is its own. */
    MAY_MANAGE,       /* The last. */
};

/* Every handler's context. The agent owns it, and all in it. */
struct nomad_api {
    struct catalog *catalog;
    struct server *server;            /* NULL on an agent that is only a node. */
    struct keyring *keyring;          /* Likewise. */
    const struct vault_access *vault; /* Likewise. */
    struct node_runtime *node;        /* NULL on one that is only a server. */
    struct guard *guard;              /* NULL while ACLs are off. */
    struct event_buffer *events;      /* NULL on a node, and on a server that makes none. */
    struct telemetry *telemetry;
    bool serves_prometheus;
    const char *acl_reset_file;
    bool node_has_joined;
    const char *name, *region, *datacenter;
    const char *rpc_address;     /* As advertised: "host:port". */
    const struct roster *roster; /* A server's. */
    struct snapshot_upload *upload;
    struct one_time_tokens one_time_tokens;
    const struct ui_config *ui;
    const struct type *config_type;
    const void *config;
};

/* The server needs the gate of api/forwarding.h, which keeps each handler to agents that have what it uses.
 */
void nomad_api_mount(struct http_server *http, struct nomad_api *api);
/* With a gate of its own, which answers a node's own routes, and refuses the rest. */
void nomad_api_mount_for_node(struct http_server *http, struct nomad_api *api);

/* The `namespace` parameter, or "default". Lists also take "*". */
const char *request_namespace(const struct http_request *request);
void set_index_headers(struct http_request *request, uint64_t index);
