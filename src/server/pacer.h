/* Spaces out the nodes' news while the scheduler has more to do than it can.
 *
 * Telling a node of one allocation, and taking its report, costs several times as much as placing it. A
 * node that waits its turn hears of many at once. Nothing waits while the scheduler keeps up. */
#pragma once

#include "net/loop.h"

/* Zeroed, it is ready. */
struct pacer {
    struct list waiting; /* Of struct deferred. */
    struct timer timer;
    nanos released_at;
    int64_t changes; /* That the scheduler has made since then. */
    bool is_behind;  /* The scheduler sets both. */
};

/* Calls `call` once: now, or after those that wait already. defer_cancel takes it back. */
void pacer_admit(struct pacer *pacer, struct deferred *turn, void (*call)(struct deferred *));
/* Defers all that wait. */
void pacer_clear(struct pacer *pacer);
