/* The servers' side of CLUSTER_VARIABLES_PATH: see model/variable.h. */
#pragma once

#include "api/cluster/cluster_api.h"
#include "store/keyring.h"

/* The routes' context, which outlives the HTTP server. */
struct variable_routes {
    struct store *store;
    const struct keyring *keyring;
};

extern const struct route cluster_variable_routes[];
