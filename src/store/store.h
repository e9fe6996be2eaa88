/* Makes a state durable, and tells of its changes.
 *
 * There are two views. Writers decide on the pending one, which has every committed batch at once.
 * Readers and acknowledgements use the durable one, so nobody outside sees a write that is later
 * lost. Batches committed in one turn of the loop, or during one sync, share the next sync.
 * Use from the loop thread only. */
#pragma once

#include "base/list.h"
#include "state/batch.h"
#include "store/backend.h"
#include "store/waiter.h"

struct store;

/* Takes the back end, and loads everything from it. `tables` ends with NULL. A damaged record is
 * logged and left out; one that a newer release wrote fails the whole, and nothing is changed. */
struct store *store_open(struct backend *backend, const struct table *const *tables, struct error *err);
/* Finishes the writes under way, but calls nobody back. */
void store_close(struct store *store);

const struct state *store_pending(const struct store *store);
const struct state *store_durable(const struct store *store);
/* Whether the latest write failed. */
bool store_is_failing(const struct store *store);
/* How many changes are committed and not yet durable. */
size_t store_backlog(const struct store *store);
/* The keys of the records that could not be loaded. */
const struct strlist *store_damaged(const struct store *store);
/* Deletes one of those from the back end, unless it has been written again. */
void store_discard_damaged(struct store *store, const char *key);

/* False until a store that servers share has first read its back end. */
bool store_is_loaded(const struct store *store);
/* Whether this is the one server that may write. Then its durable view has every acknowledged write. */
bool store_is_leading(const struct store *store);

/* `err` is NULL when the batch is durable, and in the durable view. Otherwise it has been taken out
 * of the pending view again, with every batch after it. */
typedef void store_done_fn(void *context, uint64_t index, const struct error *err);

/* Applies the batch to the pending view and empties it. `done`, which may be NULL, is called once,
 * in commit order, and never before this returns. An empty batch writes nothing, and is done when
 * those before it are. On a store that does not lead, nothing is applied and `done` has an error. Fails,
 * without calling `done`, only for a batch past the limits. */
int store_commit(struct store *store, struct batch *batch, store_done_fn *done, void *context,
                 struct error *err);

/* No `done` is called with this context any more. The batches are still written. */
void store_forget(struct store *store, const void *context);

struct store_observer {
    /* Optional. Called inside store_commit, and with the reversed batch when one is taken out again.
     * It must not commit: defer that. Work that it defers shares the batch's sync. */
    void (*pending)(struct store_observer *observer, const struct batch *batch);
    /* Optional. Called for each batch once it is in the durable view, before its `done`. */
    void (*durable)(struct store_observer *observer, const struct batch *batch);
    /* Optional. Called once, when a store that was not loaded at first has been. */
    void (*loaded)(struct store_observer *observer);
    struct link link;
};

/* The caller owns the observer. Harmless to remove twice. */
void store_observe(struct store *store, struct store_observer *observer);
void store_unobserve(struct store_observer *observer);

/* Work that only the leader does: whatever commits of its own accord, or observes the pending view. One
 * server alone leads too, except while a snapshot is being restored. */
struct store_duty {
    /* Each is optional. Duties start in the order in which they were added, and stop in the reverse. By
     * `stop`, every `done` has been called, and nothing more can be committed. */
    void (*start)(struct store_duty *duty);
    void (*stop)(struct store_duty *duty);
    struct link link;
    bool is_running;
};

/* The caller owns the duty. It starts within this call if the store leads. */
void store_add_duty(struct store *store, struct store_duty *duty);
/* Stops it if it runs. Harmless on one that was never added. */
void store_remove_duty(struct store_duty *duty);

/* Puts these records in place of all others, at once or not at all, and takes them. The store must lead.
 * Writes that are waiting fail, and duties stop meanwhile. `index` is above any that was used. */
int store_replace(struct store *store, struct raw_records *records, uint64_t index, store_done_fn *done,
                  void *context, struct error *err);

/* Has the waiter woken by the next durable change to a record that state_find would give for these
 * arguments, before or after the change. NO_KEY is the whole table. */
void store_watch(struct store *store, struct waiter *waiter, const struct table *table, int index,
                 struct key key);
