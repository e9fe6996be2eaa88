/* The inside of the HTTP server, shared by its files. */
#pragma once

#include "base/dict.h"
#include "net/http_reader.h"
#include "net/loop.h"
#include "net/router.h"

struct http_server {
    struct http_server_options options; /* Its pointers lead to the copies below. */
    struct strlist allowed_hosts;
    struct http_pairs reply_headers;
    struct listener *listener;
    VEC(struct mount) mounts;
    bool (*gate)(struct http_request *request, void *context);
    void *gate_context;
    struct list connections;
    struct dict visitors; /* By address. */
};

enum exchange_state {
    EXCHANGE_HANDLING,
    EXCHANGE_HELD,
    EXCHANGE_STREAMING,
    EXCHANGE_ENDED,
};

/* A request and its reply. Once ended, it is freed from the loop, so never under its handler. */
struct exchange {
    struct http_request request;
    struct http_connection *connection;
    enum exchange_state state;
    void *route_context;
    struct http_pairs reply_headers;
    bool is_head, is_http_1_1;
    void (*cancelled)(void *context);
    void (*refill)(void *context);
    void *context;
};

/* What a connection holds of what all clients share. */
struct crowd_place {
    struct link in_visitor, in_wait, in_unread;
    nanos waiting_since, unread_since;
    size_t input_bytes, output_bytes;
};

struct http_connection {
    struct link link;
    struct http_server *server;
    struct stream *stream; /* NULL after an upgrade. */
    struct ip peer;
    struct crowd_place place;

    struct http_reader *reader; /* While a request is coming in. */
    struct exchange *exchange;
    struct deferred advance;
    struct timer timer;

    uint64_t written, written_at_drain, sent_at_last_look;
    bool last_request; /* Close after this reply. */
    bool input_ended;
    bool broken; /* Close without delay or courtesy. */
};

static inline struct exchange *exchange_of(const struct http_request *request)
{
    return CONTAINER_OF(request, struct exchange, request);
}

/* http_connection.c */
/* Takes the stream, and serves it or turns it away. */
void connection_open(struct http_server *server, struct stream *stream, const struct ip *peer);
/* Cancels its request, if one is open. */
void connection_free(struct http_connection *connection);
/* Replies without a request, and closes. */
void connection_refuse(struct http_connection *connection, int status, const char *message);
void connection_write(struct http_connection *connection, const void *data, size_t len);
/* Has the loop come back to the connection, after a change to its flags or its exchange's state. */
void connection_changed(struct http_connection *connection);

/* http_crowd.c */
enum connection_wait {
    WAIT_FOR_NOTHING,
    WAIT_FOR_REQUEST, /* For its first, or for the rest of one. */
    WAIT_IN_IDLENESS,
};

/* 0, or the status to refuse it with. It may close another connection to make room. */
int crowd_join(struct http_connection *connection, struct error *err);
void crowd_leave(struct http_connection *connection);
void crowd_note_wait(struct http_connection *connection, enum connection_wait wait);
/* More of an unfinished request has come. It may refuse any connection, this one too. */
void crowd_note_input(struct http_connection *connection, size_t bytes);
void crowd_note_output(struct http_connection *connection, size_t unsent);

/* http_guards.c: ERROR_DENIED for a request that the listener's options forbid. */
int server_check_guards(const struct http_server_options *options, const struct http_request *request,
                        struct error *err);

/* http_request.c: takes the message from the reader, even when it fails on the target. */
int request_fill(struct http_request *request, struct http_reader *reader, struct error *err);
void request_clear(struct http_request *request);

/* router.c: afterwards the exchange is held, streaming or ended. */
void route_exchange(struct exchange *exchange);
