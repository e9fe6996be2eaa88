/* The handshake is ours, and the framing wslay's. */
#include "net/websocket.h"

#include "base/encoding.h"
#include "base/entropy.h"
#include "base/utf8.h"

#include <openssl/sha.h>
#include <string.h>
#include <wslay/wslay.h>

#define SEND_ROOM ((size_t)64 * 1024)
#define MAX_UNSENT ((size_t)16 * 1024 * 1024)
#define MAX_REASON_BYTES 123

struct websocket {
    wslay_event_context_ptr frames;
    struct http_call *handshake;
    char *expected_accept;
    struct stream *stream;
    struct buf output; /* Frames that the stream has yet to be given. */
    size_t sent_since_drain;

    const struct websocket_handler *handler;
    void *context;
    char *peer_reason;
    bool paused, ended;
    bool receiving, closed_by_owner;
};

static char *accept_value(const char *key)
{
    AUTO(free_text) char *text = text_format("%s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key);
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)text, strlen(text), digest);
    struct buf value = {0};
    buf_add_base64(&value, digest, sizeof digest);
    return buf_take(&value);
}

static ssize_t give_input(wslay_event_context_ptr frames, uint8_t *into, size_t room, UNUSED int flags,
                          void *context)
{
    struct websocket *socket = context;
    size_t len = 0;
    const char *input = socket->closed_by_owner || socket->paused ? "" : stream_input(socket->stream, &len);
    if (len == 0) {
        wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    len = MIN(len, room);
    memcpy(into, input, len);
    stream_consume(socket->stream, len);
    return (ssize_t)len;
}

static ssize_t take_output(UNUSED wslay_event_context_ptr frames, const uint8_t *data, size_t len,
                           UNUSED int flags, void *context)
{
    buf_add(&((struct websocket *)context)->output, data, len);
    return (ssize_t)len;
}

static int make_mask(UNUSED wslay_event_context_ptr frames, uint8_t *mask, size_t len, UNUSED void *context)
{
    entropy_fill(mask, len);
    return 0;
}

static void on_message(UNUSED wslay_event_context_ptr frames,
                       const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    struct websocket *socket = context;
    const char *data = message->msg_length ? (const char *)message->msg : "";
    if (message->opcode == WSLAY_CONNECTION_CLOSE && message->msg_length > 2)
        text_replace(&socket->peer_reason, mem_dup(data + 2, message->msg_length - 2));
    if (!wslay_is_ctrl_frame(message->opcode) && !socket->closed_by_owner)
        socket->handler->message(data, message->msg_length, socket->context);
}

static const struct wslay_event_callbacks callbacks = {
    .recv_callback = give_input,
    .send_callback = take_output,
    .genmask_callback = make_mask,
    .on_msg_recv_callback = on_message,
};

static void flush(struct websocket *socket)
{
    wslay_event_send(socket->frames);
    if (!socket->stream)
        return;
    stream_write(socket->stream, socket->output.data, socket->output.len);
    buf_clear(&socket->output);
}

static void destroy(struct websocket *socket)
{
    http_call_cancel(socket->handshake);
    stream_close(socket->stream);
    wslay_event_context_free(socket->frames);
    buf_clear(&socket->output);
    free(socket->expected_accept);
    free(socket->peer_reason);
    free(socket);
}

static void report_end(struct websocket *socket, int code, const char *reason)
{
    if (socket->ended)
        return;
    socket->ended = true;
    if (socket->stream)
        stream_pause(socket->stream);
    AUTO(free_text) char *copy = text_dup(text_or_empty(reason)); /* The owner may free the original. */
    socket->handler->closed(code, copy, socket->context);
}

static void on_readable(struct stream *stream, void *context)
{
    struct websocket *socket = context;
    socket->receiving = true;
    int received = wslay_event_recv(socket->frames);
    socket->receiving = false;
    flush(socket);

    if (socket->closed_by_owner)
        destroy(socket);
    else if (wslay_event_get_close_received(socket->frames))
        report_end(socket, wslay_event_get_status_code_received(socket->frames), socket->peer_reason);
    else if (wslay_event_get_status_code_sent(socket->frames) == WSLAY_CODE_MESSAGE_TOO_BIG)
        report_end(socket, WSLAY_CODE_MESSAGE_TOO_BIG, "a message is larger than the limit of 4 MiB");
    else if (received < 0 || !wslay_event_get_read_enabled(socket->frames))
        report_end(socket, WSLAY_CODE_PROTOCOL_ERROR, "the peer broke the WebSocket protocol");
    else if (stream_unsent(stream) > MAX_UNSENT)
        report_end(socket, WEBSOCKET_BROKEN, "the peer has stopped reading");
}

static void on_drained(UNUSED struct stream *stream, void *context)
{
    struct websocket *socket = context;
    socket->sent_since_drain = 0;
    if (!socket->ended && socket->handler->drained)
        socket->handler->drained(socket->context);
}

static void on_closed(UNUSED struct stream *stream, const struct net_failure *failure, void *context)
{
    report_end(context, WEBSOCKET_BROKEN, failure ? failure->error.message : "the connection closed");
}

static void attach(struct websocket *socket, struct stream *stream)
{
    static const struct stream_handler handler = {
        .readable = on_readable, .drained = on_drained, .closed = on_closed};
    socket->stream = stream;
    stream_set_handler(stream, &handler, socket);
    if (socket->paused)
        stream_pause(stream);
    flush(socket);
}

static struct websocket *websocket_new(bool is_server, const struct websocket_handler *handler, void *context)
{
    struct websocket *socket = NEW(struct websocket);
    socket->handler = handler;
    socket->context = context;
    if ((is_server ? wslay_event_context_server_init
                   : wslay_event_context_client_init)(&socket->frames, &callbacks, socket) < 0)
        abort(); /* Out of memory. */
    wslay_event_config_set_max_recv_msg_length(socket->frames, HTTP_MAX_BODY_BYTES);
    return socket;
}

struct websocket *websocket_accept(struct http_request *request, const struct websocket_handler *handler,
                                   void *context)
{
    const char *key = http_header(request, "Sec-WebSocket-Key");
    if (text_is_empty(key) || !text_equal(http_header(request, "Sec-WebSocket-Version"), "13")) {
        http_set_header(request, "Sec-WebSocket-Version", "13");
        http_reply_text(request, 400, "this route needs a WebSocket handshake, of version 13");
        return NULL;
    }
    AUTO(free_text) char *accept = accept_value(key);
    http_set_header(request, "Sec-WebSocket-Accept", accept);
    struct stream *stream = http_upgrade(request, "websocket");
    if (!stream)
        return NULL;
    struct websocket *socket = websocket_new(true, handler, context);
    attach(socket, stream);
    return socket;
}

static void on_handshake(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct websocket *socket = context;
    socket->handshake = NULL;
    const char *accept = http_headers_get(&response->headers, "Sec-WebSocket-Accept");
    if (response->upgraded && text_equal(accept, socket->expected_accept)) {
        attach(socket, TAKE(response->upgraded));
        if (socket->handler->opened)
            socket->handler->opened(socket->context);
        return;
    }
    struct error err;
    if (failure)
        err = failure->error;
    else if (response->upgraded || http_response_check(response, &err) == 0)
        error_set(&err, "the server did not answer the WebSocket handshake");
    report_end(socket, WEBSOCKET_BROKEN, err.message);
}

struct websocket *websocket_connect(struct http_client *client, const char *target,
                                    const struct http_pairs *headers, const struct websocket_handler *handler,
                                    void *context)
{
    uint8_t nonce[16];
    entropy_fill(nonce, sizeof nonce);
    AUTO(buf_clear) struct buf key = {0};
    buf_add_base64(&key, nonce, sizeof nonce);

    /* A proxy passes on its own client's headers, handshake included. */
    AUTO(http_pairs_clear) struct http_pairs all = {0};
    http_pairs_add_all(&all, headers);
    http_headers_remove(&all, "Sec-WebSocket-Key");
    http_headers_remove(&all, "Sec-WebSocket-Version");
    http_headers_remove(&all, "Sec-WebSocket-Extensions");
    http_pairs_add(&all, "Sec-WebSocket-Key", key.data);
    http_pairs_add(&all, "Sec-WebSocket-Version", "13");

    struct websocket *socket = websocket_new(false, handler, context);
    socket->expected_accept = accept_value(key.data);
    struct http_call_options options = {.target = target, .headers = &all, .upgrade = "websocket"};
    socket->handshake = http_call_start(client, &options, on_handshake, socket);
    return socket;
}

static bool send_message(struct websocket *socket, uint8_t opcode, const void *data, size_t len)
{
    if (socket->ended)
        return false;
    wslay_event_queue_msg(socket->frames, &(struct wslay_event_msg){opcode, data, len});
    flush(socket);
    socket->sent_since_drain += len;
    return socket->sent_since_drain < SEND_ROOM;
}

bool websocket_send_text(struct websocket *socket, const char *text, size_t len)
{
    return send_message(socket, WSLAY_TEXT_FRAME, text, len);
}

bool websocket_send_binary(struct websocket *socket, const void *data, size_t len)
{
    return send_message(socket, WSLAY_BINARY_FRAME, data, len);
}

void websocket_pause(struct websocket *socket)
{
    socket->paused = true;
    if (socket->stream)
        stream_pause(socket->stream);
}

void websocket_resume(struct websocket *socket)
{
    socket->paused = false;
    if (socket->stream && !socket->ended)
        stream_resume(socket->stream);
}

void websocket_close(struct websocket *socket, int code, const char *reason)
{
    if (!socket)
        return;
    /* A proxy passes on the code that it got, but these two may not be sent. */
    if (code == WSLAY_CODE_NO_STATUS_RCVD || code == WEBSOCKET_BROKEN)
        code = code == WEBSOCKET_BROKEN ? WEBSOCKET_FAILED : WEBSOCKET_NORMAL;
    reason = text_or_empty(reason);
    size_t len = utf8_valid_length(reason, MIN(strlen(reason), MAX_REASON_BYTES));
    wslay_event_queue_close(socket->frames, (uint16_t)code, (const uint8_t *)reason, len);
    flush(socket);
    socket->closed_by_owner = true;
    if (!socket->receiving)
        destroy(socket);
}
