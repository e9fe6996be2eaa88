/* The servers' side of model/cluster_protocol.h, on the rpc port. */
#pragma once

#include "net/router.h"
#include "server/server.h"

/* For a route's `permission`. */
enum cluster_permission {
    CLUSTER_KNOWN_NODE, /* The handler finds the caller with cluster_caller. */
    CLUSTER_ANY_NODE,
    CLUSTER_KNOWN_AGENT, /* A known node, or a server. */
};

/* Mounts the node protocol. The HTTP server must be closed before `server` is stopped. */
void cluster_api_mount(struct http_server *http, struct server *server);

/* Mounts another feature's routes, under CLUSTER_PREFIX, behind the same check of the node's secret. */
void cluster_api_mount_routes(struct http_server *http, struct server *server, const struct route *routes,
                              void *context);

/* The ID of the node that is calling, which has been proved. */
const char *cluster_caller(const struct http_request *request);
