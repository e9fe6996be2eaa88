/* The two routes of model/disk_transfer.h. */
#pragma once

#include "api/cluster/tunnels.h"

struct disk_relay {
    struct server *server;
    struct tunnels *tunnels;
};

/* On the servers' rpc port. The context is a struct disk_relay. */
extern const struct route disk_relay_routes[];
/* On what a node serves to the leader alone. The context is its runtime. */
extern const struct route disk_source_routes[];
