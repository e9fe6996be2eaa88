#include "net/dial.h"

#include "base/file.h"
#include "net/errands.h"
#include "net/lookup.h"
#include "net/loop.h"
#include "net/shortage.h"
#include "net/socket.h"

#include <errno.h>
#include <string.h>

/* An address that does not answer must leave time for the others. */
#define MIN_ATTEMPT_TIME (2 * SECOND)

struct dial {
    char *host; /* Or the path of a unix socket. */
    uint16_t port;
    bool is_unix, speaks_first, uses_errands;
    struct buf *greeting;
    nanos deadline;

    struct lookup lookup;
    struct ip_list addresses;
    size_t tried;
    int fd;
    int code; /* Why the last attempt failed. */
    struct errand *errand;
    struct fd_watch watch;
    struct timer timer;
    struct deferred success;

    void (*done)(int fd, const struct net_failure *failure, void *context);
    void *context;
};

enum net_layer dial_layer(const struct dial *dial)
{
    return dial->is_unix || dial->addresses.len ? NET_CONNECT : NET_LOOKUP;
}

bool dial_waits_its_turn(const struct dial *dial)
{
    return dial->errand != NULL;
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    lookup_cancel(&dial->lookup);
    errand_cancel(dial->errand);
    fd_watch_stop(&dial->watch);
    timer_stop(&dial->timer);
    defer_cancel(&dial->success);
    close_fd(&dial->fd);
    vec_clear(&dial->addresses);
    free(dial->host);
    free(dial);
}

static void finish(struct dial *dial, int fd, const struct net_failure *failure)
{
    struct dial ended = *dial;
    dial_cancel(dial);
    ended.done(fd, failure, ended.context);
}

static void fail(struct dial *dial, const char *problem)
{
    enum net_layer layer = dial_layer(dial);
    AUTO(free_text)
    char *peer =
        dial->is_unix || layer == NET_LOOKUP ? text_dup(dial->host) : host_port_join(dial->host, dial->port);
    struct net_failure failure;
    net_failure_set(&failure, layer, peer, dial->code, problem);
    failure.is_shortage = layer == NET_LOOKUP ? shortage_is_present() : shortage_note(dial->code);
    finish(dial, -1, &failure);
}

static void try_next(struct dial *dial);

static void attempt_failed(struct timer *timer)
{
    struct dial *dial = CONTAINER_OF(timer, struct dial, timer);
    fd_watch_stop(&dial->watch);
    close_fd(&dial->fd);
    if (dial->tried < dial->addresses.len && clock_monotonic() < dial->deadline)
        try_next(dial);
    else
        fail(dial, NULL);
}

static void attempt_ended(struct fd_watch *watch, UNUSED unsigned events)
{
    struct dial *dial = CONTAINER_OF(watch, struct dial, watch);
    socklen_t len = sizeof dial->code;
    if (getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &dial->code, &len) < 0)
        dial->code = errno;
    if (dial->code == 0)
        finish(dial, take_fd(&dial->fd), NULL);
    else
        attempt_failed(&dial->timer);
}

static void attempt_succeeded(struct deferred *deferred)
{
    struct dial *dial = CONTAINER_OF(deferred, struct dial, success);
    finish(dial, take_fd(&dial->fd), NULL);
}

static nanos attempt_deadline(const struct dial *dial)
{
    if (dial->tried >= dial->addresses.len)
        return dial->deadline;
    nanos now = clock_monotonic();
    nanos share = (dial->deadline - now) / (nanos)(dial->addresses.len - dial->tried + 1);
    return MIN(dial->deadline, nanos_add(now, MAX(share, MIN_ATTEMPT_TIME)));
}

static void attempt_began(const struct connect_attempt *attempt, void *context)
{
    struct dial *dial = context;
    dial->errand = NULL;
    dial->fd = attempt->fd;
    dial->code = attempt->fd < 0 ? attempt->code : ETIMEDOUT;
    if (attempt->is_connected) {
        defer(&dial->success, attempt_succeeded);
    } else if (attempt->fd < 0) {
        timer_set(&dial->timer, 0, attempt_failed);
    } else {
        timer_set(&dial->timer, attempt_deadline(dial), attempt_failed);
        fd_watch_start(&dial->watch, dial->fd, FD_WRITABLE, attempt_ended);
    }
}

static void try_next(struct dial *dial)
{
    struct connect_attempt attempt = {.speaks_first = dial->speaks_first, .fd = -1};
    attempt.len = dial->is_unix
                      ? unix_to_sockaddr(dial->host, &attempt.address)
                      : ip_to_sockaddr(&dial->addresses.items[dial->tried++], dial->port, &attempt.address);
    timer_stop(&dial->timer);
    if (attempt.len == 0) {
        attempt.code = errno;
    } else if (dial->uses_errands) {
        dial->errand = errand_connect(&attempt, dial->greeting, attempt_began, dial);
        return;
    } else {
        socket_begin_connect(&attempt);
    }
    attempt_began(&attempt, dial);
}

static void looked_up(struct lookup *lookup, const struct ip_list *addresses, const char *problem)
{
    struct dial *dial = CONTAINER_OF(lookup, struct dial, lookup);
    if (problem) {
        dial->code = 0;
        fail(dial, problem);
        return;
    }
    vec_each (ip, addresses)
        vec_push(&dial->addresses, *ip);
    try_next(dial);
}

struct dial *dial_start(const struct stream_target *target, nanos deadline, bool uses_errands,
                        struct buf *output,
                        void (*done)(int fd, const struct net_failure *failure, void *context), void *context)
{
    struct dial *dial = NEW(struct dial);
    *dial = (struct dial){
        .host = text_dup(text_or(target->unix_path, text_or_empty(target->host))),
        .port = target->port,
        .is_unix = !text_is_empty(target->unix_path),
        .speaks_first = target->speaks_first,
        .uses_errands = uses_errands,
        .greeting = target->speaks_first && !target->tls ? output : NULL,
        .deadline = deadline,
        .fd = -1,
        .code = ETIMEDOUT,
        .done = done,
        .context = context,
    };
    struct ip ip;
    if (!dial->is_unix && ip_parse(dial->host, &ip))
        vec_push(&dial->addresses, ip);

    if (dial_layer(dial) == NET_CONNECT) {
        try_next(dial);
    } else {
        timer_set(&dial->timer, deadline, attempt_failed);
        lookup_start(&dial->lookup, dial->host, looked_up);
    }
    return dial;
}
