#include "server/pacer.h"

#include "base/mem.h"

/* A turn is earned by time, and by the scheduler's progress: at full speed each of 5,000 nodes has one
 * about every four seconds. */
#define TIME_PER_TURN (4 * MILLISECOND)
#define TICK (10 * MILLISECOND)

enum {
    CHANGES_PER_TURN = 16,
    TURNS_AT_ONCE_MAX = 250,
};

static void release(struct pacer *pacer, int64_t count)
{
    for (struct deferred *turn; count > 0 && (turn = list_head(&pacer->waiting, struct deferred, link));
         count--) {
        link_remove(&turn->link);
        defer(turn, turn->call);
    }
}

static void on_tick(struct timer *timer)
{
    struct pacer *pacer = CONTAINER_OF(timer, struct pacer, timer);
    nanos now = clock_monotonic();
    int64_t earned = (now - pacer->released_at) / TIME_PER_TURN + pacer->changes / CHANGES_PER_TURN;
    release(pacer, pacer->is_behind ? MIN(earned, TURNS_AT_ONCE_MAX) : TURNS_AT_ONCE_MAX);
    pacer->released_at = now;
    pacer->changes = 0;
    if (list_first(&pacer->waiting))
        timer_set_after(timer, pacer->is_behind ? TICK : 0, on_tick);
}

void pacer_admit(struct pacer *pacer, struct deferred *turn, void (*call)(struct deferred *))
{
    turn->call = call;
    if (!pacer->is_behind && !list_first(&pacer->waiting)) {
        call(turn);
        return;
    }
    list_append(&pacer->waiting, &turn->link);
    if (!timer_is_set(&pacer->timer)) {
        pacer->released_at = clock_monotonic();
        pacer->changes = 0;
        timer_set_after(&pacer->timer, TICK, on_tick);
    }
}

void pacer_clear(struct pacer *pacer)
{
    release(pacer, INT64_MAX);
    timer_stop(&pacer->timer);
    pacer->is_behind = false;
}
