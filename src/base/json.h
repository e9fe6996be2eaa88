/* JSON to and from structs, by their field tables. No tree is built in between. */
#pragma once

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/fields.h"
#include "base/json_reader.h"
#include "base/json_writer.h"

enum json_flag {
    /* For the store and for other agents: FIELD_INTERNAL rows are in, FIELD_NOT_STORED ones are out,
     * and empty members are not written. What is absent reads as empty and given, never as unset. */
    JSON_INTERNAL = 1 << 0,
    JSON_PRETTY = 1 << 1, /* Encoding: indent. */
    JSON_STRICT = 1 << 2, /* Decoding: an unknown key is an error. */
    JSON_FROM_PEER =
        1 << 3, /* Decoding: a NUL in a string, as in a check's output, is replaced, not refused. */
};

void json_encode(const struct type *type, const void *value, unsigned flags, struct buf *out);
char *json_encode_text(const struct type *type, const void *value, unsigned flags);

/* For answers put together from several parts. `flags` of the writer apply. */
void json_write(struct json_writer *writer, const struct type *type, const void *value);
/* Only the members of a struct, into an object that is already open. */
void json_write_members(struct json_writer *writer, const struct type *type, const void *object);
/* The same, with just the named members, or with all but those. */
#define json_write_only(writer, type, object, ...) \
    json_write_chosen(writer, type, object, true, (const char *const[]){__VA_ARGS__, NULL})
#define json_write_except(writer, type, object, ...) \
    json_write_chosen(writer, type, object, false, (const char *const[]){__VA_ARGS__, NULL})
void json_write_chosen(struct json_writer *writer, const struct type *type, const void *object, bool keep,
                       const char *const *names);

/* Decodes into a zeroed value. Keys match in any case, null means absent, and of a repeated key the
 * last wins. On failure (ERROR_INVALID, naming the line, column and path) the value is cleared. */
int json_decode(const struct type *type, const char *text, size_t len, unsigned flags, void *value,
                struct error *err);

/* The same for a user's file: reports every value that does not fit, with its place. */
int json_decode_source(const struct type *type, const struct source *source, unsigned flags, void *value,
                       struct diagnostics *diagnostics);

/* Decodes the next value of a reader, for large arrays taken one item at a time. On failure the
 * reader holds the error, and the value is cleared. */
bool json_read(struct json_reader *reader, const struct type *type, unsigned flags, void *value);
