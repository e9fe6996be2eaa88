/* Blocking queries: park a request until the data that it asked about changes.
 *
 * Have a waiter watch one or more topics, then park it. It wakes after the change, never during it,
 * and several changes in one turn of the loop cause one wake-up. Use from the loop thread only. */
#pragma once

#include "base/dict.h"
#include "net/loop.h"

/* Named things to wait for. Zeroed, it is ready; it holds memory only while somebody waits. */
struct topics {
    struct dict by_name;
};

/* Embedded in its owner, idle when zeroed, and not to be moved while it watches anything. */
struct waiter {
    struct subscription *subscriptions;
    struct timer timer;
    struct deferred soon;
    void (*wake)(struct waiter *waiter, bool timed_out);
};

void waiter_watch(struct waiter *waiter, struct topics *topics, const char *name);

/* Calls `wake` once, when a watched topic changes or the monotonic `deadline` arrives, and never before
 * this returns. By then the waiter watches nothing, and may be freed or used again. */
void waiter_park(struct waiter *waiter, nanos deadline, void (*wake)(struct waiter *waiter, bool timed_out));

/* After this, `wake` is not called. Harmless on an idle waiter. */
void waiter_cancel(struct waiter *waiter);

void topics_wake(struct topics *topics, const char *name);
/* Also do this before `topics` goes away, if any waiter may be left. */
void topics_wake_all(struct topics *topics);

static inline bool topics_are_watched(const struct topics *topics)
{
    return topics->by_name.len > 0;
}
