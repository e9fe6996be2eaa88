#include "catalog/connect/leaves.h"

#include "base/entropy.h"
#include "base/log.h"
#include "net/server_link.h"

/* Longer than any blocking query, so a leaf that is watched is never dropped. */
#define UNUSED_AFTER (20 * MINUTE)

struct leaves {
    struct catalog *catalog;
    struct replica_observer observer;
    struct dict by_service;
    struct topics topics;
    struct random random;
};

struct holding {
    struct leaves *leaves;
    char *service;
    struct leaf leaf;
    nanos asked_at;

    struct timer renewal;
    struct key_pair next_keys;
    struct catalog_call *call;
    unsigned failures;
    char *problem;
};

static void leaf_clear(struct leaf *leaf)
{
    key_pair_clear(&leaf->keys);
    free_text(&leaf->certificate);
    certificate_facts_clear(&leaf->facts);
}

static void holding_free(struct holding *holding)
{
    dict_remove(&holding->leaves->by_service, holding->service);
    timer_stop(&holding->renewal);
    catalog_call_cancel(holding->call);
    leaf_clear(&holding->leaf);
    key_pair_clear(&holding->next_keys);
    free(holding->problem);
    free(holding->service);
    free(holding);
}

static void renew(struct timer *timer);

static void fail(struct holding *holding, const struct error *err)
{
    if (holding->failures == 0)
        log_warn("catalog", "no new certificate for service \"%s\" yet: %s", holding->service, err->message);
    text_set(&holding->problem, err->message);
    timer_set_after(&holding->renewal, server_retry_delay(holding->failures++), renew);
}

static void take(struct holding *holding, struct leaf *leaf)
{
    nanos now = clock_wall();
    leaf->index = MAX((uint64_t)(now / MILLISECOND), holding->leaf.index + 1);
    leaf_clear(&holding->leaf);
    holding->leaf = *leaf;
    *leaf = (struct leaf){0};
    holding->failures = 0;
    free_text(&holding->problem);

    /* From half to three quarters of the way, so that renewals spread and an outage has time to end. */
    nanos left = MAX(holding->leaf.facts.not_after - now, 2 * SECOND);
    timer_set_after(&holding->renewal,
                    left / 2 + (nanos)random_below(&holding->leaves->random, (uint64_t)left / 4), renew);
}

static void on_signed(void *context, const struct catalog_result *result, const struct error *err)
{
    struct holding *holding = context;
    holding->call = NULL;
    AUTO(leaf_clear) struct leaf leaf = {0};
    struct error unreadable;
    if (err || certificate_read(result->text, &leaf.facts, &unreadable) < 0) {
        fail(holding, err ? err : &unreadable);
    } else {
        leaf.certificate = text_dup(result->text);
        leaf.keys = holding->next_keys;
        holding->next_keys = (struct key_pair){0};
        take(holding, &leaf);
    }
    topics_wake(&holding->leaves->topics, holding->service);
}

static void renew(struct timer *timer)
{
    struct holding *holding = CONTAINER_OF(timer, struct holding, renewal);
    struct error err;
    if (clock_monotonic() - holding->asked_at > UNUSED_AFTER) {
        topics_wake(&holding->leaves->topics, holding->service);
        holding_free(holding);
    } else if (!holding->next_keys.public_key && key_pair_generate(&holding->next_keys, &err) < 0) {
        fail(holding, &err);
    } else {
        struct catalog_write write = {CATALOG_SIGN_LEAF, .id = holding->service,
                                      .public_key = holding->next_keys.public_key};
        holding->call = catalog_submit(holding->leaves->catalog, &write, on_signed, holding);
    }
}

static void renew_soon(struct holding *holding)
{
    if (!holding->call && holding->failures == 0)
        timer_set_after(&holding->renewal, 0, renew);
}

const struct leaf *leaves_get(struct leaves *leaves, const char *service, struct error *err)
{
    struct holding *holding = dict_get(&leaves->by_service, service);
    if (!holding) {
        holding = NEW(struct holding);
        *holding = (struct holding){.leaves = leaves, .service = text_dup(service)};
        dict_put(&leaves->by_service, service, holding);
    }
    holding->asked_at = clock_monotonic();
    if (holding->leaf.facts.not_after > clock_wall())
        return &holding->leaf;
    renew_soon(holding);
    error_set(err, "no certificate for service \"%s\": %s", service,
              text_or(holding->problem, "it is being signed"));
    return NULL;
}

void leaves_watch(struct leaves *leaves, const char *service, struct waiter *waiter)
{
    waiter_watch(waiter, &leaves->topics, service);
}

/* A root goes only when the servers start afresh, and what it signed is then of no use. */
static void on_changed(struct replica_observer *observer, const struct table *table, const void *before,
                       const void *after)
{
    struct leaves *leaves = CONTAINER_OF(observer, struct leaves, observer);
    if (table == &ca_roots_table && before && !after)
        dict_each (holding, &leaves->by_service, struct holding)
            renew_soon(holding);
}

struct leaves *leaves_new(struct catalog *catalog)
{
    struct leaves *leaves = NEW(struct leaves);
    *leaves = (struct leaves){.catalog = catalog, .observer.changed = on_changed, .random = entropy_seed()};
    replica_observe(catalog->replica, &leaves->observer);
    return leaves;
}

void leaves_free(struct leaves *leaves)
{
    if (!leaves)
        return;
    link_remove(&leaves->observer.link);
    dict_each (holding, &leaves->by_service, struct holding)
        holding_free(holding);
    dict_clear(&leaves->by_service);
    free(leaves);
}
