/* One request and its reply, on a connection from the pool. */
#include "net/http_pool.h"

#include "base/utf8.h"
#include "net/http_writer.h"
#include "net/socket.h"

#include <errno.h>

#define DEFAULT_TIMEOUT (30 * SECOND)
#define DEFAULT_MAX_BODY_BYTES ((size_t)64 * 1024 * 1024)
#define QUOTED_BODY_BYTES 800

void http_response_clear(struct http_response *response)
{
    http_pairs_clear(&response->headers);
    buf_clear(&response->body);
    stream_free(response->upgraded);
    *response = (struct http_response){0};
}

int http_response_check(const struct http_response *response, struct error *err)
{
    if (response->status / 100 == 2)
        return 0;
    AUTO(free_text)
    char *start = mem_dup(buf_text(&response->body), MIN(response->body.len, QUOTED_BODY_BYTES));
    AUTO(buf_clear) struct buf said = {0};
    buf_add_printable(&said, text_or(text_trim(start), http_status_text(response->status)));
    return error_of_kind(err, http_error_of_status(response->status), "status %d: %s", response->status,
                         buf_text(&said));
}

static void call_free(struct http_call *call)
{
    http_response_clear(&call->response);
    http_reader_free(call->reader);
    buf_clear(&call->request);
    free(call->refusal);
    free(call);
}

void http_call_cancel(struct http_call *call)
{
    if (!call || !call->client)
        return;
    timer_stop(&call->timer);
    pool_release(call, false);
    if (!call->in_callback)
        call_free(call);
}

static bool connection_is_reusable(struct http_call *call)
{
    size_t surplus;
    stream_input(call->stream, &surplus);
    return call->reader->keep_alive && !call->response.upgraded && surplus == 0 &&
           !stream_unsent(call->stream);
}

/* The call leaves its client first, so that `done` may do anything to that. */
static void finish(struct http_call *call, const struct net_failure *failure)
{
    timer_stop(&call->timer);
    if (!failure) {
        call->response.body = call->reader->body;
        call->reader->body = (struct buf){0};
        call->response.upgraded = call->response.status == 101 ? call->stream : NULL;
        stream_resume(call->stream);
    }
    pool_release(call, !failure && connection_is_reusable(call));
    call->done(&call->response, failure, call->context);
    call_free(call);
}

static void on_timeout(struct timer *timer)
{
    struct http_call *call = CONTAINER_OF(timer, struct http_call, timer);
    struct net_failure failure;
    if (call->refusal)
        failure = *call->refusal;
    else if (call->stream)
        stream_blame(call->stream, ETIMEDOUT, NULL, &failure);
    else
        net_failure_set(&failure, NET_CONNECT, call->client->peer, ETIMEDOUT,
                        "timed out waiting for one of our connections to be free");
    finish(call, &failure);
}

static void take_head(struct http_call *call)
{
    call->response.status = call->reader->status;
    call->response.headers = call->reader->headers;
    call->reader->headers = (struct http_pairs){0};
    buf_clear(&call->request);
    call->streaming = call->handler && call->response.status / 100 == 2;
    if (call->streaming) {
        timer_stop(&call->timer);
        call->reader->max_body_bytes = SIZE_MAX;
    }
}

/* False if the owner cancelled the call, which is then gone. */
static bool pass_on(struct http_call *call, enum http_progress progress)
{
    struct buf *body = &call->reader->body;
    call->in_callback = true;
    if (progress == HTTP_GOT_HEAD && call->handler->head)
        call->handler->head(&call->response, call->context);
    else if (body->len > 0)
        call->handler->data(body->data, body->len, call->context);
    call->in_callback = false;
    buf_truncate(body, 0);
    if (call->client)
        return true;
    call_free(call);
    return false;
}

static void on_readable(struct stream *stream, void *context)
{
    struct http_call *call = context;
    struct error err;
    enum http_progress progress;
    do {
        progress = http_reader_take(call->reader, stream, &err);
        if (progress == HTTP_GOT_HEAD)
            take_head(call);
        if (call->streaming && !pass_on(call, progress))
            return;
    } while (progress == HTTP_GOT_HEAD && !call->paused);

    if (progress == HTTP_GOT_END) {
        finish(call, NULL);
    } else if (progress == HTTP_GOT_ERROR) {
        struct net_failure failure;
        stream_blame(stream, 0, err.message, &failure);
        if (err.kind == ERROR_TOO_LARGE)
            failure.error.kind = ERROR_TOO_LARGE;
        finish(call, &failure);
    }
}

static void on_closed(struct stream *stream, const struct net_failure *failure, void *context)
{
    struct http_call *call = context;
    struct error err;
    if (call->may_retry && !call->reader->started) {
        stream_free(stream);
        call_begin(call, pool_connect(call->client), false);
    } else if (failure || http_reader_close(call->reader, &err) == 0) {
        finish(call, failure);
    } else {
        struct net_failure cut_short;
        stream_blame(stream, 0, err.message, &cut_short);
        finish(call, &cut_short);
    }
}

static void on_connected(struct stream *stream, void *context)
{
    const struct http_call *call = context;
    if (!call->client->unix_path)
        socket_keep_alive(stream_fd(stream));
}

void call_begin(struct http_call *call, struct stream *stream, bool reused)
{
    static const struct stream_handler handler = {
        .connected = on_connected, .readable = on_readable, .closed = on_closed};
    call->stream = stream;
    call->may_retry = reused && call->idempotent;
    stream_set_handler(stream, &handler, call);
    stream_write(stream, call->request.data, call->request.len);
    if (call->paused)
        stream_pause(stream);
    if (!call->may_retry)
        buf_clear(&call->request);
}

struct http_call *http_call_start(struct http_client *client, const struct http_call_options *options,
                                  http_done *done, void *context)
{
    const char *method = text_or(options->method, "GET");
    bool is_head = text_equal(method, "HEAD");
    struct http_call *call = NEW(struct http_call);
    *call = (struct http_call){
        .reader = http_reader_new(is_head ? HTTP_READ_REPLY_TO_HEAD : HTTP_READ_REPLY,
                                  options->max_body_bytes ? options->max_body_bytes : DEFAULT_MAX_BODY_BYTES),
        .done = done,
        .context = context,
        .long_lived = options->long_lived,
        .idempotent = options->idempotent || is_head || text_equal(method, "GET"),
    };

    struct http_origin origin = {client->url.authority, client->url.target, &client->headers};
    struct error err;
    nanos timeout = options->timeout ? options->timeout : DEFAULT_TIMEOUT;
    if (http_write_request(&origin, options, &call->request, &err) < 0) {
        call->refusal = NEW(struct net_failure);
        *call->refusal = (struct net_failure){.layer = NET_CONNECT, .error = err};
        timeout = 0;
    }
    timer_set_after(&call->timer, timeout, on_timeout);
    pool_enqueue(client, call);
    return call;
}

struct http_call *http_call_stream(struct http_client *client, const struct http_call_options *options,
                                   const struct http_stream_handler *handler, void *context)
{
    struct http_call *call = http_call_start(client, options, handler->done, context);
    call->handler = handler;
    return call;
}

void http_call_pause(struct http_call *call)
{
    call->paused = true;
    if (call->stream)
        stream_pause(call->stream);
}

void http_call_resume(struct http_call *call)
{
    call->paused = false;
    if (call->stream)
        stream_resume(call->stream);
}

struct waiting {
    struct http_response *response;
    struct net_failure *failure;
    bool ended, failed;
};

static void end_waiting(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct waiting *waiting = context;
    waiting->ended = true;
    waiting->failed = failure != NULL;
    if (!failure) {
        *waiting->response = *response;
        *response = (struct http_response){0};
        if (waiting->response->upgraded)
            stream_set_handler(waiting->response->upgraded, NULL, NULL);
    } else if (waiting->failure) {
        *waiting->failure = *failure;
    }
}

int http_call_wait(struct http_client *client, const struct http_call_options *options,
                   struct http_response *response, struct net_failure *failure)
{
    struct waiting waiting = {response, failure};
    http_call_start(client, options, end_waiting, &waiting);
    while (!waiting.ended)
        loop_turn();
    return waiting.failed ? -1 : 0;
}
