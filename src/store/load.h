/* Fills a store's two views from its back end. */
#pragma once

#include "store/backend.h"

/* Adds the key of each record that is left out to `damaged`. */
int store_load(struct backend *backend, struct state *pending, struct state *durable, struct strlist *damaged,
               struct error *err);

/* Applies what somebody else wrote to `state`, and adds each change to `batch`, which can then bring another
 * view along. With `is_everything`, records that are not named are deleted. Sets no index. Fails, having
 * changed nothing, if a newer release wrote one. */
int store_load_changes(const char *source, const struct raw_records *records, bool is_everything,
                       struct state *state, struct batch *batch, struct strlist *damaged, struct error *err);

/* Whether the state has a record under that key, as table_key_text spells it. */
bool store_load_has(const struct state *state, const struct table *table, const char *key_text);
