/* In place of the clocks, the event loop and the kernel's entropy. */
#include "base/entropy.h"
#include "base/log.h"
#include "net/loop_internal.h"
#include "net/workers.h"
#include "sim/world/judge.h"

#include <stdio.h>
#include <string.h>

#define EPOCH (1700000000 * SECOND)

enum {
    TURNS_MAX = 2000000
};

struct alarm {
    nanos at;
    uint64_t order;
    struct timer *timer;
    struct host *host;
};

struct world world;

/* So few that a search beats a heap. A timer's slot is its place here, from 1. */
static VEC(struct alarm) alarms;
static uint64_t alarms_set;

uint64_t below(uint64_t bound)
{
    return random_below(&world.random, bound);
}

bool chance(unsigned percent)
{
    return below(100) < percent;
}

nanos up_to(nanos most)
{
    return 1 + (nanos)below((uint64_t)most);
}

void entropy_fill(void *out, size_t len)
{
    for (size_t at = 0; at < len; at += sizeof(uint64_t)) {
        uint64_t word = random_next(&world.random);
        memcpy((char *)out + at, &word, MIN(sizeof word, len - at));
    }
}

void trace_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);
    printf("%10.4f %-7s %s\n", (double)world.now / SECOND, world.current->name, message);
}

void log_write(enum log_level level, const char *part, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);
    trace("[%s] %s: %s", log_level_name(level), part, message);
}

/* ---- Hosts and their clocks ---- */

struct host *host_enter(struct host *host)
{
    struct host *former = world.current;
    world.current = host;
    return former;
}

void host_leave(struct host **former)
{
    world.current = *former;
}

nanos host_monotonic(const struct host *host, nanos time)
{
    return time - host->booted_at;
}

nanos host_wall(const struct host *host, nanos time)
{
    return EPOCH + time + host->wall_offset;
}

nanos clock_monotonic(void)
{
    return world.current ? host_monotonic(world.current, world.now) : 0;
}

nanos clock_wall(void)
{
    return world.current ? host_wall(world.current, world.now) : EPOCH;
}

const char *clock_boot_id(void)
{
    return world.current->boot_id.text;
}

/* ---- Timers and deferred calls ---- */

void timer_set(struct timer *timer, nanos deadline, void (*fire)(struct timer *))
{
    if (deadline == NANOS_NEVER) {
        timer_stop(timer);
        return;
    }
    if (!timer->slot) {
        vec_add(&alarms);
        timer->slot = alarms.len;
    }
    timer->deadline = deadline;
    timer->fire = fire;
    nanos at = world.now + MIN(MAX(deadline - clock_monotonic(), 0), 1000 * HOUR);
    alarms.items[timer->slot - 1] = (struct alarm){at, alarms_set++, timer, world.current};
}

void timer_set_after(struct timer *timer, nanos delay, void (*fire)(struct timer *))
{
    timer_set(timer, nanos_add(clock_monotonic(), delay), fire);
}

void timer_stop(struct timer *timer)
{
    if (!timer->slot)
        return;
    struct alarm last = alarms.items[--alarms.len];
    alarms.items[timer->slot - 1] = last;
    last.timer->slot = timer->slot;
    timer->slot = 0;
}

bool timer_is_set(const struct timer *timer)
{
    return timer->slot != 0;
}

void host_after(struct host *host, struct timer *timer, nanos delay, void (*fire)(struct timer *))
{
    ON_HOST(host);
    timer_set_after(timer, delay, fire);
}

void defer(struct deferred *deferred, void (*call)(struct deferred *))
{
    deferred->call = call;
    if (!link_is_listed(&deferred->link))
        list_append(&world.current->deferred, &deferred->link);
}

void defer_cancel(struct deferred *deferred)
{
    link_remove(&deferred->link);
}

size_t host_pending(const struct host *host)
{
    size_t count = list_first(&host->deferred) != NULL;
    vec_each (alarm, &alarms)
        count += alarm->host == host;
    return count;
}

/* ---- The loop ---- */

static void run_deferred(struct host *host)
{
    ON_HOST(host);
    static struct link marker;
    list_append(&host->deferred, &marker);
    for (struct link *link; (link = list_first(&host->deferred)) != &marker;) {
        struct deferred *deferred = CONTAINER_OF(link, struct deferred, link);
        link_remove(link);
        deferred->call(deferred);
    }
    link_remove(&marker);
}

/* Only a store that is being closed turns the loop itself. */
void loop_turn(void)
{
    disk_humour(world.current->disk);
    run_deferred(world.current);
}

static struct alarm earliest_alarm(void)
{
    struct alarm earliest = {.at = NANOS_NEVER};
    vec_each (alarm, &alarms) {
        if (alarm->at > earliest.at)
            continue;
        alarm->at = MAX(alarm->at, alarm->host->paused_until);
        if (alarm->at < earliest.at || (alarm->at == earliest.at && alarm->order < earliest.order))
            earliest = *alarm;
    }
    return earliest;
}

static void turn(nanos end)
{
    bool was_busy = false;
    for (struct host *host = world.hosts; host < world.hosts + HOSTS_MAX; host++) {
        if (list_first(&host->deferred) && world.now >= host->paused_until) {
            run_deferred(host);
            was_busy = true;
        }
    }
    struct alarm next = earliest_alarm();
    world.now = was_busy ? world.now + 1 : MAX(world.now + 1, MIN(next.at, end));
    if (next.at > world.now)
        return;
    ON_HOST(next.host);
    timer_stop(next.timer);
    next.timer->fire(next.timer);
}

void world_run(nanos duration, uint64_t turns)
{
    for (nanos end = world.now + duration; world.now < end && turns > 0; turns--) {
        turn(end);
        if (++world.turns > TURNS_MAX)
            violate(AGENT_LEAVES_NOTHING, "something spins without waiting");
    }
}

void world_pass(nanos duration)
{
    world_run(duration, UINT64_MAX);
}

void loop_clear(void)
{
    vec_clear(&alarms);
}

/* ---- Every other way to a socket or a thread leads through these ---- */

static _Noreturn void lack_stand_in(const char *what)
{
    fprintf(stderr, "The product reached for %s: give it a stand-in in tests/sim/world.\n", what);
    abort();
}

struct event_base *loop_base(void)
{
    lack_stand_in("the real event loop");
}

void fd_watch_start(UNUSED struct fd_watch *watch, UNUSED int fd, UNUSED unsigned events,
                    UNUSED void (*ready)(struct fd_watch *, unsigned events))
{
    lack_stand_in("a descriptor");
}

void work_submit(UNUSED struct work *work, UNUSED enum work_lane lane, UNUSED void (*run)(struct work *),
                 UNUSED void (*done)(struct work *))
{
    lack_stand_in("a worker thread");
}
