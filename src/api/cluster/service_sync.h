/* The servers' side of model/registration_sync.h. It also drops an allocation's entries in the very batch
 * that ends it. The server's store must have catalog_entries_table, whichever registry is in use. */
#pragma once

#include "api/cluster/cluster_api.h"

struct service_sync;

/* Call it before the loop turns after server_start, so that no allocation ends unseen. */
struct service_sync *service_sync_mount(struct http_server *http, struct server *server);
/* After the HTTP server is closed, and before `server` is stopped. Accepts NULL. */
void service_sync_free(struct service_sync *sync);
