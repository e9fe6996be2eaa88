/* Reads strict JSON one piece at a time, without building a tree.
 *
 * The first error sticks: from then on every call returns false, so check once, with json_finish. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum {
    NESTING_MAX = 128
};

enum json_token {
    JSON_INVALID,
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
};

struct json_reader {
    const char *text;
    size_t len;
    size_t at;
    size_t key_at; /* Where the latest key starts. */
    size_t depth;
    bool replace_nul; /* Read \u0000 as the replacement character instead of failing. */
    bool just_entered;
    bool failed; /* `at` is then the place, and `problem` the cause. */
    char problem[256];
};

/* Borrows the text. */
void json_reader_start(struct json_reader *reader, const char *text, size_t len);

/* What comes next. Moves `at` to its first byte. */
enum json_token json_peek(struct json_reader *reader);

/* Enter an object or an array, then read or skip one value after each true from json_next_key or
 * json_next_item. Their false means that it has ended. */
bool json_enter(struct json_reader *reader, enum json_token container);
bool json_next_key(struct json_reader *reader, struct buf *key);
bool json_next_item(struct json_reader *reader);

/* Replaces `out` with a string's content, or with the spelling of a number, true, false or null.
 * A string that holds a NUL is refused. */
bool json_read_scalar(struct json_reader *reader, struct buf *out);
bool json_skip(struct json_reader *reader);

/* Records an error at the current place, and returns false. */
bool json_fail(struct json_reader *reader, const char *format, ...) PRINTF(2, 3);

/* Fails if any call did, or if more than white space is left. */
int json_finish(struct json_reader *reader, struct error *err);
