/* libevent's callbacks only note what happened; announce() alone calls the owner, in a fixed order. */
#include "net/stream.h"

#include "base/buf.h"
#include "net/dial.h"
#include "net/errands.h"
#include "net/loop_internal.h"
#include "net/tls_session.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#define CLOSE_STALL_TIME (30 * SECOND)
#define CLOSE_LINGER_TIME (5 * SECOND)
#define MAX_SINGLE_WRITE ((size_t)256 * 1024)

enum news {
    NEWS_CONNECTED = 1 << 0,
    NEWS_INPUT = 1 << 1,
    NEWS_DRAINED = 1 << 2,
    NEWS_END = 1 << 3,
};

struct stream {
    struct bufferevent *socket;
    SSL *session; /* The socket owns it. */
    struct opening *opening;
    char *peer;
    struct net_failure *failure;

    const struct stream_handler *handler;
    void *context;
    unsigned news;
    struct deferred announcement;
    struct timer timer; /* For the handshake, and then for closing. */

    size_t max_input;
    size_t unsent_at_last_look;
    struct link closing;
    bool connected, paused, reading;
    bool input_ended, output_ending, output_ended;
    bool announcing, freed;
    bool uses_errands;
};

/* What a stream needs only until it has a socket. */
struct opening {
    struct dial *dial;
    struct tls *tls;
    char *server_name;
    nanos deadline;
    struct buf output;
};

static struct list closing_streams;
static size_t closing_count;

static void end_opening(struct stream *stream)
{
    struct opening *opening = TAKE(stream->opening);
    if (!opening)
        return;
    dial_cancel(opening->dial);
    tls_unref(opening->tls);
    buf_clear(&opening->output);
    free(opening->server_name);
    free(opening);
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    end_opening(stream);
    if (stream->socket) {
        bufferevent_disable(stream->socket, EV_READ | EV_WRITE);
        if (stream->uses_errands && !stream->session)
            errand_close(stream_fd(stream));
        bufferevent_free(TAKE(stream->socket));
    }
    defer_cancel(&stream->announcement);
    timer_stop(&stream->timer);
    closing_count -= link_is_listed(&stream->closing);
    link_remove(&stream->closing);
    stream->freed = true;
    if (stream->announcing)
        return;
    free(stream->failure);
    free(stream->peer);
    free(stream);
}

static size_t input_len(const struct stream *stream)
{
    return stream->socket ? evbuffer_get_length(bufferevent_get_input(stream->socket)) : 0;
}

size_t stream_unsent(const struct stream *stream)
{
    if (stream->opening)
        return stream->opening->output.len;
    return stream->socket && !stream->output_ended
               ? evbuffer_get_length(bufferevent_get_output(stream->socket))
               : 0;
}

/* The watermark is ours: at its own, libevent 2.1.12 calls back without pause until input is consumed. */
static void update_reading(struct stream *stream)
{
    bool full = stream->max_input && input_len(stream) >= stream->max_input;
    bool wanted = !stream->paused && !full && !stream->input_ended;
    if (!stream->connected || !stream->socket || wanted == stream->reading)
        return;
    stream->reading = wanted;
    (wanted ? bufferevent_enable : bufferevent_disable)(stream->socket, EV_READ);
}

static bool take_news(struct stream *stream, enum news news)
{
    if (stream->freed || !stream->handler || !(stream->news & news))
        return false;
    stream->news &= ~(unsigned)news;
    return true;
}

static void announce(struct deferred *deferred)
{
    struct stream *stream = CONTAINER_OF(deferred, struct stream, announcement);
    stream->announcing = true;
    if (take_news(stream, NEWS_CONNECTED) && stream->handler->connected)
        stream->handler->connected(stream, stream->context);
    if (!stream->paused && take_news(stream, NEWS_INPUT) && input_len(stream) && stream->handler->readable)
        stream->handler->readable(stream, stream->context);
    if (take_news(stream, NEWS_DRAINED) && !stream_unsent(stream) && stream->handler->drained)
        stream->handler->drained(stream, stream->context);
    bool input_first = stream->connected && (stream->paused || stream->news & NEWS_INPUT);
    if (!input_first && take_news(stream, NEWS_END))
        stream->handler->closed(stream, stream->failure, stream->context);
    stream->announcing = false;

    if (stream->freed)
        stream_free(stream);
    else
        update_reading(stream);
}

static void add_news(struct stream *stream, unsigned news)
{
    stream->news |= news;
    defer(&stream->announcement, announce);
}

static void end_input(struct stream *stream, const struct net_failure *failure)
{
    if (stream->input_ended)
        return;
    stream->input_ended = true;
    if (failure)
        stream->failure = mem_dup(failure, sizeof *failure);
    add_news(stream, NEWS_END);
}

static void drop_output(struct stream *stream)
{
    stream->output_ended = true;
    if (stream->socket)
        bufferevent_disable(stream->socket, EV_WRITE);
}

static void fail(struct stream *stream, const struct net_failure *failure)
{
    if (stream->input_ended)
        add_news(stream, NEWS_DRAINED); /* The only way left to release an owner that waits to write. */
    drop_output(stream);
    end_input(stream, failure);
}

void stream_blame(const struct stream *stream, int code, const char *problem, struct net_failure *failure)
{
    enum net_layer layer = stream->connected ? NET_REPLY
                           : stream->opening ? dial_layer(stream->opening->dial)
                           : stream->session ? NET_TLS
                                             : NET_CONNECT;
    net_failure_set(failure, layer, text_or(stream->peer, "the peer"), code, problem);
    failure->is_shortage = stream->opening && dial_waits_its_turn(stream->opening->dial);
}

static void fail_with(struct stream *stream, int code, const char *problem)
{
    struct net_failure failure;
    stream_blame(stream, code, problem, &failure);
    fail(stream, &failure);
}

static void end_output_if_sent(struct stream *stream)
{
    if (!stream->output_ending || stream->output_ended || !stream->connected || stream_unsent(stream))
        return;
    if (stream->session) {
        SSL_shutdown(stream->session);
        ERR_clear_error();
    }
    shutdown(stream_fd(stream), SHUT_WR);
    stream->output_ended = true;
}

static void become_connected(struct stream *stream)
{
    stream->connected = true;
    if (!link_is_listed(&stream->closing))
        timer_stop(&stream->timer);
    update_reading(stream);
    end_output_if_sent(stream);
    if (stream->handler && stream->handler->connected)
        add_news(stream, NEWS_CONNECTED);
}

static void on_input(UNUSED struct bufferevent *socket, void *context)
{
    struct stream *stream = context;
    stream->news |= NEWS_INPUT;
    announce(&stream->announcement);
}

static void on_sent(UNUSED struct bufferevent *socket, void *context)
{
    end_output_if_sent(context);
    add_news(context, NEWS_DRAINED);
}

/* 0 if OpenSSL has no complaint of its own. libevent lists the newest first, among codes that are no errors.
 */
static unsigned long first_tls_error(struct stream *stream)
{
    unsigned long first = 0;
    for (unsigned long code; stream->session && (code = bufferevent_get_openssl_error(stream->socket));)
        if (ERR_GET_LIB(code) != 0 && !ERR_SYSTEM_ERROR(code))
            first = code;
    return first;
}

static void on_event(struct bufferevent *socket, short what, void *context)
{
    int code = errno;
    struct stream *stream = context;
    unsigned long tls_error = first_tls_error(stream);
    bool output_was_lost = stream->output_ended && !stream->output_ending;
    if (what & BEV_EVENT_CONNECTED) {
        become_connected(stream);
    } else if (tls_error) {
        /* In TLS 1.3, the refusal of a client's certificate comes after the handshake. */
        struct net_failure failure;
        net_failure_set(&failure, NET_TLS, text_or(stream->peer, "the peer"), 0,
                        tls_session_problem(stream->session, tls_error));
        fail(stream, &failure);
    } else if (!stream->connected) {
        fail_with(stream, 0, "the connection closed during the handshake");
    } else if (what & BEV_EVENT_WRITING && !stream->input_ended) {
        /* The peer may have said why before it left. Reading finds that, and then the end. */
        drop_output(stream);
        if (stream->reading)
            bufferevent_enable(socket, EV_READ);
    } else if (what & BEV_EVENT_EOF && !(what & BEV_EVENT_WRITING) && !output_was_lost) {
        end_input(stream, NULL);
        if (stream_unsent(stream))
            bufferevent_enable(socket, EV_WRITE); /* Over TLS, libevent has stopped both directions. */
    } else {
        fail_with(stream, code && code != EAGAIN ? code : ECONNRESET, NULL);
    }
}

static void attach(struct stream *stream, int fd, struct tls *tls, const char *server_name)
{
    if (!tls) {
        stream->socket =
            bufferevent_socket_new(loop_base(), fd, stream->uses_errands ? 0 : BEV_OPT_CLOSE_ON_FREE);
    } else if ((stream->session = tls_session_new(tls, server_name))) {
        enum bufferevent_ssl_state side =
            server_name ? BUFFEREVENT_SSL_CONNECTING : BUFFEREVENT_SSL_ACCEPTING;
        stream->socket =
            bufferevent_openssl_socket_new(loop_base(), fd, stream->session, side, BEV_OPT_CLOSE_ON_FREE);
    }
    if (!stream->socket) {
        close(fd);
        fail_with(stream, 0, server_name ? "the TLS server name is not valid" : "out of memory");
        return;
    }
    bufferevent_setcb(stream->socket, on_input, on_sent, on_event, stream);
    bufferevent_set_max_single_write(stream->socket, MAX_SINGLE_WRITE);
    bufferevent_enable(stream->socket, EV_READ);
    stream->reading = true;
}

static void handshake_timed_out(struct timer *timer)
{
    struct stream *stream = CONTAINER_OF(timer, struct stream, timer);
    fail_with(stream, ETIMEDOUT, NULL);
    bufferevent_free(TAKE(stream->socket));
    stream->session = NULL;
}

static void send_or_queue(struct stream *stream, const char *data, size_t len)
{
    if (!stream->socket || stream->output_ended || len == 0)
        return;
    /* Most writes fit in the kernel's buffer, and going there at once spares three system calls. */
    ssize_t sent = 0;
    if (!stream->session && !stream_unsent(stream))
        sent = send(stream_fd(stream), data, len, MSG_NOSIGNAL);
    size_t done = (size_t)MAX(sent, 0);
    if (done < len) {
        if (bufferevent_write(stream->socket, data + done, len - done) < 0)
            fail_with(stream, ENOMEM, NULL);
    } else if (!stream->handler || stream->handler->drained) {
        add_news(stream, NEWS_DRAINED);
    }
}

static void dialled(int fd, const struct net_failure *failure, void *context)
{
    struct stream *stream = context;
    struct opening *opening = TAKE(stream->opening);
    opening->dial = NULL;
    if (failure)
        fail(stream, failure);
    else
        attach(stream, fd, opening->tls, opening->server_name);
    send_or_queue(stream, opening->output.data, opening->output.len);

    if (stream->socket && !stream->session)
        become_connected(stream);
    else if (stream->socket && !link_is_listed(&stream->closing))
        timer_set(&stream->timer, opening->deadline, handshake_timed_out);
    stream->opening = opening;
    end_opening(stream);
}

struct stream *stream_connect(const struct stream_target *target, const struct stream_handler *handler,
                              void *context)
{
    struct stream *stream = NEW(struct stream);
    struct opening *opening = NEW(struct opening);
    *stream = (struct stream){.opening = opening, .handler = handler, .context = context};
    stream->peer = text_is_empty(target->unix_path)
                       ? host_port_join(text_or_empty(target->host), target->port)
                       : text_dup(target->unix_path);
    opening->tls = tls_ref(target->tls);
    if (target->tls)
        opening->server_name = text_dup(text_or(target->server_name, text_or_empty(target->host)));
    opening->deadline = target->timeout ? nanos_add(clock_monotonic(), target->timeout) : NANOS_NEVER;
    stream->uses_errands = target->is_brief && errands_would_pay();
    opening->dial =
        dial_start(target, opening->deadline, stream->uses_errands, &opening->output, dialled, stream);
    return stream;
}

struct stream *stream_adopt(int fd, struct tls *tls, const struct stream_handler *handler, void *context)
{
    struct stream *stream = NEW(struct stream);
    *stream = (struct stream){.handler = handler, .context = context};
    fcntl(fd, F_SETFL, O_NONBLOCK);
    attach(stream, fd, tls, NULL);
    if (stream->socket && !tls)
        become_connected(stream);
    return stream;
}

void stream_set_handler(struct stream *stream, const struct stream_handler *handler, void *context)
{
    stream->handler = handler;
    stream->context = context;
    unsigned news =
        stream->news | (input_len(stream) ? NEWS_INPUT : 0) | (stream->input_ended ? NEWS_END : 0);
    if (news)
        add_news(stream, news);
}

const char *stream_input(struct stream *stream, size_t *len)
{
    *len = input_len(stream);
    return *len ? (const char *)evbuffer_pullup(bufferevent_get_input(stream->socket), -1) : "";
}

void stream_consume(struct stream *stream, size_t len)
{
    if (len == 0)
        return;
    evbuffer_drain(bufferevent_get_input(stream->socket), len);
    update_reading(stream);
}

void stream_limit_input(struct stream *stream, size_t max_bytes)
{
    stream->max_input = max_bytes;
    update_reading(stream);
}

void stream_pause(struct stream *stream)
{
    stream->paused = true;
    update_reading(stream);
}

void stream_resume(struct stream *stream)
{
    if (!stream->paused)
        return;
    stream->paused = false;
    update_reading(stream);
    add_news(stream, NEWS_INPUT);
}

void stream_write(struct stream *stream, const void *data, size_t len)
{
    if (stream->opening)
        buf_add(&stream->opening->output, data, len);
    else
        send_or_queue(stream, data, len);
}

void stream_end_output(struct stream *stream)
{
    stream->output_ending = true;
    end_output_if_sent(stream);
}

int stream_fd(const struct stream *stream)
{
    return stream->socket ? bufferevent_getfd(stream->socket) : -1;
}

/* Closing a socket that has unread input resets it, and the peer may then lose our last words. So a closing
 * stream ends its output, and discards input until the peer ends too. */

static void close_if_stalled(struct timer *timer)
{
    struct stream *stream = CONTAINER_OF(timer, struct stream, timer);
    size_t unsent = stream_unsent(stream);
    if (unsent == stream->unsent_at_last_look) {
        stream_free(stream);
        return;
    }
    stream->unsent_at_last_look = unsent;
    timer_set_after(timer, unsent ? CLOSE_STALL_TIME : CLOSE_LINGER_TIME, close_if_stalled);
}

static void continue_closing(struct stream *stream, UNUSED void *context)
{
    if (stream->input_ended && !stream_unsent(stream)) {
        stream_free(stream);
        return;
    }
    stream->unsent_at_last_look = SIZE_MAX;
    close_if_stalled(&stream->timer);
}

static void discard_input(struct stream *stream, UNUSED void *context)
{
    stream_consume(stream, input_len(stream));
}

static void closing_ended(struct stream *stream, UNUSED const struct net_failure *failure, void *context)
{
    continue_closing(stream, context);
}

static void drop_closing_streams(UNUSED struct deferred *deferred)
{
    list_each (stream, &closing_streams, struct stream, closing)
        stream_free(stream);
}

void stream_limit_lingering(size_t most)
{
    list_each (stream, &closing_streams, struct stream, closing) {
        if (closing_count <= most)
            return;
        if (!stream->connected || !stream_unsent(stream))
            stream_free(stream);
    }
}

void stream_close(struct stream *stream)
{
    static const struct stream_handler closing = {
        .readable = discard_input, .drained = continue_closing, .closed = closing_ended};
    static struct deferred at_finish;
    if (!stream)
        return;
    defer_to_finish(&at_finish, drop_closing_streams);
    list_append(&closing_streams, &stream->closing);
    closing_count++;
    stream_set_handler(stream, &closing, NULL);
    stream_resume(stream);
    stream_end_output(stream);
    continue_closing(stream, NULL);
}
