/* What is taken on each node. It follows from the allocations, and is kept beside them so that judging a
 * node does not cost a walk over all that it runs. Zeroed, a ledger is empty. */
#pragma once

#include "base/dict.h"
#include "model/allocation.h"

struct amounts {
    int64_t cpu, memory_mb, disk_mb;
};

struct amounts amounts_of(const struct allocated_resources *resources);
struct amounts amounts_plus(struct amounts a, struct amounts b, int sign);
bool amounts_within(struct amounts amounts, struct amounts limit);

/* One port of one address, or one core. */
typedef uint64_t claim;
claim claim_of_port(const char *address, int64_t port);
claim claim_of_core(int64_t core);
bool resources_have_claim(const struct allocated_resources *resources, claim wanted);

struct usage {
    struct amounts live;    /* Of the allocations that should run. */
    struct amounts leaving; /* Of those that were told to stop, until their node reports the end: */
    VEC(const struct allocation *) leavers;
    VEC(claim) claims; /* Of both kinds, sorted. A replacement may share one with a leaver. */
};

size_t usage_count_claims(const struct usage *usage, claim wanted);

struct ledger {
    const struct ledger *base; /* If set, this one is a scratch copy of it, made node by node. */
    struct dict by_node;
};

/* Good until the next move. */
const struct usage *ledger_usage(const struct ledger *ledger, const char *node_id);
/* Follows one change to an allocation. Either side may be NULL. */
void ledger_move(struct ledger *ledger, const struct allocation *before, const struct allocation *after);
void ledger_clear(struct ledger *ledger);
