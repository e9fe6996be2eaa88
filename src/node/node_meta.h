/* The node's meta: what its configuration gives, and over that what the API has set or unset. The second
 * is kept in the node's store, so it outlasts a restart. */
#pragma once

#include "store/store.h"

struct node_context;

struct node_meta {
    struct strmap configured;
    struct store_observer observer;
};

/* The node's store must be opened with it. */
extern const struct table node_meta_table;

/* Once the node is fingerprinted and its store is open. */
void node_meta_restore(struct node_context *node);
void node_meta_clear(struct node_meta *meta);

/* An object of strings, with null for a key that hides a configured one. Borrowed. */
const struct value *node_meta_dynamic(const struct node_context *node);
/* `changes` is an object of that kind. `done` is as for store_commit; by then the node's meta has changed,
 * and the servers are being told. */
int node_meta_apply(struct node_context *node, const struct value *changes, store_done_fn *done,
                    void *context, struct error *err);
