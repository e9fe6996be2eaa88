#include "base/json_writer.h"

#include "base/encoding.h"
#include "base/json.h"
#include "base/utf8.h"

#include <math.h>
#include <string.h>

static void break_line(struct json_writer *writer)
{
    if (!(writer->flags & JSON_PRETTY))
        return;
    buf_add_char(writer->out, '\n');
    buf_add_repeated(writer->out, ' ', writer->depth * 4);
}

static struct buf *start_value(struct json_writer *writer)
{
    if (!writer->after_key && writer->depth > 0) {
        if (writer->after_value)
            buf_add_char(writer->out, ',');
        break_line(writer);
    }
    writer->after_key = false;
    writer->after_value = true;
    return writer->out;
}

static void begin(struct json_writer *writer, char bracket)
{
    buf_add_char(start_value(writer), bracket);
    writer->depth++;
    writer->after_value = false;
}

static void end(struct json_writer *writer, char bracket)
{
    writer->depth--;
    if (writer->after_value)
        break_line(writer);
    buf_add_char(writer->out, bracket);
    writer->after_value = true;
}

void json_begin_object(struct json_writer *writer)
{
    begin(writer, '{');
}

void json_end_object(struct json_writer *writer)
{
    end(writer, '}');
}

void json_begin_array(struct json_writer *writer)
{
    begin(writer, '[');
}

void json_end_array(struct json_writer *writer)
{
    end(writer, ']');
}

static void end_key(struct json_writer *writer)
{
    buf_add_char(writer->out, ':');
    if (writer->flags & JSON_PRETTY)
        buf_add_char(writer->out, ' ');
    writer->after_key = true;
}

struct json_writer *json_key(struct json_writer *writer, const char *key)
{
    json_string(writer, key);
    end_key(writer);
    return writer;
}

void json_raw(struct json_writer *writer, const char *json, size_t len)
{
    buf_add(start_value(writer), json, len);
}

void json_null(struct json_writer *writer)
{
    buf_add_text(start_value(writer), "null");
}

void json_bool(struct json_writer *writer, bool value)
{
    buf_add_text(start_value(writer), value ? "true" : "false");
}

void json_int(struct json_writer *writer, int64_t value)
{
    buf_add_int(start_value(writer), value);
}

void json_uint(struct json_writer *writer, uint64_t value)
{
    buf_add_uint(start_value(writer), value);
}

void json_float(struct json_writer *writer, double value)
{
    buf_add_float(start_value(writer), isfinite(value) ? value : 0);
}

/* Adds the character that starts the text, and returns how many bytes it took. */
static size_t add_special(struct buf *out, const char *text)
{
    static const char plain[] = "\"\\\n\r\t";
    static const char escaped[] = "\"\\nrt";
    const char *known = strchr(plain, *text);
    uint32_t code;
    size_t size = utf8_decode(text, strnlen(text, 4), &code);
    if (known)
        buf_add(out, (char[]){'\\', escaped[known - plain]}, 2);
    else if (size == 1)
        buf_printf(out, "\\u%04x", code);
    else
        buf_add_utf8(out, size ? code : UTF8_REPLACEMENT);
    return MAX(size, 1);
}

static size_t plain_length(const char *text)
{
    static const bool is_plain[256] = {[' ' ... '!'] = true, ['#' ... '['] = true, [']' ... 0x7f] = true};
    size_t len = 0;
    while (is_plain[(unsigned char)text[len]])
        len++;
    return len;
}

void json_string(struct json_writer *writer, const char *text)
{
    struct buf *out = start_value(writer);
    text = text ? text : "";
    size_t len = plain_length(text);
    /* Nearly every string is plain to its end, and then takes this one step. */
    char *place = buf_reserve(out, len + 2);
    place[0] = place[len + 1] = '"';
    memcpy(place + 1, text, len);
    buf_grow(out, len + (text[len] ? 1 : 2));
    if (!text[len])
        return;
    for (text += len; *text; text += len) {
        text += add_special(out, text);
        len = plain_length(text);
        buf_add(out, text, len);
    }
    buf_add_char(out, '"');
}

void json_base64(struct json_writer *writer, const void *data, size_t len)
{
    buf_add_char(start_value(writer), '"');
    buf_add_base64(writer->out, data, len);
    buf_add_char(writer->out, '"');
}

static size_t scalar_length(const char *json, size_t len)
{
    size_t at = 1;
    if (*json != '"') {
        while (at < len && !strchr(",:]} \t\r\n", json[at]))
            at++;
        return at;
    }
    while (at < len && json[at] != '"')
        at += json[at] == '\\' ? 2 : 1;
    return MIN(at + 1, len);
}

void json_indent(const char *json, size_t len, struct buf *out)
{
    struct json_writer writer = {.out = out, .flags = JSON_PRETTY};
    for (size_t at = 0, size; at < len; at += size) {
        size = 1;
        if (json[at] == '{' || json[at] == '[') {
            begin(&writer, json[at]);
        } else if ((json[at] == '}' || json[at] == ']') && writer.depth > 0) {
            end(&writer, json[at]);
        } else if (json[at] == ':') {
            end_key(&writer);
        } else if (!strchr(", \t\r\n", json[at])) {
            size = scalar_length(json + at, len - at);
            json_raw(&writer, json + at, size);
        }
    }
}
