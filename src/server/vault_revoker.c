#include "server/vault_revoker.h"

#include "base/log.h"
#include "state/workload_tables.h"

#include <string.h>

#define AT(member) offsetof(struct vault_accessor, member)
static const struct field accessor_fields[] = {
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"Task", NULL, &type_string, AT(task)},
    {"Accessor", NULL, &type_string, AT(accessor)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_vault_accessor = STRUCT_TYPE(struct vault_accessor, accessor_fields);

static struct key accessor_key(const void *record)
{
    const struct vault_accessor *accessor = record;
    return KEY(accessor->allocation_id, accessor->task);
}

const struct table vault_accessors_table = {"vault-accessors", &type_vault_accessor, 1, {accessor_key}};

struct vault_revoker {
    struct store *store;
    const struct vault_access *access;
    struct store_duty duty;
    struct store_observer observer;

    VEC(const struct vault_accessor *) due; /* References. */
    const struct vault_accessor *current;   /* Likewise: one is revoked at a time. */
    struct vault_call call;
    struct timer timer;
    unsigned failures;
};

static void revoke_next(struct timer *timer);

static void forget_current(struct vault_revoker *revoker)
{
    AUTO(unref_record) const struct vault_accessor *done = TAKE(revoker->current);
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(revoker->store));
    batch_delete(&batch, &vault_accessors_table, done);
    store_commit(revoker->store, &batch, NULL, NULL, NULL); /* If it fails, the next term does it again. */
    timer_set_after(&revoker->timer, 0, revoke_next);
}

static bool was_lost(const struct vault_revoker *revoker)
{
    const struct allocation *allocation =
        state_allocation(store_durable(revoker->store), revoker->current->allocation_id);
    return !allocation || allocation->client_status == CLIENT_LOST;
}

static void on_revoked(struct vault_call *call, UNUSED struct value *answer, const struct error *err)
{
    struct vault_revoker *revoker = CONTAINER_OF(call, struct vault_revoker, call);
    if (err && err->kind == ERROR_UNAVAILABLE) {
        if (revoker->failures++ == 0)
            log_warn("vault", "cannot revoke tokens for now, and will keep trying: %s", err->message);
        timer_set_after(&revoker->timer, vault_retry_delay(revoker->failures), revoke_next);
        return;
    }
    /* Vault also refuses an accessor that it no longer knows, which is the usual case. */
    if (err && !strstr(err->message, "invalid accessor") && was_lost(revoker))
        log_warn(
            "vault",
            "the token of task \"%s\" in the lost allocation %.8s lasts until its TTL ends. The servers' "
            "token needs \"update\" on auth/token/revoke-accessor: %s",
            revoker->current->task, revoker->current->allocation_id, err->message);
    revoker->failures = 0;
    forget_current(revoker);
}

static void revoke_next(struct timer *timer)
{
    struct vault_revoker *revoker = CONTAINER_OF(timer, struct vault_revoker, timer);
    if (!revoker->current && revoker->due.len == 0) {
        vec_clear(&revoker->due);
        return;
    }
    if (!revoker->current)
        revoker->current = revoker->due.items[--revoker->due.len];
    if (vault_access_check(revoker->access, NULL) < 0) {
        if (revoker->access->client) /* A reload may bring a token. Otherwise it waits for a restart. */
            timer_set_after(&revoker->timer, MINUTE, revoke_next);
        return;
    }
    AUTO(value_clear) struct value body = {0};
    value_set(&body, "accessor", value_of_string(revoker->current->accessor));
    struct vault_request request = {"POST", "auth/token/revoke-accessor",
                                    .namespace = revoker->current->namespace, .body = &body};
    vault_access_call(revoker->access, &revoker->call, request, on_revoked);
}

static void queue_if_ended(struct vault_revoker *revoker, const struct vault_accessor *accessor)
{
    const struct allocation *allocation =
        state_allocation(store_durable(revoker->store), accessor->allocation_id);
    if (allocation && !allocation_has_ended(allocation))
        return;
    vec_push(&revoker->due, record_ref(accessor));
    if (!revoker->current)
        timer_set_after(&revoker->timer, 0, revoke_next);
}

static void on_durable(struct store_observer *observer, const struct batch *batch)
{
    struct vault_revoker *revoker = CONTAINER_OF(observer, struct vault_revoker, observer);
    const struct state *state = store_durable(revoker->store);
    if (state_count(state, &vault_accessors_table) == 0)
        return;
    vec_each (change, &batch->changes) {
        if (change->table == &vault_accessors_table && change->after)
            queue_if_ended(revoker, change->after);
        const struct allocation *before = change->table == &allocations_table ? change->before : NULL;
        if (before && !allocation_has_ended(before))
            cursor_each (accessor, struct vault_accessor,
                         state_find(state, &vault_accessors_table, BY_KEY, KEY(before->id)))
                queue_if_ended(revoker, accessor);
    }
}

static void start_leading(struct store_duty *duty)
{
    struct vault_revoker *revoker = CONTAINER_OF(duty, struct vault_revoker, duty);
    store_observe(revoker->store, &revoker->observer);
    cursor_each (accessor, struct vault_accessor,
                 state_all(store_durable(revoker->store), &vault_accessors_table))
        queue_if_ended(revoker, accessor);
}

static void stop_leading(struct store_duty *duty)
{
    struct vault_revoker *revoker = CONTAINER_OF(duty, struct vault_revoker, duty);
    store_unobserve(&revoker->observer);
    vault_call_cancel(&revoker->call);
    timer_stop(&revoker->timer);
    record_unref(TAKE(revoker->current));
    vec_each (accessor, &revoker->due)
        record_unref(*accessor);
    vec_clear(&revoker->due);
    revoker->failures = 0;
}

struct vault_revoker *vault_revoker_start(struct store *store, const struct vault_access *access)
{
    struct vault_revoker *revoker = NEW(struct vault_revoker);
    *revoker = (struct vault_revoker){store, access, {start_leading, stop_leading}, {.durable = on_durable}};
    store_add_duty(store, &revoker->duty);
    return revoker;
}

void vault_revoker_stop(struct vault_revoker *revoker)
{
    if (revoker)
        store_remove_duty(&revoker->duty);
    free(revoker);
}
