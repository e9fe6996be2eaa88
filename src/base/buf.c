#include "base/buf.h"

#include <stdio.h>
#include <string.h>

/* What malloc gives at least. */
#define SMALLEST_BLOCK ((size_t)24)

char *buf_reserve(struct buf *buf, size_t more)
{
    if (!buf->data || buf->capacity - buf->len <= more) {
        buf->capacity = MAX(buf->len + more + 1, buf->data ? buf->capacity * 2 : SMALLEST_BLOCK);
        buf->data = mem_resize(buf->data, buf->capacity, 1);
        buf->data[buf->len] = '\0';
    }
    return buf->data + buf->len;
}

void buf_grow(struct buf *buf, size_t written)
{
    buf->len += written;
    buf->data[buf->len] = '\0';
}

void buf_add(struct buf *buf, const void *data, size_t len)
{
    if (len == 0)
        return;
    memcpy(buf_reserve(buf, len), data, len);
    buf_grow(buf, len);
}

void buf_add_text(struct buf *buf, const char *text)
{
    if (text)
        buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char byte)
{
    char *place = buf_reserve(buf, 1);
    buf->len++;
    place[0] = byte;
    place[1] = '\0';
}

void buf_add_repeated(struct buf *buf, char byte, size_t count)
{
    memset(buf_reserve(buf, count), byte, count);
    buf_grow(buf, count);
}

void buf_add_uint(struct buf *buf, uint64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    buf_add(buf, digits + start, sizeof digits - start);
}

void buf_add_int(struct buf *buf, int64_t number)
{
    if (number < 0)
        buf_add_char(buf, '-');
    buf_add_uint(buf, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* A fraction of up to six places, without printf. */
static bool add_if_short(struct buf *buf, double number)
{
    double size = number < 0 ? -number : number;
    uint64_t millionths = size >= 1e-4 && size < 1e9 ? (uint64_t)(size * 1e6 + 0.5) : 0;
    if (millionths == 0 || (double)millionths / 1e6 != size)
        return false;
    buf_add(buf, "-", number < 0);
    buf_add_uint(buf, millionths / 1000000);
    buf_add_char(buf, '.');
    for (uint64_t left = millionths % 1000000; left > 0; left = left % 100000 * 10)
        buf_add_char(buf, (char)('0' + left / 100000));
    return true;
}

void buf_add_float(struct buf *buf, double number)
{
    if (number > -1e15 && number < 1e15 && number == (double)(int64_t)number) {
        buf_add_int(buf, (int64_t)number);
        return;
    }
    if (add_if_short(buf, number))
        return;
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    buf_add_text(buf, text);
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    char brief[256];
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(brief, sizeof brief, format, args);
    if (len >= (int)sizeof brief) {
        vsnprintf(buf_reserve(buf, (size_t)len), (size_t)len + 1, format, again);
        buf_grow(buf, (size_t)len);
    } else if (len > 0) {
        buf_add(buf, brief, (size_t)len);
    }
    va_end(again);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len >= buf->len)
        return;
    buf->len = len;
    buf->data[len] = '\0';
}

void buf_consume(struct buf *buf, size_t len)
{
    if (len < buf->len)
        memmove(buf->data, buf->data + len, buf->len - len);
    buf_truncate(buf, buf->len - MIN(len, buf->len));
}

bool buf_equal(const struct buf *a, const struct buf *b)
{
    return a->len == b->len && memcmp(buf_text(a), buf_text(b), a->len) == 0;
}

char *buf_take(struct buf *buf)
{
    char *text = mem_resize(buf->data, buf->len + 1, 1);
    text[buf->len] = '\0';
    *buf = (struct buf){0};
    return text;
}

void buf_clear(struct buf *buf)
{
    mem_free(buf->data);
    *buf = (struct buf){0};
}
