#include "node/drivers/docker/log_cursor.h"

#include "node/drivers/docker/engine.h"

#include <string.h>

/* The engine stamps the two streams apart, so its file can have them out of order by a moment. */
#define DISORDER (5 * SECOND)

enum {
    TIMESTAMP_MAX_BYTES = 40,
    MESSAGE_MAX_BYTES = 16 * 1024, /* The engine cuts a longer line into pieces of this size. */
};

static nanos latest(const struct log_cursor *cursor)
{
    return MAX(cursor->positions[0].time, cursor->positions[1].time);
}

nanos log_cursor_rewind(struct log_cursor *cursor, bool only_the_tail)
{
    buf_clear(&cursor->input);
    memset(cursor->caught_up, 0, sizeof cursor->caught_up);
    memset(cursor->repeated_bytes, 0, sizeof cursor->repeated_bytes);
    cursor->must_overlap = only_the_tail;
    return MAX(latest(cursor) - DISORDER, 0);
}

/* How much of a message's start has been taken before. */
static size_t repeated_part(struct log_cursor *cursor, size_t stream, nanos time, size_t len)
{
    const struct log_position *position = &cursor->positions[stream];
    if (cursor->caught_up[stream])
        return 0;
    if (time < position->time)
        return len;
    size_t repeated =
        time > position->time
            ? 0
            : MIN(len, (size_t)MAX(position->bytes_at_time - cursor->repeated_bytes[stream], 0));
    cursor->repeated_bytes[stream] += (int64_t)repeated;
    cursor->caught_up[stream] = repeated < len;
    return repeated;
}

static bool take_message(struct log_cursor *cursor, size_t stream, const char *message, size_t len)
{
    const char *space = memchr(message, ' ', MIN(len, TIMESTAMP_MAX_BYTES));
    char stamp[TIMESTAMP_MAX_BYTES + 1] = "";
    struct log_position *position = &cursor->positions[stream];
    nanos time = position->time;
    if (space && time_parse(memcpy(stamp, message, (size_t)(space - message)), &time)) {
        len -= (size_t)(space + 1 - message);
        message = space + 1;
    }
    if (cursor->must_overlap && time > latest(cursor))
        return false;
    cursor->must_overlap = false;

    size_t repeated = repeated_part(cursor, stream, time, len);
    size_t fresh = len - repeated;
    if (fresh == 0)
        return true;
    position->bytes_at_time = (time == position->time ? position->bytes_at_time : 0) + (int64_t)fresh;
    position->time = time;
    size_t written = MIN(fresh, (size_t)MAX(position->surplus, 0));
    position->surplus -= (int64_t)written;
    buf_add(&cursor->output[stream], message + repeated + written, fresh - written);
    return true;
}

/* A terminal's message ends with its line, or where the engine cuts one. */
static size_t next_unframed(const char *data, size_t len, struct engine_frame *frame)
{
    const char *space = memchr(data, ' ', MIN(len, TIMESTAMP_MAX_BYTES));
    size_t longest = (space ? (size_t)(space - data) + 1 : 0) + MESSAGE_MAX_BYTES;
    const char *line_end = memchr(data, '\n', MIN(len, longest));
    *frame = (struct engine_frame){1, data,
                                   line_end         ? (size_t)(line_end - data) + 1
                                   : len >= longest ? longest
                                                    : 0};
    return frame->len;
}

bool log_cursor_take(struct log_cursor *cursor, const char *data, size_t len)
{
    struct buf *input = &cursor->input;
    buf_add(input, data, len);
    size_t used = 0;
    struct engine_frame frame;
    for (size_t size; (size = (cursor->terminal ? next_unframed : engine_next_frame)(
                           input->data + used, input->len - used, &frame)) > 0;
         used += size)
        if ((frame.stream == 1 || frame.stream == 2) &&
            !take_message(cursor, (size_t)frame.stream - 1, frame.data, frame.len))
            return false;
    if (used == input->len)
        buf_clear(input);
    else
        buf_consume(input, used);
    return true;
}

void log_cursor_flush(struct log_cursor *cursor)
{
    if (cursor->terminal && cursor->input.len > 0)
        take_message(cursor, 0, cursor->input.data, cursor->input.len);
    buf_clear(&cursor->input);
}

void log_cursor_clear(struct log_cursor *cursor)
{
    buf_clear(&cursor->input);
    buf_clear(&cursor->output[0]);
    buf_clear(&cursor->output[1]);
}
