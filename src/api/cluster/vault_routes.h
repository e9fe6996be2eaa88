/* The servers' side of CLUSTER_VAULT_TOKEN_PATH (model/vault.h). */
#pragma once

#include "api/cluster/cluster_api.h"
#include "server/vault_access.h"

/* The context of the routes. Both are borrowed. */
struct vault_routes {
    struct store *store;
    const struct vault_access *access;
};

extern const struct route cluster_vault_routes[];
