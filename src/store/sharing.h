/* What a back end that several servers share tells its store.
 *
 * Such a store opens empty, and follows: it takes in what the leader writes, and refuses commits. */
#pragma once

#include "store/store.h"

/* What was written up to `index`; with `is_everything`, all that there is. Only while following. Fails,
 * having changed nothing, if a newer release wrote a record. */
int store_absorb(struct store *store, const struct raw_records *records, bool is_everything, uint64_t index,
                 struct error *err);

/* The store has everything, and nobody else can lead before the monotonic `lease_end`. Call it again to
 * extend that. */
void store_lead(struct store *store, nanos lease_end);
/* The back end has dropped its write, and will not call back for it. All that wait are told `why`. */
void store_follow(struct store *store, const struct error *why);
