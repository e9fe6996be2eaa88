#include "catalog/follower.h"

#include "base/log.h"
#include "catalog/changes.h"
#include "net/server_link.h"
#include "state/stored.h"

#include <string.h>

struct catalog_follower {
    struct catalog *catalog;
    struct server_link *servers;
    void (*synced)(void *context, bool uses_consul);
    void *context;

    struct catalog_position position;
    struct state *copy; /* While everything is being sent. */
    struct server_call *call;
    struct timer retry;
    unsigned failures;
};

static void apply(struct catalog_follower *follower, const struct catalog_change *change, uint64_t index)
{
    struct replica *replica = follower->catalog->replica;
    const struct table *table = replica_table(replica, change->name.table);
    if (!table)
        return; /* A newer server's, which this release has no use for. */
    AUTO(unref_record) void *record = NULL;
    if (!text_is_empty(change->record)) {
        struct error err;
        record = stored_decode(table, change->record, strlen(change->record), &err);
        if (!record) {
            log_error("catalog", "left out a record of %s from the servers: %s", table->name, err.message);
            return;
        }
    }
    struct key key = record ? table->keys[BY_KEY](record) : record_name_key(&change->name);
    if (follower->copy)
        state_swap(follower->copy, table, state_get(follower->copy, table, key), record);
    else
        replica_set(replica, table, key, record, index);
}

static void take(struct catalog_follower *follower, const struct catalog_changes *changes)
{
    struct replica *replica = follower->catalog->replica;
    uint64_t index = changes->position.index;
    if (changes->starts_copy) {
        free_state(&follower->copy);
        follower->copy = state_new((const struct table *const[]){CATALOG_REPLICATED_TABLES, NULL});
    }
    vec_each (change, &changes->changes)
        apply(follower, change, index);
    type_copy(&type_catalog_position, &follower->position, &changes->position);
    if (!follower->copy) {
        replica_advance(replica, index);
    } else if (!changes->position.is_copying) {
        replica_fill(replica, follower->copy, index);
        free_state(&follower->copy);
        follower->synced(follower->context, changes->uses_consul);
    }
}

static void ask(struct timer *retry);

static void on_changes(void *context, void *reply, const struct error *err)
{
    struct catalog_follower *follower = context;
    struct catalog *catalog = follower->catalog;
    follower->call = NULL;
    if (err) {
        if (!catalog->cut_off_at && replica_is_ready(catalog->replica))
            log_warn("catalog", "answering from what was last known: %s", err->message);
        catalog->cut_off_at = catalog->cut_off_at ? catalog->cut_off_at : clock_monotonic();
        timer_set_after(&follower->retry, server_retry_delay(follower->failures++), ask);
        return;
    }
    if (catalog->cut_off_at && replica_is_ready(catalog->replica))
        log_info("catalog", "in touch with the servers again");
    catalog->cut_off_at = 0;
    follower->failures = 0;
    take(follower, reply);
    ask(&follower->retry);
}

static void ask(struct timer *retry)
{
    struct catalog_follower *follower = CONTAINER_OF(retry, struct catalog_follower, retry);
    struct catalog_poll poll = {.position = follower->position, .may_wait = follower->failures == 0};
    struct server_request request = {
        .path = CLUSTER_CATALOG_CHANGES_PATH,
        .body_type = &type_catalog_poll,
        .body = &poll,
        .reply_type = &type_catalog_changes,
        .timeout = poll.may_wait ? CATALOG_CHANGES_WAIT + 10 * SECOND : 0,
        .done = on_changes,
        .context = follower,
    };
    follower->call = server_link_call(follower->servers, &request);
}

struct catalog_follower *catalog_follower_start(struct catalog *catalog, struct server_link *servers,
                                                void (*synced)(void *context, bool uses_consul),
                                                void *context)
{
    struct catalog_follower *follower = NEW(struct catalog_follower);
    *follower = (struct catalog_follower){
        .catalog = catalog,
        .servers = servers,
        .synced = synced,
        .context = context,
    };
    ask(&follower->retry);
    return follower;
}

void catalog_follower_stop(struct catalog_follower *follower)
{
    if (!follower)
        return;
    server_call_cancel(follower->call);
    timer_stop(&follower->retry);
    type_clear(&type_catalog_position, &follower->position);
    state_free(follower->copy);
    free(follower);
}
