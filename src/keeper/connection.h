/* The keeper's socket, and framed connections to it. */
#pragma once

#include "base/list.h"
#include "keeper/watch.h"
#include "model/keeper_protocol.h"

struct connection;

struct connection_handler {
    /* False hangs up. */
    bool (*frame)(struct connection *, const struct keeper_frame *);
    void (*drained)(struct connection *); /* Output that had to wait has gone. May be NULL. */
    void (*closed)(struct connection *);  /* It is freed next. May be NULL. */
};

struct connection {
    const struct connection_handler *handler;
    void *owner;
    bool paused; /* Set by connection_pause. */
    struct buf input, output;
    struct watch watch;
};

/* Listens in the working directory, or on `inherited_fd` unless that is -1. New connections get `handler`. */
int connections_listen(const struct connection_handler *handler, int inherited_fd, struct error *err);
int connections_listener_fd(void);
/* Takes over a connected socket. */
void connection_open(int fd);
size_t connections_count(void);

/* Both accept NULL, and buffer what cannot go at once. */
void connection_send(struct connection *connection, enum keeper_frame_kind kind,
                     const struct keeper_message *message);
void connection_send_raw(struct connection *connection, enum keeper_frame_kind kind, const void *data,
                         size_t len);
void connection_send_failure(struct connection *connection, char *run, const struct error *err);
/* While paused nothing more is read, though a hang-up is noticed. */
void connection_pause(struct connection *connection, bool paused);
