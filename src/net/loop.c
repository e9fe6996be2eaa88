#include "net/loop_internal.h"

#include "base/log.h"
#include "base/spare_blocks.h"

#include <errno.h>
#include <event2/event.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define TRIM_DELAY (5 * SECOND)
#define TURNS_BETWEEN_TRIMS 200000

static struct {
    struct event_base *base;
    struct list deferred, at_finish;
    bool stopping;
    struct timer trim;
    void *heap_end;
    unsigned turns_since_trim;
} loop;

/* Like running out of memory: no caller could carry on. */
static void require(bool done, const char *what)
{
    if (done)
        return;
    log_error("loop", "cannot %s: %s", what, strerror(errno));
    abort();
}

static void log_from_libevent(int severity, const char *message)
{
    log_at(severity == EVENT_LOG_ERR ? LOG_ERROR : LOG_DEBUG, "loop", "%s", message);
}

void loop_init(void)
{
    if (loop.base)
        return;
    signal(SIGPIPE, SIG_IGN);
    event_set_log_callback(log_from_libevent);

    struct event_config *config = event_config_new();
    require(config, "make the event loop");
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    loop.base = event_base_new_with_config(config);
    event_config_free(config);
    require(loop.base, "make the event loop");
    timers_init();
}

struct event_base *loop_base(void)
{
    loop_init();
    return loop.base;
}

static void call_deferred(struct link *link)
{
    struct deferred *deferred = CONTAINER_OF(link, struct deferred, link);
    link_remove(link);
    deferred->call(deferred);
}

static void run_deferred(void)
{
    /* What is deferred from here on lands behind the marker, and waits for the next turn. */
    static struct link marker;
    list_append(&loop.deferred, &marker);
    for (struct link *link; (link = list_first(&loop.deferred)) != &marker;)
        call_deferred(link);
    link_remove(&marker);
}

void loop_turn(void)
{
    struct event_base *base = loop_base();
    timers_arm();
    int flags = EVLOOP_ONCE | (list_first(&loop.deferred) ? EVLOOP_NONBLOCK : 0);
    require(event_base_loop(base, flags) >= 0, "wait for events");
    run_deferred();
}

static void trim(UNUSED struct timer *timer)
{
    spare_blocks_flush();
    malloc_trim(0);
    loop.heap_end = sbrk(0);
}

/* malloc gives back only the end of its heap, where one live block keeps all that a burst of work used. So
 * the rest is given back once the heap has stopped growing, and now and then while there is work. */
static void plan_trim(void)
{
    if (sbrk(0) == loop.heap_end && ++loop.turns_since_trim < TURNS_BETWEEN_TRIMS)
        return;
    loop.heap_end = sbrk(0);
    loop.turns_since_trim = 0;
    timer_set_after(&loop.trim, TRIM_DELAY, trim);
}

void loop_run(void)
{
#ifndef __SANITIZE_ADDRESS__ /* It would not see the use of a block that is kept. */
    spare_blocks_start();
#endif
    while (!loop.stopping) {
        loop_turn();
        plan_trim();
    }
    spare_blocks_stop();
    timer_stop(&loop.trim);
    loop.stopping = false;
}

void loop_stop(void)
{
    loop.stopping = true;
}

void loop_finish(void)
{
    for (struct link *link; (link = list_first(&loop.at_finish));)
        call_deferred(link);
    for (struct link *link; (link = list_first(&loop.deferred));)
        link_remove(link);
    if (loop.base) {
        timers_finish();
        event_base_free(TAKE(loop.base));
    }
    loop.stopping = false;
}

static void enlist(struct list *list, struct deferred *deferred, void (*call)(struct deferred *))
{
    deferred->call = call;
    if (!link_is_listed(&deferred->link))
        list_append(list, &deferred->link);
}

void defer(struct deferred *deferred, void (*call)(struct deferred *))
{
    enlist(&loop.deferred, deferred, call);
}

void defer_to_finish(struct deferred *deferred, void (*call)(struct deferred *))
{
    enlist(&loop.at_finish, deferred, call);
}

void defer_cancel(struct deferred *deferred)
{
    link_remove(&deferred->link);
}

static struct event *start_event(int fd, short what, event_callback_fn callback, void *context)
{
    struct event *event = event_new(loop_base(), fd, (short)(what | EV_PERSIST), callback, context);
    require(event && event_add(event, NULL) == 0, "watch for an event");
    return event;
}

static void on_fd(UNUSED int fd, short what, void *context)
{
    struct fd_watch *watch = context;
    watch->ready(watch, (what & EV_READ ? FD_READABLE : 0) | (what & EV_WRITE ? FD_WRITABLE : 0));
}

void fd_watch_start(struct fd_watch *watch, int fd, unsigned events,
                    void (*ready)(struct fd_watch *, unsigned events))
{
    fd_watch_stop(watch);
    short what = (short)((events & FD_READABLE ? EV_READ : 0) | (events & FD_WRITABLE ? EV_WRITE : 0));
    *watch = (struct fd_watch){.fd = fd, .ready = ready, .event = start_event(fd, what, on_fd, watch)};
}

void fd_watch_stop(struct fd_watch *watch)
{
    if (watch->event)
        event_free(TAKE(watch->event));
}

static void on_signal(UNUSED int signal, UNUSED short what, void *context)
{
    struct signal_watch *watch = context;
    watch->caught(watch);
}

void signal_watch_start(struct signal_watch *watch, int signal, void (*caught)(struct signal_watch *))
{
    signal_watch_stop(watch);
    *watch = (struct signal_watch){signal, caught, start_event(signal, EV_SIGNAL, on_signal, watch)};
}

void signal_watch_stop(struct signal_watch *watch)
{
    if (watch->event)
        event_free(TAKE(watch->event));
}
