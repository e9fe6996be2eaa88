/* A buffered byte stream over TCP, a unix socket or TLS.
 *
 * Callbacks run from the loop, never inside a call made here, and never after stream_free or
 * stream_close. Any of them may free the stream. */
#pragma once

#include "base/address.h"
#include "base/nanos.h"
#include "base/text.h"
#include "net/tls.h"

/* Where an exchange with a peer went wrong. */
enum net_layer {
    NET_LOOKUP,
    NET_CONNECT,
    NET_TLS,
    NET_REPLY, /* After connecting: the peer may have acted on what was sent. */
};

struct net_failure {
    enum net_layer layer;
    bool timed_out;
    /* "connect to 127.0.0.1:8500: Connection refused". ERROR_UNAVAILABLE, unless a size limit was passed
     * (ERROR_TOO_LARGE) or the request could not be sent as given (ERROR_INVALID). */
    struct error error;
    bool is_shortage; /* Of descriptors (see net/shortage.h) or time: the peer was never tried. */
};

/* "<the layer> <peer>: <problem>". A NULL `problem` is the meaning of `code`, an errno that may be 0. */
void net_failure_set(struct net_failure *failure, enum net_layer layer, const char *peer, int code,
                     const char *problem);

struct stream_target {
    const char *unix_path; /* If set, host and port are not used. */
    const char *host;      /* A name, or a bare address. Each of a name's addresses is tried in turn. */
    uint16_t port;
    struct tls *tls;         /* NULL for none. */
    const char *server_name; /* To send and verify, if not `host`. */
    nanos timeout;           /* For look-up, connecting and handshake together. 0 for none. */
    bool speaks_first;       /* It is written to at once, so the peer need not be woken before that. */
    bool is_brief; /* There may be thousands a second: see net/errands.h. `drained` may then not be called. */
};

struct stream;

/* All but `closed` may be NULL. */
struct stream_handler {
    void (*connected)(struct stream *stream, void *context);
    /* More input has come. What is not consumed stays, and is not announced again until more comes. */
    void (*readable)(struct stream *stream, void *context);
    /* All output has gone to the kernel. */
    void (*drained)(struct stream *stream, void *context);
    /* No more input will come; `failure` is NULL if the peer ended it in good order, and then writing may go
     * on. Called once, after `readable` has announced all input. The owner still frees the stream. */
    void (*closed)(struct stream *stream, const struct net_failure *failure, void *context);
};

/* Copies `target`, and borrows `handler`. Writing may begin at once. A failure goes to `closed`. */
struct stream *stream_connect(const struct stream_target *target, const struct stream_handler *handler,
                              void *context);
/* Takes over a connected socket. With `tls`, it is the server's side of a handshake. */
struct stream *stream_adopt(int fd, struct tls *tls, const struct stream_handler *handler, void *context);
/* For a new owner. Input that is waiting, and an end that has come, are announced to it. A NULL
 * `handler`, here or above, holds all news until there is one. */
void stream_set_handler(struct stream *stream, const struct stream_handler *handler, void *context);

/* Drops unsent output. Accepts NULL. */
void stream_free(struct stream *stream);
/* Frees the stream once its output is sent, or the peer has stalled for 30 s. Accepts NULL. */
void stream_close(struct stream *stream);
/* While more than `most` streams are closing, frees the oldest of those that only wait for their peer. */
void stream_limit_lingering(size_t most);

/* The input so far, in one piece. It is valid until stream_consume or the return to the loop. */
const char *stream_input(struct stream *stream, size_t *len);
void stream_consume(struct stream *stream, size_t len);
/* Reading stops while this much input is unconsumed. There is no limit at first. */
void stream_limit_input(struct stream *stream, size_t max_bytes);
/* While paused, nothing is read or announced, so an end goes unnoticed too. */
void stream_pause(struct stream *stream);
void stream_resume(struct stream *stream);

/* Buffers without bound: a steady writer looks at stream_unsent, and waits for `drained`. */
void stream_write(struct stream *stream, const void *data, size_t len);
size_t stream_unsent(const struct stream *stream);
/* Tells the peer, after the output so far, that no more will come. Reading goes on. */
void stream_end_output(struct stream *stream);

/* For a user whose own deadline has passed, or who finds fault with a reply: fills in the layer that the
 * stream has reached, and its peer. */
void stream_blame(const struct stream *stream, int code, const char *problem, struct net_failure *failure);

/* -1 until connected. For socket options, not for reading or writing. */
int stream_fd(const struct stream *stream);
