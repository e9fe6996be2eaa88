/* The process's one event loop, with its timers, deferred calls and watches.
 *
 * Everything in net/ is for the loop's thread only. The structs here are embedded in their owners
 * (find yours with CONTAINER_OF), are off when zeroed, and must not move or be freed while on.
 * Stopping is always harmless, and no callback follows it. A callback may free its own struct.
 * An idle loop never wakes up. */
#pragma once

#include "base/clock.h"
#include "base/list.h"

/* Also ignores SIGPIPE. Harmless when the loop exists already. */
void loop_init(void);
/* Returns after loop_stop, and only then. It may be run again. */
void loop_run(void);
void loop_stop(void);
/* Waits for something to happen, and handles it. Never call it from a callback. */
void loop_turn(void);
/* Waits for the workers' jobs, drops what is still closing, and frees the loop. */
void loop_finish(void);

struct timer {
    nanos deadline;
    size_t slot; /* In the loop's heap, counted from 1. */
    void (*fire)(struct timer *);
};

/* Calls `fire` once, when clock_monotonic() has reached `deadline`, and never before this returns.
 * It replaces an earlier setting. NANOS_NEVER stops the timer. */
void timer_set(struct timer *timer, nanos deadline, void (*fire)(struct timer *));
void timer_set_after(struct timer *timer, nanos delay, void (*fire)(struct timer *));
void timer_stop(struct timer *timer);
/* False again by the time it fires. */
bool timer_is_set(const struct timer *timer);

struct deferred {
    struct link link;
    void (*call)(struct deferred *);
};

/* Calls `call` once, after the events that are ready in this turn and before the loop sleeps. Asking
 * again meanwhile changes nothing. What a deferred call itself defers runs in the next turn, without
 * sleeping, so work done in slices lets sockets and timers in between. */
void defer(struct deferred *deferred, void (*call)(struct deferred *));
void defer_cancel(struct deferred *deferred);
/* Calls `call` once, in loop_finish: for a module that has something process-wide to release. */
void defer_to_finish(struct deferred *deferred, void (*call)(struct deferred *));

enum fd_event {
    FD_READABLE = 1 << 0, /* Also at the end of input, and on an error. */
    FD_WRITABLE = 1 << 1,
};

struct fd_watch {
    int fd;
    void (*ready)(struct fd_watch *, unsigned events);
    struct event *event;
};

/* Calls `ready` in every turn in which one of `events` holds. It replaces an earlier setting. The
 * descriptor stays the caller's: stop the watch before closing it. Not for regular files. */
void fd_watch_start(struct fd_watch *watch, int fd, unsigned events,
                    void (*ready)(struct fd_watch *, unsigned events));
void fd_watch_stop(struct fd_watch *watch);

struct signal_watch {
    int signal;
    void (*caught)(struct signal_watch *);
    struct event *event;
};

/* Calls `caught` on the loop, each time the signal arrives. */
void signal_watch_start(struct signal_watch *watch, int signal, void (*caught)(struct signal_watch *));
void signal_watch_stop(struct signal_watch *watch);
