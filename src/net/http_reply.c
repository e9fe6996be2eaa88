/* The ways to answer a request: at once, later, in pieces, or by handing over the connection. */
#include "net/http_connection.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define STREAM_ROOM ((uint64_t)64 * 1024)
#define STREAM_MAX_UNSENT ((size_t)16 * 1024 * 1024)
/* Up to here, copying a body behind its head is cheaper than a second write. */
#define MAX_JOINED_BODY ((size_t)32 * 1024)

static struct exchange *unanswered(struct http_request *request)
{
    struct exchange *exchange = exchange_of(request);
    assert(exchange->state == EXCHANGE_HANDLING || exchange->state == EXCHANGE_HELD);
    return exchange;
}

static struct exchange *streaming(const struct http_request *request)
{
    struct exchange *exchange = exchange_of(request);
    assert(exchange->state == EXCHANGE_STREAMING);
    return exchange;
}

static void end(struct exchange *exchange)
{
    exchange->state = EXCHANGE_ENDED;
    connection_changed(exchange->connection);
}

void http_set_header(struct http_request *request, const char *name, const char *value)
{
    struct http_pairs *headers = &exchange_of(request)->reply_headers;
    http_headers_remove(headers, name);
    http_pairs_add(headers, name, value);
}

bool http_reply_has_header(const struct http_request *request, const char *name)
{
    return http_headers_get(&exchange_of(request)->reply_headers, name) != NULL;
}

void http_set_header_uint(struct http_request *request, const char *name, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    http_set_header(request, name, text);
}

static const char *date_text(void)
{
    static char text[40];
    static time_t written_at;
    time_t now = time(NULL);
    struct tm parts;
    if (now != written_at && gmtime_r(&now, &parts))
        strftime(text, sizeof text, "%a, %d %b %Y %H:%M:%S GMT", &parts);
    written_at = now;
    return text;
}

/* The framing is ours alone, whatever a handler copied from another server's reply. */
static void add_headers(struct buf *out, const struct http_pairs *headers,
                        const struct http_pairs *overriding)
{
    vec_each (header, headers)
        if (http_is_token(header->name) && http_header_is_end_to_end(header->name) &&
            !http_headers_get(overriding, header->name))
            http_add_header(out, header->name, header->value);
}

/* All but the framing and the empty line. */
static void add_head(struct buf *out, struct exchange *exchange, int status, const char *content_type)
{
    const struct http_pairs *own = &exchange->reply_headers;
    buf_reserve(out, 500);
    buf_add_text(out, "HTTP/1.1 ");
    buf_add_int(out, status);
    buf_add_char(out, ' ');
    buf_add_text(out, http_status_text(status));
    buf_add_text(out, "\r\n");
    if (content_type && !http_headers_get(own, "Content-Type"))
        http_add_header(out, "Content-Type", content_type);
    if (!http_headers_get(own, "Date"))
        http_add_header(out, "Date", date_text());
    add_headers(out, own, NULL);
    add_headers(out, &exchange->connection->server->reply_headers, own);

    if (status != 101 && exchange->connection->last_request)
        http_add_header(out, "Connection", "close");
    else if (status != 101 && !exchange->is_http_1_1)
        http_add_header(out, "Connection", "keep-alive");
}

void http_reply(struct http_request *request, int status, const char *content_type, const void *body,
                size_t len)
{
    struct exchange *exchange = unanswered(request);
    bool bodiless = status == 204 || status == 304;
    AUTO(buf_clear) struct buf out = {0};
    add_head(&out, exchange, status, content_type);
    if (!bodiless) {
        buf_add_text(&out, "Content-Length: ");
        buf_add_uint(&out, len);
        buf_add_text(&out, "\r\n");
    }
    buf_add_text(&out, "\r\n");

    if (bodiless || exchange->is_head)
        len = 0;
    if (len <= MAX_JOINED_BODY)
        buf_add(&out, body, len);
    connection_write(exchange->connection, out.data, out.len);
    if (len > MAX_JOINED_BODY)
        connection_write(exchange->connection, body, len);
    end(exchange);
}

void http_reply_text(struct http_request *request, int status, const char *format, ...)
{
    AUTO(buf_clear) struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    http_set_header(request, "X-Content-Type-Options", "nosniff"); /* The text may quote the request. */
    http_reply(request, status, "text/plain; charset=utf-8", text.data, text.len);
}

void http_reply_json_buf(struct http_request *request, int status, struct buf *json)
{
    if (http_query_flag(request, "pretty")) {
        struct buf indented = {0};
        json_indent(buf_text(json), json->len, &indented);
        buf_add_char(&indented, '\n');
        buf_clear(json);
        *json = indented;
    }
    http_reply(request, status, "application/json", json->data, json->len);
    buf_clear(json);
}

void http_reply_json(struct http_request *request, const struct type *type, const void *value,
                     unsigned json_flags)
{
    struct buf json = {0};
    json_encode(type, value, json_flags & ~(unsigned)JSON_PRETTY, &json);
    http_reply_json_buf(request, 200, &json);
}

void http_reply_error(struct http_request *request, const struct error *err)
{
    http_reply_text(request, http_status_of_error(err->kind), "%s", err->message);
}

void http_hold(struct http_request *request, void (*cancelled)(void *context), void *context)
{
    struct exchange *exchange = exchange_of(request);
    assert(exchange->state != EXCHANGE_ENDED);
    if (exchange->state == EXCHANGE_HANDLING)
        exchange->state = EXCHANGE_HELD;
    exchange->cancelled = cancelled;
    exchange->context = context;
}

void http_stream_start(struct http_request *request, int status, const char *content_type,
                       void (*refill)(void *context), void (*cancelled)(void *context), void *context)
{
    struct exchange *exchange = unanswered(request);
    struct http_connection *connection = exchange->connection;
    exchange->state = EXCHANGE_STREAMING;
    exchange->refill = refill;
    http_hold(request, cancelled, context);

    /* HTTP/1.0 has no chunks, so its body ends with the connection. */
    connection->last_request |= exchange->is_head || !exchange->is_http_1_1;
    AUTO(buf_clear) struct buf out = {0};
    add_head(&out, exchange, status, content_type);
    buf_add_text(&out, exchange->is_http_1_1 ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n");
    connection_write(connection, out.data, out.len);
    if (exchange->is_head) {
        connection->input_ended = true; /* As if the client had left, having all that it asked for. */
        connection_changed(connection);
    }
}

/* Counting from the last drain, not what is unsent, also keeps a quick reader from holding the loop. */
bool http_stream_has_room(const struct http_request *request)
{
    const struct exchange *exchange = streaming(request);
    const struct http_connection *connection = exchange->connection;
    return !connection->broken && !exchange->is_head &&
           connection->written - connection->written_at_drain < STREAM_ROOM;
}

static void write_chunk(struct exchange *exchange, const void *data, size_t len)
{
    if (exchange->is_head || exchange->connection->broken)
        return;
    if (!exchange->is_http_1_1) {
        connection_write(exchange->connection, data, len);
        return;
    }
    AUTO(buf_clear) struct buf chunk = {0};
    buf_reserve(&chunk, len + 24);
    buf_printf(&chunk, "%zx\r\n", len);
    buf_add(&chunk, data, len);
    buf_add_text(&chunk, "\r\n");
    connection_write(exchange->connection, chunk.data, chunk.len);
}

bool http_stream_write(struct http_request *request, const void *data, size_t len)
{
    struct exchange *exchange = streaming(request);
    if (stream_unsent(exchange->connection->stream) > STREAM_MAX_UNSENT) {
        exchange->connection->broken = true;
        connection_changed(exchange->connection);
    }
    if (len > 0)
        write_chunk(exchange, data, len);
    return http_stream_has_room(request);
}

void http_stream_end(struct http_request *request)
{
    struct exchange *exchange = streaming(request);
    write_chunk(exchange, "", 0);
    end(exchange);
}

void http_stream_abort(struct http_request *request)
{
    struct exchange *exchange = exchange_of(request);
    assert(exchange->state != EXCHANGE_ENDED);
    exchange->connection->last_request = true;
    end(exchange);
}

struct stream *http_upgrade(struct http_request *request, const char *protocol)
{
    struct exchange *exchange = unanswered(request);
    if (!http_headers_list(&request->headers, "Upgrade", protocol)) {
        http_reply_text(request, 426, "this route needs the header \"Upgrade: %s\"", protocol);
        return NULL;
    }
    AUTO(buf_clear) struct buf out = {0};
    add_head(&out, exchange, 101, NULL);
    http_add_header(&out, "Upgrade", protocol);
    buf_add_text(&out, "Connection: Upgrade\r\n\r\n");

    struct stream *stream = TAKE(exchange->connection->stream);
    timer_stop(&exchange->connection->timer);
    stream_limit_input(stream, 0);
    stream_write(stream, out.data, out.len);
    end(exchange);
    return stream;
}
