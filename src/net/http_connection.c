/* One connection to the server: reads requests one at a time, and ends each exactly once.
 *
 * It goes on reading while a request is open, since that is the only way to notice every kind of hang-up. */
#include "net/http_connection.h"

#include "base/log.h"

#include <string.h>

#define MAX_PIPELINED_BYTES ((size_t)64 * 1024)
#define SLOWEST_BYTES_PER_SECOND (16 * 1024)

static bool has_open_request(const struct http_connection *connection)
{
    return connection->exchange && connection->exchange->state != EXCHANGE_ENDED;
}

static void end_exchange(struct http_connection *connection)
{
    struct exchange *exchange = connection->exchange;
    if (!exchange)
        return;
    if (has_open_request(connection)) {
        exchange->state = EXCHANGE_ENDED;
        if (exchange->cancelled)
            exchange->cancelled(exchange->context);
    }
    request_clear(&exchange->request);
    http_pairs_clear(&exchange->reply_headers);
    free(TAKE(connection->exchange));
}

void connection_free(struct http_connection *connection)
{
    end_exchange(connection);
    (connection->broken ? stream_free : stream_close)(connection->stream);
    crowd_leave(connection);
    http_reader_free(connection->reader);
    defer_cancel(&connection->advance);
    timer_stop(&connection->timer);
    link_remove(&connection->link);
    free(connection);
}

static void drop_if_stalled(struct timer *timer)
{
    struct http_connection *connection = CONTAINER_OF(timer, struct http_connection, timer);
    uint64_t sent = connection->written - stream_unsent(connection->stream);
    if (sent == connection->sent_at_last_look) {
        connection->broken = true;
        connection_free(connection);
        return;
    }
    connection->sent_at_last_look = sent;
    timer_set_after(timer, connection->server->options.idle_timeout, drop_if_stalled);
}

void connection_write(struct http_connection *connection, const void *data, size_t len)
{
    connection->written += len;
    stream_write(connection->stream, data, len);
    size_t unsent = stream_unsent(connection->stream);
    crowd_note_output(connection, unsent);
    if (unsent && !timer_is_set(&connection->timer)) {
        connection->sent_at_last_look = connection->written - unsent;
        timer_set_after(&connection->timer, connection->server->options.idle_timeout, drop_if_stalled);
    }
}

static struct exchange *begin_exchange(struct http_connection *connection)
{
    timer_stop(&connection->timer);
    crowd_note_wait(connection, WAIT_FOR_NOTHING);
    connection->exchange = NEW(struct exchange);
    connection->exchange->connection = connection;
    connection->exchange->request.peer = connection->peer;
    return connection->exchange;
}

void connection_refuse(struct http_connection *connection, int status, const char *message)
{
    connection->last_request = true;
    http_reply_text(&begin_exchange(connection)->request, status, "%s", message);
}

static void on_timeout(struct timer *timer)
{
    struct http_connection *connection = CONTAINER_OF(timer, struct http_connection, timer);
    if (!connection->reader) {
        connection->broken = true;
        connection_free(connection);
        return;
    }
    struct time_text limit = duration_text(connection->server->options.header_timeout);
    AUTO(free_text)
    char *message =
        connection->reader->has_head
            ? text_format(
                  "the body paused for longer than the limit of %s, or fell that far behind 16 KiB a second",
                  limit.text)
            : text_format("the headers took longer than the limit of %s", limit.text);
    connection_refuse(connection, 408, message);
}

static void allow_time(struct http_connection *connection, nanos time)
{
    timer_set_after(&connection->timer, time, on_timeout);
}

static void handle_request(struct http_connection *connection)
{
    struct http_reader *reader = TAKE(connection->reader);
    struct exchange *exchange = begin_exchange(connection);
    exchange->is_head = strcmp(reader->method, "HEAD") == 0;
    exchange->is_http_1_1 = reader->is_http_1_1;
    connection->last_request |= !reader->keep_alive;

    struct error err;
    int filled = request_fill(&exchange->request, reader, &err);
    http_reader_free(reader);
    if (filled < 0 || server_check_guards(&connection->server->options, &exchange->request, &err) < 0)
        http_reply_error(&exchange->request, &err);
    else
        route_exchange(exchange);
}

static void invite_body(struct http_connection *connection)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    const struct http_reader *reader = connection->reader;
    if (reader->has_body && reader->is_http_1_1 &&
        http_headers_list(&reader->headers, "Expect", "100-continue"))
        connection_write(connection, go_on, sizeof go_on - 1);
}

/* A body that trickles in gains only the time that its bytes are worth. */
static void wait_for_more(struct http_connection *connection, size_t received)
{
    const struct http_reader *reader = connection->reader;
    if (reader->has_head) {
        nanos earned = (nanos)reader->body.len * SECOND / SLOWEST_BYTES_PER_SECOND;
        nanos from = MIN(clock_monotonic(), connection->place.waiting_since + earned);
        timer_set(&connection->timer, from + connection->server->options.header_timeout, on_timeout);
    }
    crowd_note_input(connection, received);
}

static void read_request(struct http_connection *connection)
{
    const struct http_server_options *options = &connection->server->options;
    size_t len;
    stream_input(connection->stream, &len);
    if (len == 0)
        return;
    if (!connection->reader) {
        allow_time(connection, options->header_timeout);
        crowd_note_wait(connection, WAIT_FOR_REQUEST);
        connection->reader = http_reader_new(HTTP_READ_REQUEST, options->max_body_bytes);
    }

    struct error err;
    enum http_progress progress;
    while ((progress = http_reader_take(connection->reader, connection->stream, &err)) == HTTP_GOT_HEAD)
        invite_body(connection);
    if (progress == HTTP_GOT_END)
        handle_request(connection);
    else if (progress == HTTP_GOT_ERROR)
        connection_refuse(connection,
                          err.kind != ERROR_TOO_LARGE    ? 400
                          : connection->reader->has_head ? 413
                                                         : 431,
                          err.message);
    else
        wait_for_more(connection, len);
}

/* To stop reading would hide a hang-up, so too long a queue of requests is dropped instead. The client
 * learns of it from the connection's end, as HTTP allows. */
static void limit_pipeline(struct http_connection *connection)
{
    size_t len;
    stream_input(connection->stream, &len);
    if (len < MAX_PIPELINED_BYTES)
        return;
    stream_consume(connection->stream, len);
    connection->last_request = true;
}

static void advance(struct deferred *deferred)
{
    struct http_connection *connection = CONTAINER_OF(deferred, struct http_connection, advance);
    if (connection->broken || !connection->stream ||
        (connection->input_ended && has_open_request(connection))) {
        connection_free(connection);
        return;
    }
    if (has_open_request(connection)) {
        limit_pipeline(connection);
        return;
    }
    end_exchange(connection);
    if (stream_unsent(connection->stream) && !connection->reader)
        return; /* A client that does not read its replies gets no more of them. */
    if (connection->last_request) {
        connection_free(connection);
        return;
    }

    if (!timer_is_set(&connection->timer)) {
        allow_time(connection, connection->server->options.idle_timeout);
        if (!connection->reader)
            crowd_note_wait(connection, WAIT_IN_IDLENESS);
    }
    read_request(connection);
    if (connection->input_ended) {
        connection->last_request |= !connection->exchange;
        connection_changed(connection);
    }
}

void connection_changed(struct http_connection *connection)
{
    defer(&connection->advance, advance);
}

static void on_readable(UNUSED struct stream *stream, void *context)
{
    advance(&((struct http_connection *)context)->advance);
}

static void on_drained(UNUSED struct stream *stream, void *context)
{
    struct http_connection *connection = context;
    struct exchange *exchange = connection->exchange;
    connection->written_at_drain = connection->written;
    crowd_note_output(connection, 0);
    if (connection->timer.fire == drop_if_stalled)
        timer_stop(&connection->timer);
    if (!has_open_request(connection))
        advance(&connection->advance);
    else if (exchange->state == EXCHANGE_STREAMING && exchange->refill && !connection->broken &&
             !exchange->is_head)
        exchange->refill(exchange->context);
}

static void on_closed(UNUSED struct stream *stream, const struct net_failure *failure, void *context)
{
    struct http_connection *connection = context;
    if (failure && failure->layer == NET_TLS)
        log_debug("http", "client %s: %s", ip_text(&connection->peer).text, failure->error.message);
    connection->input_ended = true;
    connection->broken |= failure != NULL;
    advance(&connection->advance);
}

void connection_open(struct http_server *server, struct stream *stream, const struct ip *peer)
{
    static const struct stream_handler handler = {
        .readable = on_readable, .drained = on_drained, .closed = on_closed};
    struct http_connection *connection = NEW(struct http_connection);
    *connection = (struct http_connection){.server = server, .stream = stream, .peer = *peer};
    list_append(&server->connections, &connection->link);
    stream_set_handler(stream, &handler, connection);
    stream_limit_input(stream, MAX_PIPELINED_BYTES);
    allow_time(connection, server->options.header_timeout);

    struct error err;
    int refusal = crowd_join(connection, &err);
    if (refusal) {
        connection_refuse(connection, refusal, err.message);
        connection_free(connection);
    }
}
