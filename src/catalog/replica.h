/* An agent's copy of the catalog's records, which all of its answers come from.
 *
 * On a server it shares the store's records; on other agents catalog/follower.h fills it. Readers name the
 * topics that they depend on, to learn when those last changed and to be woken by the next change. */
#pragma once

#include "state/catalog_tables.h"
#include "store/waiter.h"

/* With the name that each takes, if any. */
enum catalog_topic {
    TOPIC_NODES,        /* Any node, with its checks. */
    TOPIC_SERVICES,     /* Any entry, apart from its checks. */
    TOPIC_ENTRIES,      /* Any entry. */
    TOPIC_SERVICE,      /* A folded name. */
    TOPIC_DESTINATION,  /* A folded name. */
    TOPIC_NODE_ENTRIES, /* A node's ID. */
    TOPIC_KV_KEY,       /* A key. */
    TOPIC_KV_FOLDER,    /* A prefix that is empty or ends with a slash. */
    TOPIC_TABLE,        /* The name of any other table. */
    TOPIC_PROGRESS,     /* The replica's index has moved. */
};

struct replica;

/* Told of each change as it is applied, so it must not write or read the replica: defer that. */
struct replica_observer {
    void (*changed)(struct replica_observer *observer, const struct table *table, const void *before,
                    const void *after);
    struct link link;
};

struct replica *replica_new(void);
/* Nobody waits any more. */
void replica_free(struct replica *replica);

const struct state *replica_state(const struct replica *replica);
/* False until it is first filled. */
bool replica_is_ready(const struct replica *replica);
/* It has every change up to this index. */
uint64_t replica_index(const struct replica *replica);
/* The replicated table of that name, or NULL. */
const struct table *replica_table(const struct replica *replica, const char *name);

/* Returns an index no lower than that of the topic's latest change. `waiter` may be NULL. */
uint64_t replica_watch(struct replica *replica, struct waiter *waiter, enum catalog_topic topic,
                       const char *name);
/* The caller owns the observer, and removes it with link_remove. */
void replica_observe(struct replica *replica, struct replica_observer *observer);

/* Changes come as some calls of replica_set, where a NULL `record` deletes, and then replica_advance. */
void replica_set(struct replica *replica, const struct table *table, struct key key, const void *record,
                 uint64_t index);
void replica_advance(struct replica *replica, uint64_t index);
/* Makes it hold just what `source` holds of the replicated tables. The index may fall. */
void replica_fill(struct replica *replica, const struct state *source, uint64_t index);
