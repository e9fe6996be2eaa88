/* Puts a snapshot in place of everything that the servers hold.
 *
 * Its records are checked a few in each turn of the loop, since a leader that stood still would lose its
 * lease, and with it the right to restore. */
#pragma once

#include "store/keyring.h"
#include "store/snapshot.h"

struct restore;

/* Takes the content of `snapshot`. Nothing changes unless every record can be read and the snapshot's secrets
 * are under this key. `done` is called once, in a later turn, and the handle is then gone. */
struct restore *restore_start(struct store *store, const struct keyring *keyring, struct snapshot *snapshot,
                              store_done_fn *done, void *context);
/* `done` is not called. A restore that has begun to write goes on. */
void restore_cancel(struct restore *restore);
