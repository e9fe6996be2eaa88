/* Sends each request to the agent that can answer it (api/places.h), before any mount's own hook sees it.
 *
 * A node sends on to a server, a server to the leader, and the leader to a node; always through `rpc` ports.
 * The caller's headers travel as they came, so the agent that answers is the one that judges its token.
 * The leader judges it too before it sends it to a node, which may have been given no `acl` block.
 * A request waits a few seconds for an election, and follows the leadership if that is safe. */
#pragma once

#include "net/router.h"
#include "net/server_link.h"
#include "store/roster.h"

/* All borrowed. Whatever the agent lacks is NULL. */
struct forwarder_options {
    struct http_server *task_http; /* The task API, or NULL without a node. */
    struct guard *task_guard;      /* Its guard, whether or not ACLs are on. */
    struct http_server *http, *rpc;
    struct server *server;
    struct roster *roster;
    struct tunnels *tunnels;
    struct node_runtime *node;
    struct server_link *servers;
    const struct nomad_api *api;
    struct tls *tls; /* For dialling `rpc` ports. */
};

struct forwarder;

/* Becomes the gate of both HTTP servers. Start it after every other duty of the store has been added. */
struct forwarder *forwarder_start(const struct forwarder_options *options);
/* After the HTTP servers are closed. Accepts NULL. */
void forwarder_stop(struct forwarder *forwarder);

/* Fails with ERROR_UNAVAILABLE, saying why if that is known. */
int no_leader_error(const struct roster *roster, struct error *err);
