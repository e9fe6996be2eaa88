/* UTF-8, and text files as people save them. */
#pragma once

#include "base/buf.h"

#define UTF8_REPLACEMENT 0xfffd

/* Reads one character and returns its length, or 0 when the bytes are not valid UTF-8. */
size_t utf8_decode(const char *text, size_t len, uint32_t *code);
/* How many leading bytes are valid. */
size_t utf8_valid_length(const char *text, size_t len);
/* Characters, with each invalid byte as one. */
size_t utf8_count(const char *text, size_t len);
/* Surrogates and numbers beyond Unicode become the replacement character. */
void buf_add_utf8(struct buf *buf, uint32_t code);

/* Adds text with its control characters and invalid bytes escaped, so that it stays on one line and
 * cannot drive a terminal or reorder what it shows. */
void buf_add_printable(struct buf *buf, const char *text);
/* The same, but line ends and tabs stay. */
void buf_add_printable_lines(struct buf *buf, const char *text);
/* Adds JSON text that means the same, with the control characters that JSON lets pass escaped too. */
void buf_add_printable_json(struct buf *buf, const char *json);

/* Turns a file's bytes into plain UTF-8: drops a byte order mark, and converts UTF-16. */
void utf8_normalize_file(struct buf *file);
