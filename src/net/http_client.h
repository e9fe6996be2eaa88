/* The HTTP/1.1 client. One client talks to one endpoint, and keeps its connections alive.
 *
 * Callbacks run from the loop: never before the call that asked for them returns, and never after
 * http_call_cancel or http_client_free. They may start calls, cancel calls and free the client.
 * Redirects are not followed. */
#pragma once

#include "net/http.h"
#include "net/stream.h"

struct http_client_options {
    /* "http://host:port", "https://host:port", "unix:///path", or "host:port", which is HTTPS if `tls` is
     * set. A path after the port goes before every request's. */
    const char *address;
    struct tls *tls;                  /* For HTTPS. NULL trusts the system's authorities. */
    const char *server_name;          /* To send and verify, if not the address's host. */
    const struct http_pairs *headers; /* Sent with each request that has none of that name. */
    /* Further calls wait their turn. 0 for 64. A quarter is kept for calls that are not `long_lived`. */
    size_t max_connections;
    nanos connect_timeout; /* 0 for 10 s. */
};

struct http_client;

/* Copies `options`, and does not connect yet. Fails on a bad address. */
struct http_client *http_client_new(const struct http_client_options *options, struct error *err);
/* For one call, on a connection that was made some other way. Takes the stream. */
struct http_client *http_client_over(struct stream *stream);
/* Cancels its calls. Accepts NULL. */
void http_client_free(struct http_client *client);
DEFINE_CLEANUP(free_http_client, struct http_client, http_client_free)

/* Nothing in it is kept. A method, target or header that could break the request's framing fails the call. */
struct http_call_options {
    const char *method; /* NULL for GET. */
    const char *target; /* The path and query, escaped: see http_add_path and http_add_query. */
    const struct http_pairs *headers;
    const char *content_type; /* Of a body. NULL for application/json, and "" for none. */
    const void *body;
    size_t body_len;

    /* From now until the reply is whole or, if streamed, until its headers. 0 for 30 s, or NANOS_NEVER. */
    nanos timeout;
    size_t max_body_bytes; /* Of a reply that is not streamed. 0 for 64 MiB. */
    bool long_lived;       /* A long poll, or a stream. */
    /* When a kept-alive connection turns out to be closed, with no byte of a reply, GET and HEAD are sent
     * once more on a new one. This allows it for another method. */
    bool idempotent;
    const char *upgrade; /* The protocol to ask for: "tcp", "websocket". */
};

struct http_response {
    int status;
    struct http_pairs headers;
    struct buf body;
    /* After a 101, the connection. To keep it, TAKE it and give it a handler before returning to the loop. */
    struct stream *upgraded;
};

void http_response_clear(struct http_response *response);
/* 0 for a 2xx. Otherwise "status 403: <the start of the body>", with the kind that the status stands for. */
int http_response_check(const struct http_response *response, struct error *err);

/* The end of a call, whose handle is then gone. `failure` is NULL if a whole reply came, of any status.
 * `response` is never NULL, and is cleared afterwards: take from it what should stay. */
typedef void http_done(struct http_response *response, const struct net_failure *failure, void *context);

struct http_call;

struct http_call *http_call_start(struct http_client *client, const struct http_call_options *options,
                                  http_done *done, void *context);

/* Only the body of a 2xx is streamed. Any other reply comes whole to `done`, and to nothing else. */
struct http_stream_handler {
    void (*head)(const struct http_response *response, void *context); /* May be NULL. */
    void (*data)(const char *data, size_t len, void *context);
    http_done *done;
};

/* Borrows `handler`. */
struct http_call *http_call_stream(struct http_client *client, const struct http_call_options *options,
                                   const struct http_stream_handler *handler, void *context);
/* Between these two there is no `data`, and the peer is held back. */
void http_call_pause(struct http_call *call);
void http_call_resume(struct http_call *call);

/* Accepts NULL. */
void http_call_cancel(struct http_call *call);

/* For the CLI and tests: turns the loop until the reply is whole, so never call it from a callback. On
 * success, whatever the status, the caller clears `response`. */
int http_call_wait(struct http_client *client, const struct http_call_options *options,
                   struct http_response *response, struct net_failure *failure);
