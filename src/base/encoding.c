#include "base/encoding.h"

#include <ctype.h>
#include <string.h>

#define BASE62 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static void add_base64(struct buf *out, const uint8_t *data, size_t len, const char *alphabet)
{
    for (size_t at = 0; at < len; at += 3) {
        size_t count = MIN(len - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)data[at + i] << (16 - 8 * i);
        char group[] = "====";
        for (size_t i = 0; i <= count; i++)
            group[i] = alphabet[bits >> (18 - 6 * i) & 63];
        buf_add(out, group, 4);
    }
}

void buf_add_base64(struct buf *out, const void *data, size_t len)
{
    add_base64(out, data, len, BASE62 "+/");
}

void buf_add_base64url(struct buf *out, const void *data, size_t len)
{
    add_base64(out, data, len, BASE62 "-_");
}

static int base64_digit_value(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    if (digit == '+' || digit == '-')
        return 62;
    return digit == '/' || digit == '_' ? 63 : -1;
}

bool base64_decode(const char *text, size_t len, struct buf *out)
{
    uint32_t bits = 0;
    unsigned held = 0;
    bool padded = false;
    for (size_t i = 0; i < len; i++) {
        padded |= text[i] == '=';
        if (text[i] == '=' || text[i] == '\r' || text[i] == '\n')
            continue;
        int value = base64_digit_value(text[i]);
        if (value < 0 || padded)
            return false;
        bits = (bits << 6 | (uint32_t)value) & 0xffff;
        held += 6;
        if (held >= 8) {
            held -= 8;
            buf_add_char(out, (char)(bits >> held));
        }
    }
    return held < 6;
}

void buf_add_hex(struct buf *out, const void *data, size_t len)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;
    for (size_t i = 0; i < len; i++) {
        buf_add_char(out, digits[bytes[i] >> 4]);
        buf_add_char(out, digits[bytes[i] & 15]);
    }
}

int hex_digit_value(char digit)
{
    if (!isxdigit((unsigned char)digit))
        return -1;
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

bool hex_read(const char **at, int digits, uint32_t *out)
{
    for (*out = 0; digits > 0; digits--, ++*at) {
        int digit = hex_digit_value(**at);
        if (digit < 0)
            return false;
        *out = *out << 4 | (uint32_t)digit;
    }
    return true;
}

void buf_add_url_escaped(struct buf *out, const char *text)
{
    static const bool is_plain[256] = {
        ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['a' ... 'z'] = true, ['-'] = true,
        ['.'] = true,         ['_'] = true,         ['~'] = true};
    while (text && *text) {
        size_t len = 0;
        while (is_plain[(unsigned char)text[len]])
            len++;
        buf_add(out, text, len);
        text += len;
        if (*text)
            buf_printf(out, "%%%02X", (unsigned char)*text++);
    }
}

bool url_unescape(const char *text, size_t len, bool in_query, struct buf *out)
{
    for (size_t i = 0; i < len; i++) {
        int byte = in_query && text[i] == '+' ? ' ' : (uint8_t)text[i];
        if (byte == '%') {
            if (len - i < 3 || hex_digit_value(text[i + 1]) < 0 || hex_digit_value(text[i + 2]) < 0)
                return false;
            byte = hex_digit_value(text[i + 1]) * 16 + hex_digit_value(text[i + 2]);
            i += 2;
        }
        if (byte == 0)
            return false;
        buf_add_char(out, (char)byte);
    }
    return true;
}
