/* WebSocket messages over an upgraded HTTP connection. Pings are answered.
 *
 * Callbacks run from the loop, never inside a call made here, and never after websocket_close, which any
 * of them may call. A message is at most HTTP_MAX_BODY_BYTES. */
#pragma once

#include "net/http_client.h"
#include "net/http_server.h"

#define WEBSOCKET_NORMAL 1000
#define WEBSOCKET_BROKEN 1006 /* Never sent: the connection ended without a closing message. */
#define WEBSOCKET_FAILED 1011

struct websocket;

struct websocket_handler {
    void (*opened)(void *context); /* A client's handshake is done. May be NULL. */
    void (*message)(const char *data, size_t len, void *context);
    void (*drained)(void *context); /* All output has been sent. May be NULL. */
    /* The last call. `reason` is the peer's, or what went wrong. The owner still calls websocket_close. */
    void (*closed)(int code, const char *reason, void *context);
};

/* Ends the request. NULL if it was no WebSocket handshake, which has been refused. Borrows `handler`. */
struct websocket *websocket_accept(struct http_request *request, const struct websocket_handler *handler,
                                   void *context);
/* Sending may begin at once. A refused handshake goes to `closed`, with the reply's status and text. The
 * client must live until `opened` or websocket_close. `headers` may be NULL. */
struct websocket *websocket_connect(struct http_client *client, const char *target,
                                    const struct http_pairs *headers, const struct websocket_handler *handler,
                                    void *context);

/* Both always take the message. False means that 64 KiB were sent since the last `drained`: wait for the
 * next. */
bool websocket_send_text(struct websocket *socket, const char *text, size_t len);
bool websocket_send_binary(struct websocket *socket, const void *data, size_t len);
/* Stops reading. Messages that were already read may still come. */
void websocket_pause(struct websocket *socket);
void websocket_resume(struct websocket *socket);

/* Sends what is unsent and a closing message, and frees the socket. Accepts NULL, and a NULL `reason`. */
void websocket_close(struct websocket *socket, int code, const char *reason);
