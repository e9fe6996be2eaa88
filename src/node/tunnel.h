/* The node's end of api/cluster/tunnels.h: keeps a call waiting, and serves each connection that it becomes.
 */
#pragma once

#include "net/http_server.h"
#include "net/server_link.h"

struct tunnel;

/* Borrows both. */
struct tunnel *tunnel_start(struct server_link *servers, struct http_server *http);
/* Accepts NULL. */
void tunnel_stop(struct tunnel *tunnel);
