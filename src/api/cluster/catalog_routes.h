/* The servers' side of catalog/changes.h and catalog/write.h. */
#pragma once

#include "api/cluster/cluster_api.h"
#include "catalog/catalog.h"
#include "catalog/feed.h"

/* Borrowed until the HTTP server is closed. */
struct catalog_routes {
    struct catalog *catalog;
    struct catalog_feed *feed;
    struct store *store; /* Mounting sets it. */
};

void catalog_routes_mount(struct http_server *http, struct server *server, struct catalog_routes *routes);
