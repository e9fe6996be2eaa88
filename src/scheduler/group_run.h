/* What the files that reconcile a service or batch group share.
 *
 * A group has `count` places, and while its deployment awaits promotion, `canary` more. A place is held by
 * a live allocation, or by one that ended by itself and has not been replaced. */
#pragma once

#include "scheduler/run.h"

struct pool {
    bool is_canary;
    int64_t size;
    struct allocations holders;    /* Referenced, since the batch drops a record that is written again. */
    struct allocations vacated;    /* Lost or moved, with no successor yet. */
    struct allocations superseded; /* Live, although another has taken their place. */
    VEC(int64_t) name_uses;        /* How many holders have each index. */
};

struct group_run {
    struct run *run;
    const struct task_group *group;
    struct group_updates *updates;
    bool is_deploying; /* In a deployment that is running or paused. */
    bool is_paused, has_failed, awaits_promotion;
    struct pool main, canaries;
    struct allocations outdated; /* The holders that need new processes. */
    bool drain_waits;            /* For room in the budget. */
};

/* ---- reconcile_group.c ---- */

int64_t *pool_name_uses(struct pool *pool, int64_t index);
/* Whether places that nobody has held yet may be filled now. */
bool pool_takes_newcomers(const struct group_run *g, const struct pool *pool);
/* `previous` may be NULL. */
struct placement pool_placement(const struct group_run *g, const struct pool *pool, int64_t index,
                                const struct allocation *previous);

/* ---- reconcile_moves.c ---- */

/* Of each allocation that is back from a partition and the one that replaced it, keeps one. Call it before
 * the pool is trimmed. */
void settle_returns(struct group_run *g, struct pool *pool);
/* Ends the hand-overs that are done, replaces what is cut off, and begins as many moves off draining nodes as
 * the budget allows. A holder that is to be stopped for that is given `desired_transition.migrate`. */
void plan_moves(struct group_run *g, struct pool *pool);
