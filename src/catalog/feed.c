#include "catalog/feed.h"

#include "base/entropy.h"
#include "state/stored.h"

enum {
    REMEMBERED_MAX = 16384,
    PAGE_BYTES = 1024 * 1024,
    CHANGES_MAX_BYTES = 16 * 1024 * 1024
};

struct remembered {
    uint64_t index;
    struct record_name name;
};

struct catalog_feed {
    struct store_observer observer;
    struct replica *replica;
    struct uuid epoch;
    bool is_followed; /* Until then there is nobody to remember changes for. */
    uint64_t since;   /* Every change after this index is remembered. */
    VEC(struct remembered) changes;
};

static void forget_oldest(struct catalog_feed *feed, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        feed->since = feed->changes.items[i].index;
        type_clear(&type_record_name, &feed->changes.items[i].name);
    }
    __typeof__(feed->changes) kept = {0};
    for (size_t i = count; i < feed->changes.len; i++)
        vec_push(&kept, feed->changes.items[i]);
    vec_clear(&feed->changes);
    feed->changes = kept;
}

static void on_durable(struct store_observer *observer, const struct batch *batch)
{
    struct catalog_feed *feed = CONTAINER_OF(observer, struct catalog_feed, observer);
    bool changed = false;
    vec_each (change, &batch->changes) {
        const struct table *table = change->table;
        const void *record = change->after ? change->after : change->before;
        if (!record || !replica_table(feed->replica, table->name))
            continue;
        changed = true;
        if (feed->is_followed)
            vec_push(&feed->changes, (struct remembered){batch->index, record_name_of(table, record)});
        replica_set(feed->replica, table, table->keys[BY_KEY](record), change->after, batch->index);
    }
    if (changed)
        replica_advance(feed->replica, batch->index);
    if (feed->changes.len > REMEMBERED_MAX)
        forget_oldest(feed, feed->changes.len / 2);
}

struct catalog_feed *catalog_feed_start(struct store *store, struct replica *replica)
{
    struct catalog_feed *feed = NEW(struct catalog_feed);
    *feed =
        (struct catalog_feed){.observer.durable = on_durable, .replica = replica, .epoch = entropy_uuid()};
    replica_fill(replica, store_durable(store), state_index(store_durable(store)));
    store_observe(store, &feed->observer);
    return feed;
}

void catalog_feed_stop(struct catalog_feed *feed)
{
    if (!feed)
        return;
    store_unobserve(&feed->observer);
    forget_oldest(feed, feed->changes.len);
    free(feed);
}

/* Takes the name, and returns how many bytes the change adds. */
static size_t add_change(struct catalog_changes *reply, struct record_name name, const struct table *table,
                         const void *record)
{
    struct buf text = {0};
    if (record)
        stored_encode(table, record, &text);
    size_t len = text.len;
    vec_push(&reply->changes, (struct catalog_change){name, buf_take(&text)});
    return len;
}

/* With no `from`, the first. Returns where the next one starts, or NULL. */
static struct record_name *add_page(const struct catalog_feed *feed, const struct record_name *from,
                                    struct catalog_changes *reply)
{
    const struct state *state = replica_state(feed->replica);
    const struct table *table;
    size_t bytes = 0;
    for (size_t at = 0; (table = state_table_at(state, at)); at++) {
        if (from && !text_equal(from->table, table->name))
            continue;
        struct cursor cursor = state_all(state, table);
        if (from)
            cursor_seek(&cursor, record_name_key(TAKE(from)));
        for (const void *record; (record = cursor_next(&cursor));) {
            struct record_name name = record_name_of(table, record);
            if (bytes >= PAGE_BYTES)
                return mem_dup(&name, sizeof name);
            bytes += add_change(reply, name, table, record);
        }
    }
    return NULL;
}

/* Each changed record once, as it is now. False when that is too much for one reply. */
static bool add_changes_since(const struct catalog_feed *feed, uint64_t index, struct catalog_changes *reply)
{
    AUTO(dict_clear) struct dict added = {0};
    size_t bytes = 0;
    for (size_t at = feed->changes.len; at > 0 && feed->changes.items[at - 1].index > index; at--) {
        const struct record_name *name = &feed->changes.items[at - 1].name;
        const struct table *table = replica_table(feed->replica, name->table);
        AUTO(buf_clear) struct buf text = {0};
        table_key_text(table, record_name_key(name), &text);
        if (dict_put(&added, text.data, reply))
            continue;
        struct record_name copy = {0};
        type_copy(&type_record_name, &copy, name);
        bytes += add_change(reply, copy, table,
                            state_get(replica_state(feed->replica), table, record_name_key(name)));
        if (bytes > CHANGES_MAX_BYTES)
            return false;
    }
    return true;
}

static bool can_continue(const struct catalog_feed *feed, const struct catalog_position *position)
{
    return text_equal(position->epoch, feed->epoch.text) && position->index >= feed->since;
}

bool catalog_feed_has_news(const struct catalog_feed *feed, const struct catalog_position *position)
{
    return !can_continue(feed, position) || position->is_copying ||
           position->index < replica_index(feed->replica);
}

void catalog_feed_read(struct catalog_feed *feed, const struct catalog_position *position,
                       struct catalog_changes *reply)
{
    uint64_t now = replica_index(feed->replica);
    if (!feed->is_followed)
        feed->since = now;
    feed->is_followed = true;

    if (can_continue(feed, position) && position->next) {
        reply->position = (struct catalog_position){.index = position->index, .is_copying = true};
        reply->position.next = add_page(feed, position->next, reply);
    } else if (can_continue(feed, position) && add_changes_since(feed, position->index, reply)) {
        reply->position.index = now;
    } else {
        type_clear(&type_catalog_changes, reply);
        reply->starts_copy = true;
        reply->position.index = now;
        reply->position.next = add_page(feed, NULL, reply);
        reply->position.is_copying = reply->position.next != NULL;
    }
    reply->position.epoch = text_dup(feed->epoch.text);
}
