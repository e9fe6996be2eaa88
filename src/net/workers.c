#include "net/workers.h"

#include "base/log.h"
#include "net/loop.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define STACK_BYTES ((size_t)256 * 1024)
#define MAX_LANE_THREADS 16

struct lane {
    const char *name;
    size_t max_threads;
    pthread_cond_t wake;
    struct list queue;
    size_t unfinished; /* Jobs queued or running. */
    size_t thread_count;
    pthread_t threads[MAX_LANE_THREADS];
};

static struct lane lanes[] = {
    [WORK_SYNC] = {"muster-sync", 1, PTHREAD_COND_INITIALIZER},
    [WORK_LOOKUP] = {"muster-lookup", MAX_LANE_THREADS, PTHREAD_COND_INITIALIZER},
    [WORK_SOCKETS] = {"muster-sockets", 1, PTHREAD_COND_INITIALIZER},
    [WORK_SLOW] = {"muster-work", 4, PTHREAD_COND_INITIALIZER},
};

/* Guards the lanes, and the two below it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list finished;
static bool ending;

static struct fd_watch doorbell;
static struct deferred at_finish;

static struct work *take_first(struct list *list)
{
    struct work *work = list_head(list, struct work, link);
    if (work) {
        link_remove(&work->link);
        work->queued = false;
    }
    return work;
}

static void *serve_lane(void *context)
{
    struct lane *lane = context;
    pthread_setname_np(pthread_self(), lane->name);
    pthread_mutex_lock(&lock);
    for (struct work *work; (work = take_first(&lane->queue)) || !ending;) {
        if (!work) {
            pthread_cond_wait(&lane->wake, &lock);
            continue;
        }
        pthread_mutex_unlock(&lock);
        work->run(work);
        pthread_mutex_lock(&lock);
        lane->unfinished--;
        list_append(&finished, &work->link);
        /* Rung without the lock, which the loop will want the moment that it wakes. */
        pthread_mutex_unlock(&lock);
        eventfd_write(doorbell.fd, 1);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* The bell has rung once for each finished job. Taking no more than that keeps a job that resubmits
 * itself from holding the loop. */
static void complete_jobs(struct fd_watch *watch, UNUSED unsigned events)
{
    eventfd_t count = 0;
    eventfd_read(watch->fd, &count);
    for (; count > 0; count--) {
        pthread_mutex_lock(&lock);
        struct work *work = take_first(&finished);
        pthread_mutex_unlock(&lock);
        if (work)
            work->done(work);
    }
}

static void add_thread(struct lane *lane)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setsigmask_np(&attributes, &all);
    int code = pthread_create(&lane->threads[lane->thread_count], &attributes, serve_lane, lane);
    pthread_attr_destroy(&attributes);
    if (code == 0) {
        lane->thread_count++;
    } else if (lane->thread_count == 0) {
        log_error("workers", "cannot start a thread: %s", strerror(code));
        abort();
    }
}

static void finish_with_loop(struct deferred *deferred);

static void prepare(void)
{
    /* With one arena, a busy loop and the disk's thread fight over it. More keep freed memory apart. */
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MXFAST, 0); /* Each large allocation would first merge all that these bins hold. */
    fd_watch_start(&doorbell, eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), FD_READABLE, complete_jobs);
    defer_to_finish(&at_finish, finish_with_loop);
}

void work_submit(struct work *work, enum work_lane lane_id, void (*run)(struct work *),
                 void (*done)(struct work *))
{
    if (!doorbell.event)
        prepare();
    struct lane *lane = &lanes[lane_id];
    *work = (struct work){.run = run, .done = done, .lane = lane_id, .queued = true};

    pthread_mutex_lock(&lock);
    list_append(&lane->queue, &work->link);
    if (++lane->unfinished > lane->thread_count && lane->thread_count < lane->max_threads)
        add_thread(lane);
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&lane->wake);
}

bool work_cancel(struct work *work)
{
    pthread_mutex_lock(&lock);
    bool was_queued = work->queued;
    if (was_queued) {
        work->queued = false;
        link_remove(&work->link);
        lanes[work->lane].unfinished--;
    }
    pthread_mutex_unlock(&lock);
    return was_queued;
}

static void join_threads(void)
{
    pthread_mutex_lock(&lock);
    ending = true;
    pthread_mutex_unlock(&lock);
    for (struct lane *lane = lanes; lane < lanes + ARRAY_LEN(lanes); lane++) {
        pthread_cond_broadcast(&lane->wake);
        while (lane->thread_count > 0)
            pthread_join(lane->threads[--lane->thread_count], NULL);
    }
    ending = false;
}

/* Blocks until every job has run, calls their `done`, and ends the threads. */
static void finish_with_loop(UNUSED struct deferred *deferred)
{
    if (!doorbell.event)
        return;
    /* A completion may submit more work. */
    for (join_threads(); list_first(&finished); join_threads())
        complete_jobs(&doorbell, FD_READABLE);
    fd_watch_stop(&doorbell);
    close(doorbell.fd);
    defer_cancel(&at_finish);
}
