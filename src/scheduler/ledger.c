#include "scheduler/ledger.h"

#include "base/hash.h"
#include "base/vec_copy.h"

enum {
    CLAIM_NUMBER_BITS = 16
};

struct amounts amounts_of(const struct allocated_resources *resources)
{
    struct amounts total = {.disk_mb = resources->shared.disk_mb};
    vec_each (task, &resources->tasks) {
        total.cpu += task->value.cpu.shares;
        total.memory_mb += task->value.memory.mb;
    }
    return total;
}

struct amounts amounts_plus(struct amounts a, struct amounts b, int sign)
{
    return (struct amounts){a.cpu + sign * b.cpu, a.memory_mb + sign * b.memory_mb,
                            a.disk_mb + sign * b.disk_mb};
}

bool amounts_within(struct amounts amounts, struct amounts limit)
{
    return amounts.cpu <= limit.cpu && amounts.memory_mb <= limit.memory_mb &&
           amounts.disk_mb <= limit.disk_mb;
}

claim claim_of_port(const char *address, int64_t port)
{
    return (hash_add_text(0, address) | 1) << CLAIM_NUMBER_BITS | (uint16_t)port;
}

claim claim_of_core(int64_t core)
{
    return (uint16_t)core;
}

struct claims {
    VEC_OF(claim);
};

static struct claims claims_of(const struct allocated_resources *resources)
{
    struct claims claims = {0};
    vec_each (port, &resources->shared.ports)
        vec_push(&claims, claim_of_port(port->host_ip, port->value));
    vec_each (task, &resources->tasks)
        vec_each (core, &task->value.cpu.cores)
            vec_push(&claims, claim_of_core(*core));
    return claims;
}

bool resources_have_claim(const struct allocated_resources *resources, claim wanted)
{
    AUTO(free_vec) struct claims claims = claims_of(resources);
    vec_each (held, &claims)
        if (*held == wanted)
            return true;
    return false;
}

static size_t first_claim_from(const struct usage *usage, claim wanted)
{
    size_t low = 0, high = usage->claims.len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (usage->claims.items[middle] < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t usage_count_claims(const struct usage *usage, claim wanted)
{
    size_t first = first_claim_from(usage, wanted), end = first;
    while (end < usage->claims.len && usage->claims.items[end] == wanted)
        end++;
    return end - first;
}

const struct usage *ledger_usage(const struct ledger *ledger, const char *node_id)
{
    static const struct usage nothing;
    const struct usage *usage = dict_get(&ledger->by_node, node_id);
    return usage ? usage : ledger->base ? ledger_usage(ledger->base, node_id) : &nothing;
}

static struct usage *own_usage(struct ledger *ledger, const char *node_id)
{
    struct usage *usage = dict_get(&ledger->by_node, node_id);
    if (usage)
        return usage;
    const struct usage *base = ledger_usage(ledger, node_id);
    usage = NEW(struct usage);
    usage->live = base->live;
    usage->leaving = base->leaving;
    vec_each (leaver, &base->leavers)
        vec_push(&usage->leavers, record_ref(*leaver));
    vec_copy(&usage->claims, &base->claims);
    dict_put(&ledger->by_node, node_id, usage);
    return usage;
}

static void usage_free(struct usage *usage)
{
    vec_each (leaver, &usage->leavers)
        record_unref(*leaver);
    vec_clear(&usage->leavers);
    vec_clear(&usage->claims);
    free(usage);
}

enum hold {
    HOLD_NOTHING,
    HOLD_LIVE,
    HOLD_LEAVING
};

static enum hold hold_of(const struct allocation *allocation)
{
    if (!allocation || !allocation_holds_resources(allocation))
        return HOLD_NOTHING;
    return allocation_is_terminal(allocation) ? HOLD_LEAVING : HOLD_LIVE;
}

static void forget_leaver(struct usage *usage, const char *id)
{
    for (size_t at = usage->leavers.len; at-- > 0;) {
        if (text_equal(usage->leavers.items[at]->id, id)) {
            record_unref(usage->leavers.items[at]);
            vec_remove(&usage->leavers, at);
            return;
        }
    }
}

static void move_claims(struct usage *usage, const struct allocated_resources *resources, bool taken)
{
    AUTO(free_vec) struct claims claims = claims_of(resources);
    vec_each (held, &claims) {
        size_t at = first_claim_from(usage, *held);
        if (taken)
            *vec_insert(&usage->claims, at) = *held;
        else
            vec_remove(&usage->claims, at);
    }
}

/* An allocation never changes its node or its resources, so only its kind of hold matters. */
void ledger_move(struct ledger *ledger, const struct allocation *before, const struct allocation *after)
{
    enum hold from = hold_of(before), to = hold_of(after);
    if (from == to)
        return;
    const struct allocation *allocation = after ? after : before;
    struct usage *usage = own_usage(ledger, allocation->node_id);
    struct amounts amounts = amounts_of(&allocation->resources);
    usage->live = amounts_plus(usage->live, amounts, (to == HOLD_LIVE) - (from == HOLD_LIVE));
    usage->leaving = amounts_plus(usage->leaving, amounts, (to == HOLD_LEAVING) - (from == HOLD_LEAVING));
    if (from == HOLD_LEAVING)
        forget_leaver(usage, allocation->id);
    if (to == HOLD_LEAVING)
        vec_push(&usage->leavers, record_ref(allocation));
    if (from == HOLD_NOTHING || to == HOLD_NOTHING)
        move_claims(usage, &allocation->resources, from == HOLD_NOTHING);

    if (!ledger->base && usage->leavers.len + usage->claims.len == 0 &&
        amounts_within(usage->live, (struct amounts){0}))
        usage_free(dict_remove(&ledger->by_node, allocation->node_id));
}

void ledger_clear(struct ledger *ledger)
{
    dict_each (usage, &ledger->by_node, struct usage)
        usage_free(usage);
    dict_clear(&ledger->by_node);
}
