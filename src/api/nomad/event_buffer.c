#include "api/nomad/event_buffer.h"

struct event_buffer {
    struct store *store;
    struct store_observer observer;
    struct list frames, readers;
    size_t count, weight;
    size_t replay_count, replay_weight;
    uint64_t gone_through; /* Every event with a higher index is still here. */
    struct deferred tidy;
};

static void discard(struct event_buffer *buffer, struct event_frame *frame)
{
    buffer->count--;
    buffer->weight -= frame->weight;
    buffer->gone_through = frame->index;
    link_remove(&frame->link);
    change_events_clear(&frame->events);
    free(frame);
}

static void discard_all(struct event_buffer *buffer)
{
    list_each (frame, &buffer->frames, struct event_frame, link)
        discard(buffer, frame);
}

/* False if a reader still needs the frame, and may have it. */
static bool release(struct event_buffer *buffer, const struct event_frame *frame)
{
    list_each (reader, &buffer->readers, struct event_reader, link) {
        if (reader->frame != frame)
            continue;
        if (buffer->weight <= EVENT_BUFFER_MAX_BYTES)
            return false;
        reader->frame = NULL;
        reader->is_dropped = true;
        link_remove(&reader->link);
        defer(&reader->wake, reader->woken);
    }
    return true;
}

static void trim(struct event_buffer *buffer)
{
    list_each (frame, &buffer->frames, struct event_frame, link) {
        if ((buffer->count <= buffer->replay_count && buffer->weight <= buffer->replay_weight) ||
            !release(buffer, frame))
            return;
        discard(buffer, frame);
    }
}

static void tidy(struct deferred *deferred)
{
    trim(CONTAINER_OF(deferred, struct event_buffer, tidy));
}

/* What led to the state that the store now has is not known. */
static void start_over(struct store_observer *observer)
{
    struct event_buffer *buffer = CONTAINER_OF(observer, struct event_buffer, observer);
    discard_all(buffer);
    buffer->gone_through = state_index(store_durable(buffer->store));
    list_each (reader, &buffer->readers, struct event_reader, link) {
        reader->frame = NULL;
        reader->missed_through = buffer->gone_through;
        defer(&reader->wake, reader->woken);
    }
}

static void on_durable(struct store_observer *observer, const struct batch *batch)
{
    struct event_buffer *buffer = CONTAINER_OF(observer, struct event_buffer, observer);
    if (batch->is_reload) {
        start_over(observer);
        return;
    }
    struct change_events events = {0};
    events_of_batch(batch, store_durable(buffer->store), &events);
    if (events.len == 0)
        return;
    struct event_frame *frame = NEW(struct event_frame);
    *frame = (struct event_frame){
        .index = batch->index, .time = clock_wall(), .events = events, .weight = sizeof *frame};
    vec_each (event, &events)
        frame->weight += event_weight(event);
    list_append(&buffer->frames, &frame->link);
    buffer->count++;
    buffer->weight += frame->weight;

    list_each (reader, &buffer->readers, struct event_reader, link) {
        if (!reader->frame)
            reader->frame = frame;
        defer(&reader->wake, reader->woken);
    }
    trim(buffer);
}

struct event_buffer *event_buffer_new(struct store *store, size_t size)
{
    struct event_buffer *buffer = NEW(struct event_buffer);
    *buffer = (struct event_buffer){
        .store = store,
        .observer = {.durable = on_durable, .loaded = start_over},
        .replay_count = size,
        .replay_weight =
            MIN(size, EVENT_BUFFER_MAX_BYTES / EVENT_FRAME_USUAL_BYTES) * EVENT_FRAME_USUAL_BYTES,
        .gone_through = state_index(store_durable(store)),
    };
    store_observe(store, &buffer->observer);
    return buffer;
}

void event_buffer_free(struct event_buffer *buffer)
{
    if (!buffer)
        return;
    store_unobserve(&buffer->observer);
    defer_cancel(&buffer->tidy);
    discard_all(buffer);
    free(buffer);
}

void event_reader_open(struct event_buffer *buffer, struct event_reader *reader, uint64_t index,
                       void (*woken)(struct deferred *wake))
{
    reader->woken = woken;
    /* 0 asks for whatever there is, and the index of an empty store had no events. */
    if (index > 0 && index <= buffer->gone_through && buffer->gone_through > 1)
        reader->missed_through = buffer->gone_through;
    list_each (frame, &buffer->frames, struct event_frame, link) {
        if (frame->index >= index) {
            reader->frame = frame;
            break;
        }
    }
    list_append(&buffer->readers, &reader->link);
}

void event_reader_advance(struct event_buffer *buffer, struct event_reader *reader)
{
    reader->frame =
        link_owner(list_after(&buffer->frames, &reader->frame->link), offsetof(struct event_frame, link));
    defer(&buffer->tidy, tidy);
}

uint64_t event_reader_take_missed(struct event_reader *reader)
{
    uint64_t missed = reader->missed_through;
    reader->missed_through = 0;
    return missed;
}

void event_reader_close(struct event_buffer *buffer, struct event_reader *reader)
{
    link_remove(&reader->link);
    defer_cancel(&reader->wake);
    defer(&buffer->tidy, tidy);
}
