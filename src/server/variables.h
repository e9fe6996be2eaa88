/* Variables on their way into and out of the store, where their items are encrypted. */
#pragma once

#include "state/namespace_tables.h"
#include "store/keyring.h"

/* Puts a variable with these items in the batch, and returns the record, which the batch holds. */
const struct variable *variable_put(struct batch *batch, const struct keyring *keyring, const char *namespace,
                                    const char *path, const struct strmap *items, nanos now);
/* A copy with its items readable, which the caller owns; or NULL. */
struct variable *variable_open(const struct keyring *keyring, const struct variable *stored,
                               struct error *err);
