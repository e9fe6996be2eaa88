/* Writes that are too large for one batch, and an agent that follows them from too far behind. */
#include "unit/unit.h"

#include "catalog/decide.h"
#include "catalog/feed.h"

struct rig {
    struct store *store;
    struct replica *replica;
    struct catalog_feed *feed;
    struct lock_delays delays;
};

static struct rig rig_open(void)
{
    loop_init();
    struct rig rig = {.replica = replica_new()};
    rig.store = store_open(sqlite_backend_open(":memory:", SQLITE_THROWAWAY, NULL),
                           (const struct table *const[]){CATALOG_TABLES, NULL}, NULL);
    rig.feed = catalog_feed_start(rig.store, rig.replica);
    return rig;
}

static void rig_close(struct rig *rig)
{
    catalog_feed_stop(rig->feed);
    store_close(rig->store);
    replica_free(rig->replica);
    map_clear(&rig->delays);
    loop_finish();
}

static void commit(struct rig *rig, struct batch *batch)
{
    assert_int_equal(store_commit(rig->store, batch, NULL, NULL, NULL), 0);
    while (state_index(store_durable(rig->store)) < state_index(store_pending(rig->store)))
        loop_turn();
}

static void put_keys(struct rig *rig, size_t count, size_t value_bytes, const char *session)
{
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(rig->store));
    for (size_t i = 0; i < count; i++) {
        struct kv_pair *pair = record_new(&type_kv_pair);
        pair->key = text_format("keys/%05zu", i);
        pair->session = text_dup(session);
        buf_add_repeated(&pair->value, 'x', value_bytes);
        batch_put(&batch, &kv_table, pair);
        if (value_bytes > 1000 || batch_is_full(&batch) || i + 1 == count)
            commit(rig, &batch);
    }
}

/* Returns how many batches it took. */
static size_t carry_out(struct rig *rig, struct catalog_write write)
{
    struct decision decision = {.result = &(struct catalog_result){0}, .lock_delays = &rig->delays};
    size_t batches = 0;
    do {
        decision.batch = batch_start(store_pending(rig->store));
        assert_int_equal(catalog_decide(&decision, &write, NULL), 0);
        commit(rig, &decision.batch);
        batches++;
    } while (decision.is_partial);
    return batches;
}

TEST(a_tree_of_any_size_is_deleted)
{
    AUTO(rig_close) struct rig rig = rig_open();
    put_keys(&rig, BATCH_MAX_RECORDS + 1, 1, NULL);
    assert_true(carry_out(&rig, (struct catalog_write){CATALOG_DELETE_KEYS, .id = "keys/"}) > 1);
    assert_int_equal(state_count(replica_state(rig.replica), &kv_table), 0);
}

TEST(a_session_releases_its_keys_however_large_they_are)
{
    AUTO(rig_close) struct rig rig = rig_open();
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(rig.store));
    struct catalog_session *session = record_new(&type_catalog_session);
    session->id = text_dup("held");
    session->lock_delay = HOUR;
    batch_put(&batch, &sessions_table, session);
    commit(&rig, &batch);
    put_keys(&rig, 3, KV_VALUE_MAX_BYTES, "held");
    put_keys(&rig, 1, KV_VALUE_MAX_BYTES * 9 / 10, "held"); /* Under half a batch, and the next must wait. */

    carry_out(&rig, (struct catalog_write){CATALOG_DESTROY_SESSION, .id = "held"});
    const struct state *state = replica_state(rig.replica);
    assert_int_equal(state_count(state, &sessions_table), 0);
    assert_int_equal(state_count(state, &kv_table), 3);
    assert_null(cursor_first(state_find(state, &kv_table, KV_BY_SESSION, NO_KEY)));
    assert_int_equal(*map_find(&rig.delays, "keys/00002"), MINUTE);
}

DEFINE_CLEAR(changes_clear, struct catalog_changes, type_catalog_changes)

static void read_on(struct rig *rig, struct catalog_changes *latest)
{
    struct catalog_changes next = {0};
    assert_true(catalog_feed_has_news(rig->feed, &latest->position));
    catalog_feed_read(rig->feed, &latest->position, &next);
    changes_clear(latest);
    *latest = next;
}

TEST(a_follower_gets_each_changed_record_once)
{
    AUTO(rig_close) struct rig rig = rig_open();
    AUTO(changes_clear) struct catalog_changes reply = {0};
    read_on(&rig, &reply);
    assert_false(catalog_feed_has_news(rig.feed, &reply.position));

    put_keys(&rig, 2, 1, NULL);
    put_keys(&rig, 2, 2, NULL);
    carry_out(&rig, (struct catalog_write){CATALOG_DELETE_KEY, .id = "keys/00000"});
    read_on(&rig, &reply);
    assert_false(reply.starts_copy);
    assert_int_equal(reply.changes.len, 2);
    assert_true(text_is_empty(reply.changes.items[0].record));
    assert_contains(reply.changes.items[1].record, "\"eHg=\"");
}

TEST(a_follower_too_far_behind_gets_a_copy_and_what_changed_meanwhile)
{
    enum {
        KEYS = 17000
    };
    AUTO(rig_close) struct rig rig = rig_open();
    AUTO(changes_clear) struct catalog_changes reply = {0};
    read_on(&rig, &reply);
    put_keys(&rig, KEYS, 1, NULL);

    read_on(&rig, &reply);
    assert_true(reply.starts_copy && reply.position.next);
    carry_out(&rig, (struct catalog_write){CATALOG_DELETE_KEY, .id = "keys/00000"});
    size_t copied = reply.changes.len;
    for (; reply.position.next; copied += reply.changes.len)
        read_on(&rig, &reply);
    assert_int_equal(copied, KEYS);
    assert_true(reply.position.is_copying);

    read_on(&rig, &reply);
    assert_false(reply.position.is_copying);
    assert_int_equal(reply.changes.len, 1);
    assert_string_equal(reply.changes.items[0].name.key.items[0], "keys/00000");
}
