/* Bytes as text: base64, hexadecimal and URL escapes. A decoder that fails may have added some output. */
#pragma once

#include "base/buf.h"

void buf_add_base64(struct buf *out, const void *data, size_t len);
/* The URL alphabet, padded. */
void buf_add_base64url(struct buf *out, const void *data, size_t len);
/* Takes either alphabet, with or without padding, and skips line ends. */
bool base64_decode(const char *text, size_t len, struct buf *out);

void buf_add_hex(struct buf *out, const void *data, size_t len);
/* -1 for anything but a hexadecimal digit. */
int hex_digit_value(char digit);
/* Reads exactly that many digits of a terminated text, and moves `at` past those that it took. */
bool hex_read(const char **at, int digits, uint32_t *out);

/* Escapes all but unreserved characters, so the result is safe as a path segment or a query value. */
void buf_add_url_escaped(struct buf *out, const char *text);
/* Refuses a broken escape, and %00. In a query, "+" is a space. */
bool url_unescape(const char *text, size_t len, bool in_query, struct buf *out);
