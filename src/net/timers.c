/* Timers are a binary heap behind one timerfd. libevent's own are relative to a cached clock, take 128
 * bytes each, and when precise cost a system call in every turn. */
#include "net/loop_internal.h"

#include <sys/timerfd.h>
#include <unistd.h>

static struct {
    struct timer **heap; /* From index 1. */
    size_t len, capacity;
    struct fd_watch watch;
    nanos armed;
    nanos firing_up_to; /* 0, except while timers fire. */
} timers;

static void place(struct timer *timer, size_t slot)
{
    timers.heap[slot] = timer;
    timer->slot = slot;
}

/* Puts `timer` in the hole at `slot`, or as far above or below it as order demands. */
static void settle(struct timer *timer, size_t slot)
{
    for (; slot > 1 && timers.heap[slot / 2]->deadline > timer->deadline; slot /= 2)
        place(timers.heap[slot / 2], slot);
    for (size_t child; (child = 2 * slot) <= timers.len; slot = child) {
        if (child < timers.len && timers.heap[child + 1]->deadline < timers.heap[child]->deadline)
            child++;
        if (timers.heap[child]->deadline >= timer->deadline)
            break;
        place(timers.heap[child], slot);
    }
    place(timer, slot);
}

static size_t add_slot(void)
{
    if (++timers.len >= timers.capacity) {
        timers.capacity = MAX(64, 2 * timers.capacity);
        timers.heap = mem_resize(timers.heap, timers.capacity, sizeof(struct timer *));
    }
    return timers.len;
}

void timer_set(struct timer *timer, nanos deadline, void (*fire)(struct timer *))
{
    if (deadline == NANOS_NEVER) {
        timer_stop(timer);
        return;
    }
    /* A timer that keeps setting itself in the past must not hold the loop. */
    timer->deadline = MAX(deadline, timers.firing_up_to + 1);
    timer->fire = fire;
    settle(timer, timer->slot ? timer->slot : add_slot());
}

void timer_set_after(struct timer *timer, nanos delay, void (*fire)(struct timer *))
{
    timer_set(timer, nanos_add(clock_monotonic(), delay), fire);
}

void timer_stop(struct timer *timer)
{
    if (!timer->slot)
        return;
    struct timer *last = timers.heap[timers.len--];
    if (last != timer)
        settle(last, timer->slot);
    timer->slot = 0;
}

bool timer_is_set(const struct timer *timer)
{
    return timer->slot != 0;
}

static void fire_due(struct fd_watch *watch, UNUSED unsigned events)
{
    uint64_t expirations;
    if (read(watch->fd, &expirations, sizeof expirations) < 0)
        return;
    timers.armed = NANOS_NEVER;
    timers.firing_up_to = clock_monotonic();
    while (timers.len && timers.heap[1]->deadline <= timers.firing_up_to) {
        struct timer *timer = timers.heap[1];
        timer_stop(timer);
        timer->fire(timer);
    }
    timers.firing_up_to = 0;
}

/* An alarm that has become too early is left alone: most timers are timeouts, which move with every
 * request, and one needless wake-up is cheaper than a system call for each move. */
void timers_arm(void)
{
    if (!timers.len || timers.heap[1]->deadline >= timers.armed)
        return;
    timers.armed = timers.heap[1]->deadline;
    struct itimerspec when = {.it_value = {timers.armed / SECOND, timers.armed % SECOND}};
    timerfd_settime(timers.watch.fd, TFD_TIMER_ABSTIME, &when, NULL);
}

void timers_init(void)
{
    timers.armed = NANOS_NEVER;
    int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    fd_watch_start(&timers.watch, fd, FD_READABLE, fire_due);
}

void timers_finish(void)
{
    fd_watch_stop(&timers.watch);
    close(timers.watch.fd);
    while (timers.len)
        timer_stop(timers.heap[timers.len]);
    free(TAKE(timers.heap));
    timers.capacity = 0;
}
