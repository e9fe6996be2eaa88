#include "base/json_reader.h"

#include "base/diagnostics.h"
#include "base/encoding.h"
#include "base/utf8.h"

#include <stdio.h>
#include <string.h>

void json_reader_start(struct json_reader *reader, const char *text, size_t len)
{
    *reader = (struct json_reader){.text = text ? text : "", .len = len};
}

bool json_fail(struct json_reader *reader, const char *format, ...)
{
    if (reader->failed)
        return false;
    va_list args;
    va_start(args, format);
    vsnprintf(reader->problem, sizeof reader->problem, format, args);
    va_end(args);
    reader->failed = true;
    return false;
}

static char current(const struct json_reader *reader)
{
    return reader->at < reader->len ? reader->text[reader->at] : (char)0;
}

static bool accept(struct json_reader *reader, char byte)
{
    bool found = !reader->failed && current(reader) == byte;
    reader->at += found;
    return found;
}

static void skip_space(struct json_reader *reader)
{
    if (current(reader) > ' ')
        return;
    while (accept(reader, ' ') || accept(reader, '\n') || accept(reader, '\t') || accept(reader, '\r'))
        continue;
}

static bool expected(struct json_reader *reader, const char *wanted)
{
    if (reader->at >= reader->len)
        return json_fail(reader, "expected %s, but the JSON ends", wanted);
    uint32_t code = (uint8_t)current(reader);
    size_t size = utf8_decode(reader->text + reader->at, reader->len - reader->at, &code);
    if (size == 0 || code < ' ')
        return json_fail(reader, "expected %s, found the byte 0x%02x", wanted, code);
    if (size > 1)
        return json_fail(reader, "expected %s, found '%.*s' (U+%04X)", wanted, (int)size,
                         reader->text + reader->at, code);
    return json_fail(reader, "expected %s, found '%c'", wanted, current(reader));
}

static bool starts_word(const struct json_reader *reader, const char *word)
{
    return reader->len - reader->at >= strlen(word) &&
           memcmp(reader->text + reader->at, word, strlen(word)) == 0;
}

enum json_token json_peek(struct json_reader *reader)
{
    skip_space(reader);
    if (reader->failed)
        return JSON_INVALID;
    char first = current(reader);
    if (first == '"')
        return JSON_STRING;
    if (first == '{' || first == '[')
        return first == '{' ? JSON_OBJECT : JSON_ARRAY;
    if (first == '-' || (first >= '0' && first <= '9'))
        return JSON_NUMBER;
    if (starts_word(reader, "null"))
        return JSON_NULL;
    if (starts_word(reader, "true") || starts_word(reader, "false"))
        return JSON_BOOL;
    expected(reader, "a JSON value");
    return JSON_INVALID;
}

bool json_enter(struct json_reader *reader, enum json_token container)
{
    if (json_peek(reader) != container)
        return expected(reader, container == JSON_OBJECT ? "an object" : "a list");
    if (++reader->depth > NESTING_MAX)
        return json_fail(reader, "nested deeper than the limit of %d levels", NESTING_MAX);
    reader->at++;
    reader->just_entered = true;
    return true;
}

static bool next_element(struct json_reader *reader, char closer)
{
    bool first = reader->just_entered;
    reader->just_entered = false;
    skip_space(reader);
    if (accept(reader, closer)) {
        reader->depth--;
        return false;
    }
    if (!first && !accept(reader, ','))
        return expected(reader, closer == '}' ? "',' or '}'" : "',' or ']'");
    skip_space(reader);
    return !reader->failed;
}

bool json_next_item(struct json_reader *reader)
{
    return next_element(reader, ']');
}

static void keep(struct buf *out, const char *bytes, size_t len)
{
    if (out)
        buf_add(out, bytes, len);
}

static bool read_hex4(struct json_reader *reader, uint32_t *code)
{
    *code = 0;
    for (int i = 0; i < 4; i++, reader->at++) {
        int digit = hex_digit_value(current(reader));
        if (digit < 0)
            return expected(reader, "four hexadecimal digits after \\u");
        *code = *code << 4 | (uint32_t)digit;
    }
    return true;
}

static bool read_unicode_escape(struct json_reader *reader, struct buf *out)
{
    uint32_t code;
    if (!read_hex4(reader, &code))
        return false;
    if ((code & 0xfc00) == 0xd800 && starts_word(reader, "\\u")) {
        uint32_t low;
        reader->at += 2;
        if (!read_hex4(reader, &low))
            return false;
        if ((low & 0xfc00) == 0xdc00)
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        else
            reader->at -= 6;
    }
    if (code == 0 && out && !reader->replace_nul)
        return json_fail(reader, "a string cannot hold \\u0000");
    if (out)
        buf_add_utf8(out, code ? code : UTF8_REPLACEMENT);
    return true;
}

static bool read_escape(struct json_reader *reader, struct buf *out)
{
    static const char written[] = "\"\\/bfnrt";
    static const char meant[] = "\"\\/\b\f\n\r\t";
    if (accept(reader, 'u'))
        return read_unicode_escape(reader, out);
    const char *known = memchr(written, current(reader), sizeof written - 1);
    if (!known)
        return expected(reader, "an escape such as \\n or \\\\");
    keep(out, &meant[known - written], 1);
    reader->at++;
    return true;
}

static size_t plain_length(const char *text, size_t max)
{
    size_t len = 0;
    while (len < max && (signed char)text[len] >= ' ' && text[len] != '"' && text[len] != '\\')
        len++;
    return len;
}

static bool read_string(struct json_reader *reader, struct buf *out)
{
    for (reader->at++;;) {
        size_t start = reader->at;
        reader->at += plain_length(reader->text + start, reader->len - start);
        keep(out, reader->text + start, reader->at - start);
        if (accept(reader, '"'))
            return true;
        if (accept(reader, '\\')) {
            if (!read_escape(reader, out))
                return false;
            continue;
        }
        uint32_t code;
        size_t size = utf8_decode(reader->text + reader->at, reader->len - reader->at, &code);
        if (size < 2)
            return expected(reader, "UTF-8 text or the '\"' that ends the string");
        keep(out, reader->text + reader->at, size);
        reader->at += size;
    }
}

bool json_next_key(struct json_reader *reader, struct buf *key)
{
    if (!next_element(reader, '}'))
        return false;
    if (current(reader) != '"')
        return expected(reader, "a key in double quotes");
    reader->key_at = reader->at;
    if (!json_read_scalar(reader, key))
        return false;
    skip_space(reader);
    return accept(reader, ':') || expected(reader, "':'");
}

static bool read_digits(struct json_reader *reader)
{
    size_t start = reader->at;
    while (current(reader) >= '0' && current(reader) <= '9')
        reader->at++;
    return reader->at > start || expected(reader, "a digit");
}

static bool read_number(struct json_reader *reader)
{
    accept(reader, '-');
    if (!accept(reader, '0') && !read_digits(reader))
        return false;
    if (accept(reader, '.') && !read_digits(reader))
        return false;
    if (!accept(reader, 'e') && !accept(reader, 'E'))
        return true;
    if (!accept(reader, '+'))
        accept(reader, '-');
    return read_digits(reader);
}

bool json_read_scalar(struct json_reader *reader, struct buf *out)
{
    if (out)
        buf_truncate(out, 0);
    enum json_token token = json_peek(reader);
    size_t start = reader->at;
    if (token == JSON_STRING)
        return read_string(reader, out);
    if (token == JSON_NULL || token == JSON_BOOL)
        reader->at += current(reader) == 'f' ? strlen("false") : strlen("true");
    else if (token != JSON_NUMBER || !read_number(reader))
        return expected(reader, "a string, a number, true, false or null");
    keep(out, reader->text + start, reader->at - start);
    return true;
}

bool json_skip(struct json_reader *reader)
{
    enum json_token token = json_peek(reader);
    if (token != JSON_OBJECT && token != JSON_ARRAY)
        return json_read_scalar(reader, NULL);
    json_enter(reader, token);
    while (token == JSON_OBJECT ? json_next_key(reader, NULL) : json_next_item(reader))
        json_skip(reader);
    return !reader->failed;
}

int json_finish(struct json_reader *reader, struct error *err)
{
    skip_space(reader);
    if (reader->at < reader->len)
        expected(reader, "the end of the JSON");
    if (!reader->failed)
        return 0;
    struct source source = {.text = reader->text, .len = reader->len};
    size_t line;
    size_t column;
    span_position((struct span){&source, (uint32_t)reader->at}, &line, &column);
    return error_of_kind(err, ERROR_INVALID, "line %zu, column %zu: %s", line, column, reader->problem);
}
