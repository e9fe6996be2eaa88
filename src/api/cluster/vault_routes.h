/* The servers' side of CLUSTER_VAULT_TOKEN_PATH (model/vault.h). Only this holds the servers' own token, and
 * it keeps that renewed. */
#pragma once

#include "api/cluster/cluster_api.h"
#include "net/vault_client.h"

struct vault_issuer;

/* All is borrowed, and `vault` is NULL when it is not enabled. Free it after the HTTP server is closed. */
struct vault_issuer *vault_issuer_mount(struct http_server *rpc, struct server *server, struct store *store,
                                        struct vault_client *vault);
/* Accepts NULL. */
void vault_issuer_free(struct vault_issuer *issuer);
