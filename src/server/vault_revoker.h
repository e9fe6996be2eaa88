/* Revokes the Vault tokens that the servers made, once their allocations have ended. A node does that sooner,
 * unless it is lost. What is still to revoke is in the store, so any leader carries on. */
#pragma once

#include "server/vault_access.h"
#include "store/store.h"

/* A token's accessor can end it, given the right to, but cannot use it. */
struct vault_accessor {
    struct record record;
    char *allocation_id, *task;
    char *accessor, *namespace;
};

extern const struct type type_vault_accessor;
/* By KEY(allocation id, task). A task asks again only when its token has expired, is about to, or never came.
 */
extern const struct table vault_accessors_table;

struct vault_revoker;

/* Both are borrowed. */
struct vault_revoker *vault_revoker_start(struct store *store, const struct vault_access *access);
/* Before the store is closed. Accepts NULL. */
void vault_revoker_stop(struct vault_revoker *revoker);
