/* The agent's connection to its keeper, which is started when there is none. */
#pragma once

#include "model/keeper_protocol.h"
#include "net/stream.h"

struct keeper_link_handler {
    /* On each new connection. Whatever was sent on the last may have been lost. */
    void (*ready)(void);
    void (*message)(enum keeper_frame_kind kind, const struct keeper_message *message);
    /* `err` is set once several attempts in a row have failed. Returns whether to try again. */
    bool (*lost)(const struct error *err);
};

/* Connects, unless that is done or under way. Borrows `handler`. */
void keeper_link_open(const struct keeper_link_handler *handler);
void keeper_link_close(void);
bool keeper_link_is_ready(void);
/* Dropped unless the link is ready. */
void keeper_link_send(enum keeper_frame_kind kind, const struct keeper_message *message);

/* One more connection to the keeper that is running. */
struct stream *keeper_connect(const struct stream_handler *handler, void *context, struct error *err);
void keeper_stream_send(struct stream *stream, enum keeper_frame_kind kind,
                        const struct keeper_message *message);
/* Passes each whole frame of the stream's input to `take`, until that returns false: the stream may then be
 * gone. Fails on a frame that is too long. */
int keeper_stream_read(struct stream *stream, bool (*take)(const struct keeper_frame *frame, void *context),
                       void *context);
