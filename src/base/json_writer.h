/* Writes JSON piece by piece, and minds the commas. Start one as `{.out = &buf}`. */
#pragma once

#include "base/buf.h"

struct json_writer {
    struct buf *out;
    unsigned flags; /* enum json_flag */
    size_t depth;
    bool after_value, after_key;
};

void json_begin_object(struct json_writer *writer);
void json_end_object(struct json_writer *writer);
void json_begin_array(struct json_writer *writer);
void json_end_array(struct json_writer *writer);
/* Returns the writer, for json_string(json_key(writer, "Name"), name). */
struct json_writer *json_key(struct json_writer *writer, const char *key);

void json_null(struct json_writer *writer);
void json_bool(struct json_writer *writer, bool value);
void json_int(struct json_writer *writer, int64_t value);
void json_uint(struct json_writer *writer, uint64_t value);
void json_float(struct json_writer *writer, double value);
/* NULL is "". Bytes that are not UTF-8 become the replacement character. */
void json_string(struct json_writer *writer, const char *text);
void json_base64(struct json_writer *writer, const void *data, size_t len);
/* One value that is JSON already. */
void json_raw(struct json_writer *writer, const char *json, size_t len);

/* Adds compact JSON text to `out`, indented by four spaces a level. */
void json_indent(const char *json, size_t len, struct buf *out);
