#include "net/relay.h"

/* A reply of known length up to this is passed on whole, so that a failure in it can still be made good. */
#define WHOLE_MAX_BYTES ((uint64_t)1024 * 1024)
#define SPLICE_ROOM ((size_t)64 * 1024)

struct relay {
    struct http_request *request; /* NULL once it has ended. */
    struct http_call *call;
    const struct relay_handler *handler;
    void *context;
    struct buf body;
    bool is_streaming;
    struct stream *ends[2]; /* After an upgrade. */
};

bool relay_has_replied(const struct relay *relay)
{
    return relay->is_streaming || relay->ends[0];
}

void relay_cancel(struct relay *relay)
{
    if (!relay)
        return;
    if (relay->request && relay->is_streaming)
        http_stream_abort(relay->request);
    http_call_cancel(relay->call);
    stream_close(relay->ends[0]);
    stream_close(relay->ends[1]);
    buf_clear(&relay->body);
    free(relay);
}

static void end(void *context)
{
    struct relay *relay = context;
    struct relay was = *relay;
    relay->request = NULL;
    relay_cancel(relay);
    was.handler->ended(was.context);
}

static struct stream *other_end(const struct relay *relay, const struct stream *stream)
{
    return relay->ends[relay->ends[0] == stream];
}

static void on_splice_input(struct stream *stream, void *context)
{
    struct stream *to = other_end(context, stream);
    size_t len;
    const char *data = stream_input(stream, &len);
    stream_write(to, data, len);
    stream_consume(stream, len);
    if (stream_unsent(to) > SPLICE_ROOM)
        stream_pause(stream);
}

static void on_splice_drained(struct stream *stream, void *context)
{
    stream_resume(other_end(context, stream));
}

static void on_splice_closed(UNUSED struct stream *stream, UNUSED const struct net_failure *failure,
                             void *context)
{
    end(context);
}

static void splice_ends(struct relay *relay, struct http_response *response)
{
    static const struct stream_handler handler = {NULL, on_splice_input, on_splice_drained, on_splice_closed};
    struct http_request *request = TAKE(relay->request);
    relay->ends[0] = http_upgrade(request, text_or_empty(http_headers_get(&response->headers, "Upgrade")));
    if (!relay->ends[0]) {
        end(relay);
        return;
    }
    relay->ends[1] = TAKE(response->upgraded);
    stream_set_handler(relay->ends[0], &handler, relay);
    stream_set_handler(relay->ends[1], &handler, relay);
}

static void copy_headers(struct relay *relay, const struct http_response *response)
{
    vec_each (header, &response->headers)
        http_set_header(relay->request, header->name, header->value);
}

static void on_refill(void *context)
{
    const struct relay *relay = context;
    http_call_resume(relay->call);
}

static void on_head(const struct http_response *response, void *context)
{
    struct relay *relay = context;
    uint64_t len;
    if (response->status == 204 ||
        (text_to_uint(http_headers_get(&response->headers, "Content-Length"), &len) &&
         len <= WHOLE_MAX_BYTES))
        return;
    relay->is_streaming = true;
    copy_headers(relay, response);
    http_stream_start(relay->request, response->status, NULL, on_refill, end, relay);
}

static void on_data(const char *data, size_t len, void *context)
{
    struct relay *relay = context;
    if (!relay->is_streaming)
        buf_add(&relay->body, data, len);
    else if (!http_stream_write(relay->request, data, len))
        http_call_pause(relay->call);
}

static void on_done(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct relay *relay = context;
    const struct relay_handler *handler = relay->handler;
    relay->call = NULL;
    if (relay->is_streaming) {
        (failure ? http_stream_abort : http_stream_end)(relay->request);
        end(relay);
    } else if (failure || (handler->declines && handler->declines(response))) {
        void *owner = relay->context;
        relay_cancel(relay);
        handler->declined(owner, response, failure);
    } else if (response->upgraded) {
        copy_headers(relay, response);
        splice_ends(relay, response);
    } else {
        const struct buf *body = relay->body.len > 0 ? &relay->body : &response->body;
        copy_headers(relay, response);
        http_reply(relay->request, response->status, NULL, body->data, body->len);
        end(relay);
    }
}

struct relay *relay_start(struct http_request *request, struct http_client *client,
                          const struct http_pairs *own, nanos timeout, const struct relay_handler *handler,
                          void *context)
{
    static const struct http_stream_handler reply_handler = {on_head, on_data, on_done};
    /* Host and Origin were judged here, and would mean nothing to the next listener. */
    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    vec_each (header, &request->headers)
        if (!text_equal_nocase(header->name, "Host") && !text_equal_nocase(header->name, "Origin") &&
            !http_headers_get(own, header->name))
            http_pairs_add(&headers, header->name, header->value);
    http_pairs_add_all(&headers, own);

    bool upgrades = http_headers_list(&request->headers, "Connection", "upgrade");
    struct http_call_options options = {
        .method = request->method == METHOD_GET ? "GET" : request->method_name,
        .target = request->target,
        .headers = &headers,
        .content_type = "",
        .body = request->body.data,
        .body_len = request->body.len,
        .timeout = timeout,
        .upgrade = upgrades ? http_header(request, "Upgrade") : NULL,
    };
    struct relay *relay = NEW(struct relay);
    *relay = (struct relay){.request = request, .handler = handler, .context = context};
    relay->call = http_call_stream(client, &options, &reply_handler, relay);
    http_hold(request, end, relay);
    return relay;
}
