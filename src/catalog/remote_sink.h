/* Takes the catalog's writes to the leader, from any agent that is not it. */
#pragma once

#include "catalog/write.h"

struct remote_sink {
    struct catalog_sink sink;
    struct server_link *servers;
};

struct remote_sink remote_sink_over(struct server_link *servers);
