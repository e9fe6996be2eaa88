/* Puts a snapshot in place of everything that the servers hold. */
#pragma once

#include "store/keyring.h"
#include "store/snapshot.h"

/* The store leads. Fails, having changed nothing, unless every record can be read and the snapshot's secrets
 * are under this key. Otherwise `done` is as for store_commit. */
int restore_snapshot(struct store *store, const struct keyring *keyring, const struct snapshot *snapshot,
                     store_done_fn *done, void *context, struct error *err);
