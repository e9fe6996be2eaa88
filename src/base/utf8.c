#include "base/utf8.h"

#include <string.h>

static bool is_character(uint32_t code)
{
    return code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

size_t utf8_decode(const char *text, size_t len, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (len == 0)
        return 0;
    if (bytes[0] < 0x80) {
        *code = bytes[0];
        return 1;
    }
    size_t size = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (size < 2 || size > 4 || size > len)
        return 0;
    uint32_t decoded = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        decoded = decoded << 6 | (bytes[i] & 0x3fU);
    }
    if (decoded < least[size] || !is_character(decoded))
        return 0;
    *code = decoded;
    return size;
}

size_t utf8_valid_length(const char *text, size_t len)
{
    size_t at = 0;
    uint32_t code;
    for (size_t size; at < len && (size = utf8_decode(text + at, len - at, &code)) > 0;)
        at += size;
    return at;
}

size_t utf8_count(const char *text, size_t len)
{
    size_t count = 0;
    for (size_t at = 0; at < len; count++) {
        uint32_t code;
        size_t size = utf8_decode(text + at, len - at, &code);
        at += MAX(size, 1);
    }
    return count;
}

void buf_add_utf8(struct buf *buf, uint32_t code)
{
    if (code < 0x80) {
        buf_add_char(buf, (char)code);
        return;
    }
    if (!is_character(code))
        code = UTF8_REPLACEMENT;
    unsigned size = 2U + (code >= 0x800) + (code >= 0x10000);
    buf_add_char(buf, (char)(0xff00U >> size | code >> 6 * (size - 1)));
    while (--size > 0)
        buf_add_char(buf, (char)(0x80 | (code >> 6 * (size - 1) & 0x3f)));
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

/* The marks, embeddings, overrides and isolates of bidirectional text, and Unicode's own line ends. */
static bool changes_layout(uint32_t code)
{
    return code == 0x61c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

enum printable_form {
    ONE_LINE,
    LINES,
    JSON_TEXT
};

static void add_printable(struct buf *buf, const char *text, enum printable_form form)
{
    for (size_t left = text ? strlen(text) : 0; left > 0;) {
        uint32_t code = (uint8_t)*text;
        size_t size = utf8_decode(text, left, &code);
        bool is_spacing = code == '\n' || code == '\t';
        if (is_spacing && form == ONE_LINE)
            buf_add_text(buf, code == '\n' ? "\\n" : "\\t");
        else if (is_spacing || (size > 0 && !is_control(code) && !changes_layout(code)))
            buf_add(buf, text, size);
        else if (form == JSON_TEXT || code > 0xff)
            buf_printf(buf, "\\u%04x", code);
        else if (form != LINES || code != '\r' || text[1] != '\n')
            buf_printf(buf, "\\x%02x", code);
        text += MAX(size, 1);
        left -= MAX(size, 1);
    }
}

void buf_add_printable(struct buf *buf, const char *text)
{
    add_printable(buf, text, ONE_LINE);
}

void buf_add_printable_lines(struct buf *buf, const char *text)
{
    add_printable(buf, text, LINES);
}

void buf_add_printable_json(struct buf *buf, const char *json)
{
    add_printable(buf, json, JSON_TEXT);
}

static uint32_t utf16_unit(const char *at, bool big_endian)
{
    return (uint32_t)(uint8_t)at[!big_endian] << 8 | (uint8_t)at[big_endian];
}

static void convert_utf16(struct buf *file, bool big_endian)
{
    struct buf converted = {0};
    for (size_t at = 0; at + 2 <= file->len; at += 2) {
        uint32_t code = utf16_unit(file->data + at, big_endian);
        uint32_t next = at + 4 <= file->len ? utf16_unit(file->data + at + 2, big_endian) : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        buf_add_utf8(&converted, code);
    }
    buf_clear(file);
    *file = converted;
}

void utf8_normalize_file(struct buf *file)
{
    if (file->len >= 2 && file->len % 2 == 0) {
        /* Without a mark, an ASCII first character gives the order away. */
        uint32_t first = utf16_unit(file->data, true);
        if (first == 0xfeff || (first > 0 && first < 0x80))
            convert_utf16(file, true);
        else if (first == 0xfffe || (first > 0 && (first & 0x80ff) == 0))
            convert_utf16(file, false);
    }
    if (file->len >= 3 && memcmp(file->data, "\xef\xbb\xbf", 3) == 0)
        buf_consume(file, 3);
}
