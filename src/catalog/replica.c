#include "catalog/replica.h"

#include "base/hash.h"

#include <string.h>

enum {
    TOPIC_SLOTS = 2048
};

struct replica {
    struct state *state;
    uint64_t index; /* 0 until it is filled. */
    struct topics topics;
    struct list observers;
    /* When each topic last changed, by its hash. Sharing a slot only makes an index higher than it need be,
     * and so deleted names need no tombstones. */
    uint64_t changed_at[TOPIC_SLOTS];
};

struct replica *replica_new(void)
{
    struct replica *replica = NEW(struct replica);
    replica->state = state_new((const struct table *const[]){CATALOG_REPLICATED_TABLES, NULL});
    return replica;
}

void replica_free(struct replica *replica)
{
    if (replica)
        state_free(replica->state);
    free(replica);
}

const struct state *replica_state(const struct replica *replica)
{
    return replica->state;
}

bool replica_is_ready(const struct replica *replica)
{
    return replica->index > 0;
}

uint64_t replica_index(const struct replica *replica)
{
    return replica->index;
}

const struct table *replica_table(const struct replica *replica, const char *name)
{
    const struct table *table;
    for (size_t at = 0; (table = state_table_at(replica->state, at)); at++)
        if (text_equal(table->name, name))
            break;
    return table;
}

void replica_observe(struct replica *replica, struct replica_observer *observer)
{
    list_append(&replica->observers, &observer->link);
}

/* Spells the topic in `text`, and returns its slot. */
static uint64_t *find_topic(struct replica *replica, enum catalog_topic topic, const char *name, size_t len,
                            struct buf *text)
{
    buf_add_char(text, (char)('A' + topic));
    buf_add(text, name, len);
    return &replica->changed_at[hash_stable(text->data, text->len) % TOPIC_SLOTS];
}

uint64_t replica_watch(struct replica *replica, struct waiter *waiter, enum catalog_topic topic,
                       const char *name)
{
    AUTO(buf_clear) struct buf text = {0};
    name = text_or_empty(name);
    const uint64_t *changed_at = find_topic(replica, topic, name, strlen(name), &text);
    if (waiter)
        waiter_watch(waiter, &replica->topics, text.data);
    return *changed_at;
}

static void touch_part(struct replica *replica, enum catalog_topic topic, const char *name, size_t len,
                       uint64_t index)
{
    AUTO(buf_clear) struct buf text = {0};
    *find_topic(replica, topic, name, len, &text) = index;
    topics_wake(&replica->topics, text.data);
}

static void touch(struct replica *replica, enum catalog_topic topic, const char *name, uint64_t index)
{
    name = text_or_empty(name);
    touch_part(replica, topic, name, strlen(name), index);
}

static void touch_entry(struct replica *replica, const struct catalog_entry *entry,
                        const struct catalog_entry *other, uint64_t index)
{
    touch(replica, TOPIC_ENTRIES, NULL, index);
    touch(replica, TOPIC_SERVICE, entry->folded_name, index);
    touch(replica, TOPIC_NODE_ENTRIES, entry->node_id, index);
    if (!text_is_empty(entry->folded_destination))
        touch(replica, TOPIC_DESTINATION, entry->folded_destination, index);
    if (!other || other->service_index != entry->service_index)
        touch(replica, TOPIC_SERVICES, NULL, index);
}

static void touch_key(struct replica *replica, const char *key, uint64_t index)
{
    touch(replica, TOPIC_KV_KEY, key, index);
    touch(replica, TOPIC_KV_FOLDER, NULL, index);
    for (const char *slash = strchr(key, '/'); slash; slash = strchr(slash + 1, '/'))
        touch_part(replica, TOPIC_KV_FOLDER, key, (size_t)(slash + 1 - key), index);
}

/* `other` is the same record on the other side of the change. */
static void touch_record(struct replica *replica, const struct table *table, const void *record,
                         const void *other, uint64_t index)
{
    if (!record)
        return;
    if (table == &catalog_entries_table)
        touch_entry(replica, record, other, index);
    else if (table == &catalog_nodes_table)
        touch(replica, TOPIC_NODES, NULL, index);
    else if (table == &kv_table)
        touch_key(replica, text_or_empty(((const struct kv_pair *)record)->key), index);
    else
        touch(replica, TOPIC_TABLE, table->name, index);
}

void replica_set(struct replica *replica, const struct table *table, struct key key, const void *record,
                 uint64_t index)
{
    const void *before = state_get(replica->state, table, key);
    if (before == record)
        return;
    touch_record(replica, table, before, record, index);
    touch_record(replica, table, record, before, index);
    list_each (observer, &replica->observers, struct replica_observer, link)
        observer->changed(observer, table, before, record);
    state_swap(replica->state, table, before, record);
}

void replica_advance(struct replica *replica, uint64_t index)
{
    replica->index = index;
    touch(replica, TOPIC_PROGRESS, NULL, index);
}

static void fill_table(struct replica *replica, const struct table *table, const struct state *source,
                       uint64_t index)
{
    AUTO(free_vec) VEC(const void *) gone = {0};
    cursor_each (record, struct record, state_all(replica->state, table))
        if (!state_get(source, table, table->keys[BY_KEY](record)))
            vec_push(&gone, record);
    vec_each (record, &gone)
        replica_set(replica, table, table->keys[BY_KEY](*record), NULL, index);
    cursor_each (record, struct record, state_all(source, table))
        replica_set(replica, table, table->keys[BY_KEY](record), record, index);
}

void replica_fill(struct replica *replica, const struct state *source, uint64_t index)
{
    const struct table *table;
    for (size_t at = 0; (table = state_table_at(replica->state, at)); at++)
        fill_table(replica, table, source, index);
    for (size_t slot = 0; slot < TOPIC_SLOTS; slot++)
        replica->changed_at[slot] = index;
    replica->index = index;
    topics_wake_all(&replica->topics);
}
