/* Turns the engine's log stream into a task's output, taking each byte once however often the stream is
 * read again from an earlier point. Pure. */
#pragma once

#include "base/fields.h"

/* How far one of the two streams has been taken. */
struct log_position {
    nanos time;            /* Of the latest message. */
    int64_t bytes_at_time; /* The pieces of a long line share one time. */
    int64_t surplus;       /* Bytes after this position that are in the files already. */
};

struct log_cursor {
    bool terminal; /* The stream has no frames, and is all standard output. */
    struct log_position positions[2];
    struct buf output[2]; /* New output, for the caller to take. */

    /* Of the present reading: */
    struct buf input;
    bool caught_up[2];
    int64_t repeated_bytes[2]; /* Seen again at the position's time. */
    bool must_overlap;         /* Its first message must be one that has been taken. */
};

/* Prepares for a new reading, and returns the time from which to ask for it: 0 for the start. With
 * `only_the_tail`, the reading may begin later than that, which log_cursor_take then detects. */
nanos log_cursor_rewind(struct log_cursor *cursor, bool only_the_tail);
/* False, with nothing taken, if the reading began too late. */
bool log_cursor_take(struct log_cursor *cursor, const char *data, size_t len);
/* After a reading that ended in good order. */
void log_cursor_flush(struct log_cursor *cursor);
void log_cursor_clear(struct log_cursor *cursor);
