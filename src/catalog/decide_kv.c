/* Keys, and the sessions that lock them. */
#include "catalog/decide.h"

#include <string.h>

#define SESSION_TTL_MIN (10 * SECOND)
#define SESSION_TTL_MAX (24 * HOUR)
#define LOCK_DELAY_MAX MINUTE

static const struct kv_pair *get_pair(const struct decision *decision, const char *key)
{
    return state_get(decision->batch.base, &kv_table, KEY(key));
}

static const struct catalog_session *get_session(const struct decision *decision, const char *id)
{
    return state_get(decision->batch.base, &sessions_table, KEY(id));
}

static int decline(struct decision *decision)
{
    decision->result->declined = true;
    return 0;
}

static int put_pair(struct decision *decision, const struct kv_pair *given, const char *session,
                    uint64_t lock_index, struct error *err)
{
    if (text_is_empty(given->key))
        return error_of_kind(err, ERROR_INVALID, "Missing key name");
    if (strlen(given->key) > KV_KEY_MAX_BYTES)
        return error_of_kind(err, ERROR_TOO_LARGE, "Key exceeds %d byte limit", KV_KEY_MAX_BYTES);
    if (given->value.len > KV_VALUE_MAX_BYTES)
        return error_of_kind(err, ERROR_TOO_LARGE, "Value exceeds %d byte limit", KV_VALUE_MAX_BYTES);
    AUTO(unref_record) struct kv_pair *pair = record_new(&type_kv_pair);
    pair->key = text_dup(given->key);
    type_copy(&type_bytes, &pair->value, &given->value);
    pair->flags = given->flags;
    pair->session = text_dup(session);
    pair->lock_index = lock_index;
    const struct kv_pair *before = get_pair(decision, given->key);
    if (!before || !type_equal(&type_kv_pair, before, pair))
        batch_put(&decision->batch, &kv_table, TAKE(pair));
    return 0;
}

int decide_set_key(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    const struct kv_pair *before = get_pair(decision, write->pair.key);
    if (write->cas && *write->cas != (before ? before->record.modify_index : 0))
        return decline(decision);
    return put_pair(decision, &write->pair, before ? before->session : NULL, before ? before->lock_index : 0,
                    err);
}

int decide_acquire_key(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    const char *session = text_or_empty(write->pair.session);
    const nanos *delayed_until = map_find(decision->lock_delays, text_or_empty(write->pair.key));
    if (delayed_until && *delayed_until > decision->now)
        return decline(decision);
    if (!get_session(decision, session))
        return error_set(err, "invalid session \"%s\"", session);
    const struct kv_pair *before = get_pair(decision, write->pair.key);
    bool is_held = before && !text_is_empty(before->session);
    if (is_held && !text_equal(before->session, session))
        return decline(decision);
    return put_pair(decision, &write->pair, session, (before ? before->lock_index : 0) + !is_held, err);
}

int decide_release_key(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    const struct kv_pair *before = get_pair(decision, write->pair.key);
    if (!before || text_is_empty(before->session) || !text_equal(before->session, write->pair.session))
        return decline(decision);
    return put_pair(decision, &write->pair, NULL, before->lock_index, err);
}

int decide_delete_key(struct decision *decision, const struct catalog_write *write, UNUSED struct error *err)
{
    const struct kv_pair *pair = get_pair(decision, write->id);
    if (pair && write->cas && *write->cas != pair->record.modify_index)
        return decline(decision);
    if (pair)
        batch_delete(&decision->batch, &kv_table, pair);
    return 0;
}

int decide_delete_keys(struct decision *decision, const struct catalog_write *write, UNUSED struct error *err)
{
    struct batch *batch = &decision->batch;
    cursor_each (pair, struct kv_pair,
                 state_find_prefix(batch->base, &kv_table, BY_KEY, KEY(text_or_empty(write->id)))) {
        decision->is_partial = batch_is_full(batch);
        if (decision->is_partial)
            break;
        batch_delete(batch, &kv_table, pair);
    }
    return 0;
}

static int require_check(const struct state *state, const char *node_id, const char *id, struct error *err)
{
    const struct health_check *check = catalog_find_check(state, node_id, id).check;
    if (!check)
        return error_set(err, "Missing check '%s' registration", text_or_empty(id));
    return check->status == HEALTH_CRITICAL ? error_set(err, "Check '%s' is in critical state", id) : 0;
}

static int require_health(const struct state *state, const struct catalog_session *session, struct error *err)
{
    if (!state_get(state, &catalog_nodes_table, KEY(session->node_id)))
        return error_set(err, "Missing node registration");
    vec_each (id, &session->node_checks)
        if (require_check(state, session->node_id, *id, err) < 0)
            return -1;
    vec_each (id, &session->checks)
        if (require_check(state, session->node_id, *id, err) < 0)
            return -1;
    vec_each (check, &session->service_checks)
        if (require_check(state, session->node_id, check->id, err) < 0)
            return -1;
    return 0;
}

bool session_is_healthy(const struct state *state, const struct catalog_session *session)
{
    return require_health(state, session, NULL) == 0;
}

/* Twice the TTL, as in Consul: clients renew at half of it, and count on the slack. */
nanos session_lifetime(const struct catalog_session *session)
{
    nanos ttl = 0;
    return duration_parse(text_or_empty(session->ttl), &ttl) && ttl > 0 ? nanos_times(ttl, 2) : NANOS_NEVER;
}

int decide_create_session(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    const struct state *state = decision->batch.base;
    const struct catalog_session *given = &write->session;
    nanos ttl = 0;
    if (!text_is_empty(given->ttl) && !duration_parse(given->ttl, &ttl))
        return error_set(err, "Session TTL '%s' invalid: it is no duration", given->ttl);
    if (ttl != 0 && (ttl < SESSION_TTL_MIN || ttl > SESSION_TTL_MAX))
        return error_set(err, "Invalid Session TTL '%s', must be between 10s and 24h", given->ttl);
    const struct catalog_node *node = catalog_nodes_find(state, text_or(given->node_name, write->node_id));
    if (!node)
        return error_set(err, "Missing node registration");

    AUTO(unref_record) struct catalog_session *session = record_new(&type_catalog_session);
    type_copy(&type_catalog_session, session, given);
    text_set(&session->id, decision->fresh_id.text);
    text_set(&session->node_id, node->id);
    text_set(&session->node_name, node->name);
    if (require_health(state, session, err) < 0)
        return -1;
    decision->result->text = text_dup(session->id);
    batch_put(&decision->batch, &sessions_table, TAKE(session));
    return 0;
}

int decide_renew_session(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    if (get_session(decision, write->id))
        return 0;
    return error_of_kind(err, ERROR_NOT_FOUND, "Session id '%s' not found", text_or_empty(write->id));
}

static void forget_lapsed_delays(struct lock_delays *delays, nanos now)
{
    for (size_t at = delays->len; at-- > 0;)
        if (delays->items[at].value <= now)
            map_remove(delays, delays->items[at].key);
}

/* The session goes last, so that no key is ever held by one that is gone. */
int decide_destroy_session(struct decision *decision, const struct catalog_write *write,
                           UNUSED struct error *err)
{
    struct batch *batch = &decision->batch;
    const struct catalog_session *session = get_session(decision, write->id);
    if (!session)
        return 0;
    forget_lapsed_delays(decision->lock_delays, decision->now);
    cursor_each (pair, struct kv_pair, state_find(batch->base, &kv_table, KV_BY_SESSION, KEY(session->id))) {
        decision->is_partial =
            batch->changes.len > 0 &&
            (batch_is_full(batch) || batch_size(batch) + 2 * pair->value.len > BATCH_MAX_BYTES);
        if (decision->is_partial)
            return 0;
        if (session->lock_delay > 0)
            *map_put(decision->lock_delays, pair->key) =
                decision->now + MIN(session->lock_delay, LOCK_DELAY_MAX);
        if (session->behavior == SESSION_DELETES)
            batch_delete(batch, &kv_table, pair);
        else
            text_set(&((struct kv_pair *)batch_edit(batch, &kv_table, pair))->session, NULL);
    }
    batch_delete(batch, &sessions_table, session);
    return 0;
}
