#include "net/errands.h"

#include "base/file.h"
#include "base/vec.h"
#include "net/loop.h"
#include "net/workers.h"

#include <unistd.h>

#define COUNTING_PERIOD (100 * MILLISECOND)
#define BATCH_GAP (5 * MILLISECOND)

enum {
    MANY_IN_A_PERIOD = 50
};

struct errand {
    /* The thread's, from when the batch leaves. */
    struct connect_attempt attempt;
    struct buf words;
    size_t sent;

    struct buf *greeting;
    void (*done)(const struct connect_attempt *attempt, void *context); /* NULL once cancelled. */
    void *context;
};

struct batch {
    struct work work;
    VEC(struct errand *) errands;
    VEC(int) closes;
};

static struct {
    nanos period_began;
    size_t in_this_period, in_last_period;

    struct batch *next;
    nanos last_left;
    struct timer timer;
    struct deferred end_of_turn, at_finish;
} errands;

bool errands_would_pay(void)
{
    nanos now = clock_monotonic(), passed = now - errands.period_began;
    if (passed >= COUNTING_PERIOD) {
        errands.in_last_period = passed < 2 * COUNTING_PERIOD ? errands.in_this_period : 0;
        errands.in_this_period = 0;
        errands.period_began = now;
    }
    return MAX(++errands.in_this_period, errands.in_last_period) > MANY_IN_A_PERIOD;
}

static void run_batch(struct work *work)
{
    struct batch *batch = CONTAINER_OF(work, struct batch, work);
    vec_each (fd, &batch->closes)
        close(*fd);
    vec_each (item, &batch->errands) {
        struct errand *errand = *item;
        socket_begin_connect(&errand->attempt);
        if (errand->attempt.is_connected && errand->words.len > 0)
            errand->sent =
                (size_t)MAX(send(errand->attempt.fd, errand->words.data, errand->words.len, MSG_NOSIGNAL), 0);
    }
}

static void end_batch(struct work *work)
{
    struct batch *batch = CONTAINER_OF(work, struct batch, work);
    vec_each (item, &batch->errands) {
        struct errand *errand = *item;
        if (errand->done && errand->sent > 0)
            buf_consume(errand->greeting, errand->sent);
        if (errand->done)
            errand->done(&errand->attempt, errand->context);
        else
            close_fd(&errand->attempt.fd);
        buf_clear(&errand->words);
        mem_free(errand);
    }
    vec_clear(&batch->errands);
    vec_clear(&batch->closes);
    free(batch);
}

static void send_batch(void)
{
    struct batch *batch = TAKE(errands.next);
    timer_stop(&errands.timer);
    defer_cancel(&errands.end_of_turn);
    if (!batch)
        return;
    size_t kept = 0;
    vec_each (item, &batch->errands) {
        struct errand *errand = *item;
        if (!errand->done) {
            mem_free(errand);
            continue;
        }
        if (errand->greeting)
            buf_add(&errand->words, errand->greeting->data, errand->greeting->len);
        batch->errands.items[kept++] = errand;
    }
    batch->errands.len = kept;
    errands.last_left = clock_monotonic();
    work_submit(&batch->work, WORK_SOCKETS, run_batch, end_batch);
}

static void on_timer(UNUSED struct timer *timer)
{
    send_batch();
}

static void on_deferred(UNUSED struct deferred *deferred)
{
    send_batch();
}

static struct batch *next_batch(void)
{
    if (errands.next)
        return errands.next;
    nanos due = errands.last_left + BATCH_GAP;
    if (due <= clock_monotonic())
        defer(&errands.end_of_turn, on_deferred);
    else
        timer_set(&errands.timer, due, on_timer);
    defer_to_finish(&errands.at_finish, on_deferred);
    return errands.next = NEW(struct batch);
}

struct errand *errand_connect(const struct connect_attempt *attempt, struct buf *greeting,
                              void (*done)(const struct connect_attempt *attempt, void *context),
                              void *context)
{
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){.attempt = *attempt, .greeting = greeting, .done = done, .context = context};
    struct batch *batch = next_batch();
    vec_push(&batch->errands, errand);
    return errand;
}

void errand_cancel(struct errand *errand)
{
    if (errand)
        errand->done = NULL;
}

void errand_close(int fd)
{
    struct batch *batch = next_batch();
    vec_push(&batch->closes, fd);
}
