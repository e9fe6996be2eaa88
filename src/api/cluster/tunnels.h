/* How the leader reaches a node, which need not have any port open to it.
 *
 * Each node keeps one call waiting. When the leader has a request for that node it upgrades the call, and
 * the two change places: the node serves its API on that connection, and makes another call. */
#pragma once

#include "api/cluster/cluster_api.h"
#include "net/http_client.h"

/* Embedded in its owner, until the HTTP server is closed. */
struct tunnels {
    /* This agent's own node needs no call. Both are NULL if it is none. */
    const char *own_node_id;
    struct http_server *own_http;

    struct dict by_node;
    struct topics offers; /* By a node's ID: woken when its call comes. */
};

void tunnels_mount(struct http_server *http, struct server *server, struct tunnels *tunnels);
/* A client for one call to that node, which the caller frees. NULL while the node has no call waiting: watch
 * `offers`, with a deadline. */
struct http_client *tunnels_take(struct tunnels *tunnels, const char *node_id);
