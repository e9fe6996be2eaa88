/* The inside of a store, shared by store.c and leading.c. */
#pragma once

#include "store/store.h"
#include "store/store_metrics.h"

struct callback {
    store_done_fn *done;
    void *context;
    bool is_refused;
};

/* Batches that share a sync, and who waits for each. */
struct round {
    VEC(struct batch) batches;
    VEC(struct callback) callbacks;
};

struct replacement {
    uint64_t index; /* 0 when there is none. */
    bool is_wanted; /* It waits for the write under way. */
    struct raw_records records;
    struct callback callback;
};

/* A kind of topic that has ever been watched. A change need not look for any other. */
struct watched {
    const struct table *table;
    int index;
    size_t parts;
};

struct store {
    struct backend *backend;
    struct state *pending, *durable;
    struct strlist damaged;
    struct round writing, queued;
    struct deferred flush;
    struct list observers;
    struct topics topics;
    struct store_counts counts;
    VEC(struct watched) watched;
    bool failing; /* So that a full disk is logged once, and not for every write. */

    bool is_loaded;
    bool is_writable; /* Commits are taken, and duties run. */
    nanos lease_end;  /* Until then no other server can lead. 0 while this one does not. */
    struct list duties;
    struct replacement replacement;
};

static inline bool store_is_shared(const struct store *store)
{
    return !store->backend->ops->load;
}

/* store.c */
void store_apply_durable(struct store *store, const struct batch *batch);
/* Takes every batch that is not durable out of the pending view. The back end has let go of them. */
void store_fail_writes(struct store *store, const struct error *err);
void store_flush_soon(struct store *store);

/* leading.c: no write is under way. */
void store_begin_replacing(struct store *store);
