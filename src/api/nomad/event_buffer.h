/* A server's latest events, and the places of those who read them.
 *
 * Every reader walks the same list of frames, so none has a queue of its own. A frame is kept while it is
 * among the latest, for replay, or while a reader has yet to reach it; but never past EVENT_BUFFER_MAX_BYTES,
 * when the readers that are furthest behind are dropped. */
#pragma once

#include "api/nomad/event_topics.h"
#include "net/loop.h"
#include "store/store.h"

enum {
    EVENT_BUFFER_MAX_BYTES = 32 * 1024 * 1024,
    EVENT_FRAME_USUAL_BYTES = 16 * 1024 /* Replay may take this much for each frame that it is to keep. */
};

/* The events of one write. */
struct event_frame {
    struct link link;
    uint64_t index;
    nanos time; /* When this server learnt of it. */
    struct change_events events;
    size_t weight;
};

/* Embedded in its owner, who only reads it. */
struct event_reader {
    struct link link;
    const struct event_frame *frame; /* The next to read, or NULL. Good until the loop turns. */
    uint64_t missed_through;         /* Unless 0, events up to this index are gone unread. */
    bool is_dropped;
    struct deferred wake;
    void (*woken)(struct deferred *wake);
};

struct event_buffer;

/* Keeps `size` frames for replay. */
struct event_buffer *event_buffer_new(struct store *store, size_t size);
/* It has no readers. Accepts NULL. */
void event_buffer_free(struct event_buffer *buffer);

/* Places a zeroed reader at the first frame with that index or a later one. `woken` is deferred whenever
 * there is something new for it. */
void event_reader_open(struct event_buffer *buffer, struct event_reader *reader, uint64_t index,
                       void (*woken)(struct deferred *wake));
void event_reader_advance(struct event_buffer *buffer, struct event_reader *reader);
/* Gives `missed_through`, and clears it. */
uint64_t event_reader_take_missed(struct event_reader *reader);
void event_reader_close(struct event_buffer *buffer, struct event_reader *reader);
