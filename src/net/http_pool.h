/* The inside of the HTTP client: an endpoint, its idle connections, and the calls that wait for one. */
#pragma once

#include "net/http_client.h"
#include "net/http_reader.h"
#include "net/loop.h"
#include "net/url.h"

struct http_client {
    struct url url; /* Its target is the prefix of all paths. */
    char *unix_path, *server_name;
    char *peer; /* For messages. */
    struct tls *tls;
    struct http_pairs headers;
    nanos connect_timeout;
    struct stream *given; /* To use instead of connecting. */

    size_t max_connections;
    size_t busy, busy_long_lived;
    struct list idle;       /* Oldest first. */
    struct list waiting[2]; /* By `long_lived`. */
    struct list started;
};

struct http_call {
    struct link link;
    struct http_client *client; /* NULL once it has ended. */
    struct stream *stream;
    struct buf request;
    struct http_reader *reader;
    struct http_response response;
    struct timer timer;
    struct net_failure *refusal; /* Why it cannot be sent. */

    const struct http_stream_handler *handler; /* NULL unless streamed. */
    http_done *done;
    void *context;

    bool long_lived, idempotent;
    bool may_retry; /* It is idempotent, and on a connection that was used before. */
    bool streaming, paused, in_callback;
};

/* Calls call_begin when there is a connection for it, which may be at once. */
void pool_enqueue(struct http_client *client, struct http_call *call);
/* Takes the call out of the client, and keeps or closes its connection. */
void pool_release(struct http_call *call, bool reusable);
/* A new connection, without a handler. */
struct stream *pool_connect(struct http_client *client);

/* http_call.c */
void call_begin(struct http_call *call, struct stream *stream, bool reused);
