/* A growable run of bytes. Zeroed, it is empty; once written to, a NUL follows the bytes.
 * Release it with buf_clear, or declare it AUTO(buf_clear). */
#pragma once

#include "base/mem.h"

#include <stdarg.h>

struct buf {
    char *data;
    size_t len;
    size_t capacity;
};

/* Makes room for `more` bytes and returns where they go; buf_grow then counts those written. */
char *buf_reserve(struct buf *buf, size_t more);
void buf_grow(struct buf *buf, size_t written);

void buf_add(struct buf *buf, const void *data, size_t len);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char byte);
void buf_add_repeated(struct buf *buf, char byte, size_t count);
void buf_add_int(struct buf *buf, int64_t number);
void buf_add_uint(struct buf *buf, uint64_t number);
/* The shortest decimal that reads back as the same number. */
void buf_add_float(struct buf *buf, double number);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF(2, 0);

/* Keeps the first `len` bytes, and the memory. */
void buf_truncate(struct buf *buf, size_t len);
/* Drops the first `len` bytes. */
void buf_consume(struct buf *buf, size_t len);

static inline const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

bool buf_equal(const struct buf *a, const struct buf *b);

/* Hands the bytes over as a string, and leaves the buffer empty. */
char *buf_take(struct buf *buf) __attribute__((returns_nonnull));
void buf_clear(struct buf *buf);
