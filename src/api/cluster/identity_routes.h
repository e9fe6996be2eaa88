/* The servers' side of CLUSTER_TOKEN_PATH (model/workload.h), and how a node learns what a task's token
 * allows. */
#pragma once

#include "api/cluster/cluster_api.h"
#include "store/keyring.h"

/* Takes a struct signed_token, and gives a struct grant_answer. */
#define CLUSTER_TASK_GRANT_PATH CLUSTER_PREFIX "/identity/grant"

/* The routes' context, which outlives the HTTP server. */
struct identity_routes {
    struct server *server;
    const struct keyring *keyring;
};

extern const struct route cluster_identity_routes[];
