#include "catalog/dns/forward.h"

#include "base/entropy.h"
#include "base/file.h"
#include "catalog/dns/message.h"
#include "net/loop.h"
#include "net/stream.h"

#include <errno.h>
#include <string.h>

#define RECURSOR_TIMEOUT (2 * SECOND)

enum {
    DEFAULT_PORT = 53,
    ID_BYTES = 2,
    SERVER_FAILURE = 2,
    REFUSED = 5
};

struct dns_forward {
    const struct recursors *recursors;
    size_t tried;
    bool over_tcp;
    struct buf query; /* With an ID of our own, since the client's may be easy to guess. */
    char client_id[ID_BYTES];

    int fd;
    struct fd_watch watch;
    struct stream *stream;
    struct timer timeout;

    void (*done)(void *context, const struct buf *reply);
    void *context;
};

int recursors_parse(const struct strlist *addresses, struct recursors *out, struct error *err)
{
    vec_each (address, addresses) {
        AUTO(free_text) char *host = NULL;
        struct recursor recursor = {.port = DEFAULT_PORT};
        if (!host_port_split(text_or_empty(*address), &host, &recursor.port) || !ip_parse(host, &recursor.ip))
            return error_of_kind(err, ERROR_INVALID, "\"%s\" is not an IP address, with or without a port",
                                 text_or_empty(*address));
        vec_push(out, recursor);
    }
    return 0;
}

void dns_stream_write(struct stream *stream, const struct buf *message)
{
    AUTO(buf_clear) struct buf framed = {0};
    buf_add(&framed, (uint8_t[]){(uint8_t)(message->len >> 8), (uint8_t)message->len}, 2);
    buf_add(&framed, message->data, message->len);
    stream_write(stream, framed.data, framed.len);
}

bool dns_stream_read(struct stream *stream, struct buf *message)
{
    size_t available;
    const uint8_t *input = (const uint8_t *)stream_input(stream, &available);
    size_t len = available < 2 ? 0 : (size_t)input[0] << 8 | input[1];
    if (available < len + 2)
        return false;
    buf_add(message, input + 2, len);
    stream_consume(stream, len + 2);
    return true;
}

static void hang_up(struct dns_forward *forward)
{
    fd_watch_stop(&forward->watch);
    close_fd(&forward->fd);
    stream_free(TAKE(forward->stream));
    timer_stop(&forward->timeout);
}

void dns_forward_cancel(struct dns_forward *forward)
{
    hang_up(forward);
    buf_clear(&forward->query);
    free(forward);
}

static void finish(struct dns_forward *forward, const struct buf *reply)
{
    forward->done(forward->context, reply);
    dns_forward_cancel(forward);
}

static void try_next(struct timer *timeout);

static void take_reply(struct dns_forward *forward, struct buf *reply)
{
    if (reply->len < DNS_HEADER_BYTES || memcmp(reply->data, forward->query.data, ID_BYTES) != 0)
        return;
    int code = reply->data[3] & 0x0f;
    if ((code == SERVER_FAILURE || code == REFUSED) && forward->tried < forward->recursors->len) {
        try_next(&forward->timeout);
        return;
    }
    memcpy(reply->data, forward->client_id, ID_BYTES);
    finish(forward, reply);
}

static void on_datagram(struct fd_watch *watch, UNUSED unsigned events)
{
    struct dns_forward *forward = CONTAINER_OF(watch, struct dns_forward, watch);
    AUTO(buf_clear) struct buf reply = {0};
    ssize_t len = recv(forward->fd, buf_reserve(&reply, DNS_MESSAGE_MAX_BYTES), DNS_MESSAGE_MAX_BYTES, 0);
    buf_grow(&reply, (size_t)MAX(len, 0));
    if (len >= 0)
        take_reply(forward, &reply);
    else if (errno != EAGAIN && errno != EINTR)
        try_next(&forward->timeout);
}

static void on_readable(struct stream *stream, void *context)
{
    AUTO(buf_clear) struct buf reply = {0};
    if (dns_stream_read(stream, &reply))
        take_reply(context, &reply);
}

static void on_closed(UNUSED struct stream *stream, UNUSED const struct net_failure *failure, void *context)
{
    try_next(&((struct dns_forward *)context)->timeout);
}

static bool ask(struct dns_forward *forward, const struct recursor *recursor)
{
    static const struct stream_handler handler = {.readable = on_readable, .closed = on_closed};
    if (forward->over_tcp) {
        struct ip_text host = ip_text(&recursor->ip);
        forward->stream = stream_connect(&(struct stream_target){.host = host.text, .port = recursor->port},
                                         &handler, forward);
        stream_limit_input(forward->stream, DNS_MESSAGE_MAX_BYTES + 2);
        dns_stream_write(forward->stream, &forward->query);
        return true;
    }
    /* A socket of its own gives each query a port that is hard to guess. */
    struct sockaddr_storage address;
    socklen_t len = ip_to_sockaddr(&recursor->ip, recursor->port, &address);
    forward->fd = socket(recursor->ip.family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (forward->fd < 0 || connect(forward->fd, (struct sockaddr *)&address, len) < 0 ||
        send(forward->fd, forward->query.data, forward->query.len, 0) < 0)
        return false;
    fd_watch_start(&forward->watch, forward->fd, FD_READABLE, on_datagram);
    return true;
}

static void try_next(struct timer *timeout)
{
    struct dns_forward *forward = CONTAINER_OF(timeout, struct dns_forward, timeout);
    hang_up(forward);
    if (forward->tried == forward->recursors->len) {
        finish(forward, NULL);
        return;
    }
    entropy_fill(forward->query.data, ID_BYTES);
    bool asked = ask(forward, &forward->recursors->items[forward->tried++]);
    timer_set_after(timeout, asked ? RECURSOR_TIMEOUT : 0, try_next);
}

struct dns_forward *dns_forward_start(const struct recursors *recursors, const void *query, size_t len,
                                      bool over_tcp, void (*done)(void *context, const struct buf *reply),
                                      void *context)
{
    struct dns_forward *forward = NEW(struct dns_forward);
    *forward = (struct dns_forward){
        .recursors = recursors, .over_tcp = over_tcp, .fd = -1, .done = done, .context = context};
    buf_add(&forward->query, query, len);
    memcpy(forward->client_id, query, ID_BYTES);
    timer_set_after(&forward->timeout, 0, try_next);
    return forward;
}
