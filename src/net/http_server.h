/* The HTTP/1.1 server: listeners, requests and replies. net/router.h says how a request finds its handler.
 *
 * A handler is given a whole request, and must do one of three things before it returns: reply, hold the
 * request (http_hold), or start a streamed reply. Every request has exactly one ending: either its owner
 * ends it (a reply, http_stream_end, http_stream_abort, http_upgrade), or its `cancelled` callback runs.
 * Do not use the request, or any text borrowed from it, after that. No call here runs a callback. */
#pragma once

#include "base/json.h"
#include "net/http.h"
#include "net/listener.h"
#include "net/stream.h"

struct http_server_options {
    struct listen_address address;
    struct tls *tls; /* NULL for plain HTTP. tls_swap on it takes effect for new connections. */

    /* 0 takes the default. */
    size_t max_body_bytes;             /* HTTP_MAX_BODY_BYTES */
    size_t max_connections_per_client; /* No limit. */
    nanos header_timeout;              /* 10 s, for a handshake and headers, and for a pause in a body. */
    nanos idle_timeout;                /* 5 minutes, between requests and for a reader that has stalled. */

    /* Refuses a write or an upgrade whose Origin header names another site than its Host header. */
    bool guard_origin;
    /* Refuses a Host other than an IP address, "localhost" or one of `allowed_hosts` ("*" is any). */
    bool guard_host;
    const struct strlist *allowed_hosts;

    const struct http_pairs *reply_headers; /* Added to every reply. */
};

struct http_server;

/* Copies `options`. Requests are handled from the next turn of the loop, so there is time to mount routes. */
struct http_server *http_server_open(const struct http_server_options *options, struct error *err);
uint16_t http_server_port(const struct http_server *server);
/* Serves a connection that was made some other way, such as one that this side dialled and upgraded. Takes
 * the stream. */
void http_server_adopt(struct http_server *server, struct stream *stream);
/* The same as http_server_open without a listener, for adopted connections only. */
struct http_server *http_server_new(const struct http_server_options *options);
/* Cancels the requests that are open, from within this call. Not from a handler. Accepts NULL. */
void http_server_close(struct http_server *server);

/* Read-only for handlers, but for the last members. */
struct http_request {
    enum http_verb method;
    const char *method_name; /* As sent: "HEAD", "PATCH". */
    char *target;            /* The path and query as sent, for forwarding. */
    char *path;              /* Decoded. */
    struct http_pairs query; /* Decoded. A bare flag has the value "". */
    struct http_pairs headers;
    struct buf body;
    struct ip peer;
    const struct route *route;
    struct http_pairs params; /* What the route's pattern captured, decoded. */

    /* For a mount's `before` hook to set. The first two are references to records, released with the request.
     */
    const void *identity;                        /* Tells the handler who is asking. */
    const void *admission;                       /* The hook's own. */
    bool (*judge)(struct http_request *request); /* See http_judge_again. */
    bool is_movable;                             /* The gate's: see http_server_move_requests. */
};

/* Each gives the first value, or NULL. */
const char *http_param(const struct http_request *request, const char *name);
const char *http_query(const struct http_request *request, const char *name);
const char *http_header(const struct http_request *request, const char *name);
/* Adds every value of a repeated parameter. */
void http_query_all(const struct http_request *request, const char *name, struct strlist *values);
/* True for "?name", and for any value that does not read as false. */
bool http_query_flag(const struct http_request *request, const char *name);
/* Parses a scalar (&type_uint, &type_duration, ...). `value` is left alone if the parameter is absent or
 * empty. The error is ERROR_INVALID, and names the parameter. */
int http_query_as(const struct http_request *request, const char *name, const struct type *type, void *value,
                  struct error *err);
/* The ?index= and ?wait= of a blocking query, which Nomad and Consul read alike. Without an index, it is 0.
 */
int http_query_blocking(const struct http_request *request, uint64_t *seen, nanos *wait, struct error *err);
/* The connection, to ask about TLS and the peer's certificate. */
const struct stream *http_request_stream(const struct http_request *request);

/* Decodes the body as json_decode does. On failure it has replied with 400: just return. */
bool http_decode_body(struct http_request *request, const struct type *type, unsigned json_flags,
                      void *value);

/* Sets a header of the reply to come, replacing one of that name. Control characters become spaces. */
void http_set_header(struct http_request *request, const char *name, const char *value);
bool http_reply_has_header(const struct http_request *request, const char *name);
void http_set_header_uint(struct http_request *request, const char *name, uint64_t value);

/* `content_type` may be NULL. The body is copied. */
void http_reply(struct http_request *request, int status, const char *content_type, const void *body,
                size_t len);
void http_reply_text(struct http_request *request, int status, const char *format, ...) PRINTF(3, 4);
/* 200, indented if the query has "pretty". */
void http_reply_json(struct http_request *request, const struct type *type, const void *value,
                     unsigned json_flags);
/* The same for compact JSON that is already written. Leaves `json` empty. */
void http_reply_json_buf(struct http_request *request, int status, struct buf *json);
/* The message as text, with the status of its kind: 500, 400, 404, 409, 403, 413 or 503. */
void http_reply_error(struct http_request *request, const struct error *err);

/* Keeps the request open after the handler returns. If the client hangs up or the server closes first,
 * `cancelled` runs, and the request is gone when it returns; it must not reply. Holding again replaces
 * the callback. There is no timeout: the owner sets a timer. */
void http_hold(struct http_request *request, void (*cancelled)(void *context), void *context);

/* Sends the headers of a reply whose body follows in chunks, and holds the request. `refill`, which may be
 * NULL, runs each time that all output has been sent, the headers included. A reply to HEAD is cancelled
 * after its headers. */
void http_stream_start(struct http_request *request, int status, const char *content_type,
                       void (*refill)(void *context), void (*cancelled)(void *context), void *context);
/* Always takes the data. False means that 64 KiB were written since the last `refill`: wait for the next. A
 * writer that carries on regardless is cancelled at 16 MiB. */
bool http_stream_write(struct http_request *request, const void *data, size_t len);
bool http_stream_has_room(const struct http_request *request);
void http_stream_end(struct http_request *request);
/* Closes the connection without the last chunk, so that the client sees a failure. */
void http_stream_abort(struct http_request *request);

/* Replies 101 with "Upgrade: <protocol>", and hands over the connection: give it a handler before
 * returning to the loop. If the request did not ask for that protocol, replies 426 and returns NULL. */
struct stream *http_upgrade(struct http_request *request, const char *protocol);
