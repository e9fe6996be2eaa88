#include "store/election.h"

#include "base/log.h"

/* etcd looks for expired leases twice a second, so a dead leader is replaced within 3.5 s. */
#define LEASE_SECONDS 3
#define RENEWAL_INTERVAL (500 * MILLISECOND)
/* Short enough to try a second endpoint before the lease ends. */
#define RENEWAL_TIMEOUT SECOND
#define WRITE_TIMEOUT (2 * SECOND)
/* For clocks that run at different rates. */
#define LEASE_MARGIN (100 * MILLISECOND)

struct candidate {
    struct member member;
    char *lease;
    int64_t revision;
};

struct election {
    struct election_options options;
    struct seat seat;

    char *lease;
    bool is_listed;
    bool is_admitted; /* It agrees with all that were listed before it. Never asked again. */
    struct etcd_call upkeep;
    struct timer next_upkeep, lapse;
    nanos asked_at;
    int64_t revision_when_asked;
    unsigned failures;

    struct etcd_mirror mirror;
    MAP(struct candidate) keys;
    struct etcd_call campaign;
    struct timer next_campaign;
};

static bool is_in_touch(const struct election *election)
{
    return clock_monotonic() < election->seat.lease_end;
}

static const struct candidate *incumbent(const struct election *election)
{
    return map_find(&election->keys, election->options.leader_key);
}

static void publish(struct election *election)
{
    struct roster *roster = election->options.roster;
    AUTO(free_vec) struct members alive = {0};
    vec_each (key, &election->keys)
        vec_push(&alive, key->value.member);
    const struct candidate *holder = is_in_touch(election) ? incumbent(election) : NULL;
    const char *leader = holder ? holder->member.rpc_address : NULL;
    if (text_equal(leader, roster->self.rpc_address))
        leader = NULL; /* An earlier term, or an earlier life. */
    if (leader && !election->seat.term && !text_equal(leader, roster->leader))
        log_info("cluster", "the leader is \"%s\" at %s", holder->member.name, leader);
    roster_update(roster, &alive, election->seat.term ? roster->self.rpc_address : leader);
}

static void announce(struct election *election)
{
    election->options.changed(election->options.context, &election->seat);
    publish(election);
}

static void note_trouble(struct election *election, const struct error *err)
{
    text_set(&election->options.roster->trouble, err ? err->message : NULL);
}

/* Puts this server's description under its lease. With a `condition`, it is a bid for the leader's key. */
static void put_self(struct election *election, struct etcd_call *call, const char *key,
                     const int64_t *condition, etcd_done *done)
{
    AUTO(buf_clear) struct buf self = {0};
    json_encode(&type_member, &election->options.roster->self, JSON_INTERNAL, &self);
    AUTO(buf_clear) struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    json_begin_array(json_key(&json, "compare"));
    if (condition)
        etcd_write_unchanged(&json, key, *condition);
    json_end_array(&json);
    json_begin_array(json_key(&json, "success"));
    etcd_write_put(&json, key, "", &self, election->lease);
    etcd_write_get(&json, election->options.witness_key);
    json_end_array(&json);
    json_end_object(&json);
    etcd_call_start(call, election->options.client, "/v3/kv/txn", &body, WRITE_TIMEOUT, done);
}

/* ---- The leader's key ---- */

static void consider(struct election *election);

static void on_campaign_due(struct timer *timer)
{
    consider(CONTAINER_OF(timer, struct election, next_campaign));
}

static void on_campaigned(struct etcd_call *call, struct etcd_reply *reply, const struct error *err)
{
    struct election *election = CONTAINER_OF(call, struct election, campaign);
    if (err || !reply->succeeded || !is_in_touch(election)) {
        if (err)
            note_trouble(election, err);
        timer_set_after(&election->next_campaign, etcd_retry_delay(10), on_campaign_due);
        return;
    }
    const struct etcd_pair *witness = etcd_found(reply);
    election->seat.term = etcd_number(reply->header.revision);
    election->seat.witness = witness ? etcd_number(witness->mod_revision) : 0;
    note_trouble(election, NULL);
    announce(election);
    consider(election);
}

static void consider(struct election *election)
{
    const struct candidate *holder = incumbent(election);
    int64_t revision = holder ? holder->revision : 0;
    if (election->seat.term) {
        if (election->mirror.revision >= election->seat.term && revision != election->seat.term)
            election_resign(election, "etcd has ended its term");
        return;
    }
    /* A key that is still ours is put again: the new term fences off any write of the old one. */
    bool is_free = !holder || text_equal(holder->lease, election->lease);
    if (is_free && election->is_listed && election->is_admitted && is_in_touch(election) &&
        election->mirror.revision > 0 && !election->campaign.client &&
        !timer_is_set(&election->next_campaign))
        put_self(election, &election->campaign, election->options.leader_key, &revision, on_campaigned);
}

void election_resign(struct election *election, const char *why)
{
    if (election->seat.term)
        log_warn("cluster", "this server is no longer the leader: %s", why);
    election->seat.term = 0;
    etcd_call_cancel(&election->campaign);
    announce(election);
    consider(election);
}

static void forget_key(struct election *election, const char *key)
{
    struct candidate *known = map_find(&election->keys, key);
    if (!known)
        return;
    type_clear(&type_member, &known->member);
    free(known->lease);
    map_remove(&election->keys, key);
}

static void forget_keys(struct election *election)
{
    while (election->keys.len > 0)
        forget_key(election, election->keys.items[0].key);
    map_clear(&election->keys);
}

static int check_admission(struct election *election, struct error *err)
{
    const struct member *self = &election->options.roster->self;
    int64_t listed_at = INT64_MAX;
    vec_each (key, &election->keys)
        if (election->lease && text_equal(key->value.lease, election->lease))
            listed_at = MIN(listed_at, key->value.revision);
    vec_each (key, &election->keys) {
        const struct member *other = &key->value.member;
        bool is_earlier_life = text_equal(other->rpc_address, self->rpc_address);
        if (key->value.revision < listed_at && !is_earlier_life && member_check_agrees(self, other, err) < 0)
            return -1;
    }
    election->is_admitted = listed_at != INT64_MAX;
    return 0;
}

static void on_keys_changed(struct etcd_mirror *mirror, struct etcd_pairs *pairs, bool is_everything)
{
    struct election *election = CONTAINER_OF(mirror, struct election, mirror);
    if (is_everything)
        forget_keys(election);
    vec_each (pair, pairs) {
        forget_key(election, buf_text(&pair->key));
        if (pair->is_deleted)
            continue;
        struct candidate *candidate = map_put(&election->keys, buf_text(&pair->key));
        *candidate =
            (struct candidate){.lease = TAKE(pair->lease), .revision = etcd_number(pair->mod_revision)};
        json_decode(&type_member, buf_text(&pair->value), pair->value.len, JSON_INTERNAL, &candidate->member,
                    NULL);
    }
    struct error err;
    if (!election->is_admitted && check_admission(election, &err) < 0) {
        election_halt(election);
        election->options.refused(election->options.context, &err);
        return;
    }
    publish(election);
    consider(election);
}

/* ---- The lease ---- */

static void keep_up(struct timer *timer);

static void on_lapse(struct timer *timer)
{
    struct election *election = CONTAINER_OF(timer, struct election, lapse);
    struct roster *roster = election->options.roster;
    if (!roster->trouble)
        text_set(&roster->trouble, "etcd has not renewed this server's lease in time");
    log_warn("cluster", "out of touch with etcd; tasks run on, and writes are refused: %s", roster->trouble);
    election->seat.lease_end = 0;
    election_resign(election, "its lease has run out");
}

static void extend_lease(struct election *election, int64_t seconds)
{
    if (election->seat.term && !is_in_touch(election))
        on_lapse(&election->lapse); /* The timer has not had its turn yet. */
    if (!election->seat.lease_end && election->failures > 0)
        log_info("cluster", "in touch with etcd again");
    if (election->failures > 0 || !election->seat.lease_end)
        note_trouble(election, NULL);
    election->failures = 0;
    election->seat.lease_end = election->asked_at + seconds * SECOND - LEASE_MARGIN;
    timer_set(&election->lapse, election->seat.lease_end, on_lapse);
    announce(election);
    consider(election);
}

static void drop_lease(struct election *election)
{
    free_text(&election->lease);
    election->is_listed = false;
    election->seat.lease_end = 0;
    timer_stop(&election->lapse);
    election_resign(election, "its lease has run out");
}

static void on_upkeep(struct etcd_call *call, struct etcd_reply *reply, const struct error *err)
{
    struct election *election = CONTAINER_OF(call, struct election, upkeep);
    nanos pause = 0;
    if (err && err->kind != ERROR_NOT_FOUND) {
        note_trouble(election, err);
        pause = etcd_retry_delay(election->failures++);
    } else if (!election->lease && reply) {
        /* A grant goes through etcd's log, so its revision is never merely a slow member's. */
        if (etcd_number(reply->header.revision) < election->revision_when_asked) {
            election_halt(election);
            election->options.rewound(election->options.context);
            return;
        }
        election->lease = TAKE(reply->id);
        extend_lease(election, etcd_number(reply->ttl));
    } else if (!election->is_listed && reply) {
        election->is_listed = true;
        consider(election);
    } else if (reply && etcd_number(reply->ttl) > 0) {
        extend_lease(election, etcd_number(reply->ttl));
        pause = RENEWAL_INTERVAL;
    } else {
        drop_lease(election);
    }
    timer_set_after(&election->next_upkeep, pause, keep_up);
}

static void ask_about_lease(struct election *election, const char *path, etcd_done *done)
{
    AUTO(buf_clear) struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    if (election->lease)
        json_string(json_key(&json, "ID"), election->lease);
    else
        json_int(json_key(&json, "TTL"), LEASE_SECONDS);
    json_end_object(&json);
    etcd_call_start(&election->upkeep, election->options.client, path, &body,
                    election->lease ? RENEWAL_TIMEOUT : WRITE_TIMEOUT, done);
}

static void keep_up(struct timer *timer)
{
    struct election *election = CONTAINER_OF(timer, struct election, next_upkeep);
    election->asked_at = clock_monotonic();
    election->revision_when_asked = etcd_client_revision(election->options.client);
    if (election->lease && !election->is_listed) {
        AUTO(free_text) char *key = text_format("%smembers/%s", election->options.prefix, election->lease);
        put_self(election, &election->upkeep, key, NULL, on_upkeep);
    } else {
        ask_about_lease(election, election->lease ? "/v3/lease/keepalive" : "/v3/lease/grant", on_upkeep);
    }
}

struct election *election_start(const struct election_options *options)
{
    struct election *election = NEW(struct election);
    election->options = *options;
    election->mirror = (struct etcd_mirror){options->client, (char *)options->prefix, on_keys_changed};
    etcd_mirror_start(&election->mirror);
    timer_set_after(&election->next_upkeep, 0, keep_up);
    return election;
}

void election_halt(struct election *election)
{
    etcd_mirror_stop(&election->mirror);
    etcd_call_cancel(&election->upkeep);
    etcd_call_cancel(&election->campaign);
    timer_stop(&election->next_upkeep);
    timer_stop(&election->next_campaign);
    timer_stop(&election->lapse);
}

static void on_revoked(UNUSED struct etcd_call *call, UNUSED struct etcd_reply *reply,
                       UNUSED const struct error *err)
{
}

void election_free(struct election *election)
{
    if (!election)
        return;
    election_halt(election);
    if (is_in_touch(election))
        ask_about_lease(election, "/v3/kv/lease/revoke", on_revoked);
    while (election->upkeep.client)
        loop_turn();
    forget_keys(election);
    free(election->lease);
    free(election);
}
