/* Keeps the replica of an agent that is no server up to date. While the servers are away
 * the replica stays as it is. */
#pragma once

#include "catalog/catalog.h"

struct catalog_follower;
struct server_link;

/* `synced` is called after each whole copy, with the servers' choice of registry. */
struct catalog_follower *catalog_follower_start(struct catalog *catalog, struct server_link *servers,
                                                void (*synced)(void *context, bool uses_consul),
                                                void *context);
/* Accepts NULL. */
void catalog_follower_stop(struct catalog_follower *follower);
