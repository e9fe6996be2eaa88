/* A set of changes that happen together, under one index, or not at all.
 *
 *     AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
 *     struct node *node = batch_edit(&batch, &nodes_table, current);
 *     node->status = NODE_DOWN;
 *     store_commit(store, &batch, done, context, err);
 *
 * Build and commit a batch without returning to the loop, and commit no other in between. */
#pragma once

#include "base/dict.h"
#include "state/state.h"

/* What etcd takes in one transaction. Larger work is several batches, each valid alone. */
enum {
    BATCH_MAX_RECORDS = 4000,
    BATCH_MAX_BYTES = 1280 * 1024
};

struct change {
    const struct table *table;
    const void *before; /* NULL for a new record. */
    const void *after;  /* NULL for a deletion. Both are NULL if the batch made it and then deleted it. */
    char *key;          /* As table_key_text spells it. */
    struct buf stored;  /* The encoded `after`, once batch_size has run. */
    unsigned encodings;
    bool is_stale; /* It has been edited since then. */
    struct trail trail;
};

struct batch {
    const struct state *base;
    uint64_t index;
    VEC(struct change) changes; /* One for each key, in the order of first touch. */
    struct dict positions;
    size_t bytes, measured; /* The size of the first `measured` changes. */
    bool is_reload;    /* It leads to a state that was read whole, such as a snapshot, and is no one write. */
    VEC(size_t) stale; /* Positions. */
};

struct batch batch_start(const struct state *base);
void batch_clear(struct batch *batch);

/* Takes the caller's reference to a record from record_new or record_edit, and sets its indexes. Its
 * primary key must be complete. The rest may still be changed until batch_size or the commit. */
void batch_put(struct batch *batch, const struct table *table, void *record);
/* The batch's own, changeable version of a record, made on the first call. */
void *batch_edit(struct batch *batch, const struct table *table, const void *record);
/* Deletes whatever has that record's key. */
void batch_delete(struct batch *batch, const struct table *table, const void *record);
/* Deletes a row that is in the back end and not in the state, because it could not be loaded. */
void batch_delete_damaged(struct batch *batch, const struct table *table, const char *key_text);

/* The record as it will be after the batch, or NULL. */
const void *batch_get(const struct batch *batch, const struct table *table, struct key key);

/* Encodes what was put since the last call, and returns the size of the whole. */
size_t batch_size(struct batch *batch);
/* Whether to commit now and go on in another batch. Half of each limit is left as room for the last step. */
bool batch_is_full(struct batch *batch);

/* For stores: packs the new records of the tables that ask for it, so pointers to those end here. */
void batch_pack(struct batch *batch);
/* For stores, tests and dry runs. `state` holds what the batch's base held when the batch started. */
void batch_apply(const struct batch *batch, struct state *state);
/* Turns an applied batch into the one that undoes it. */
void batch_reverse(struct batch *batch);
