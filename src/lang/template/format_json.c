#include "lang/template/formats.h"

#include "base/utf8.h"
#include "lang/template/literal.h"

#include <math.h>
#include <string.h>

enum {
    STEPS_PER_VALUE = 4,
    STEPS_PER_FLOAT = 60
};

struct json_reading {
    struct render *r;
    struct json_reader reader;
    struct buf scratch;
    bool keeps_integers;
};

static const struct datum *read_number(struct json_reading *reading)
{
    const char *text = buf_text(&reading->scratch);
    int64_t integer;
    uint64_t natural;
    if (reading->keeps_integers && text_to_int(text, &integer))
        return datum_int(reading->r->arena, integer, NULL);
    if (reading->keeps_integers && text_to_uint(text, &natural))
        return datum_uint(reading->r->arena, natural, NULL);
    double number = strtod(text, NULL);
    if (isinf(number))
        json_fail(&reading->reader, "the number is too large");
    return datum_float(reading->r->arena, number);
}

static const struct datum *read_scalar(struct json_reading *reading, enum json_token token)
{
    if (!json_read_scalar(&reading->reader, &reading->scratch))
        return NULL;
    if (token == JSON_STRING)
        return datum_string(reading->r->arena, reading->scratch.data, reading->scratch.len);
    if (token == JSON_NUMBER)
        return read_number(reading);
    return token == JSON_BOOL ? datum_bool(reading->scratch.data[0] == 't') : &datum_nil;
}

static const struct datum *read_value(struct json_reading *reading)
{
    struct arena *arena = reading->r->arena;
    struct json_reader *reader = &reading->reader;
    enum json_token token = json_peek(reader);
    if (!render_spend(reading->r, STEPS_PER_VALUE))
        return NULL;
    if (token != JSON_ARRAY && token != JSON_OBJECT)
        return read_scalar(reading, token);
    struct datum *collection = datum_new(arena, token == JSON_ARRAY ? DATUM_LIST : DATUM_MAP, NULL);
    json_enter(reader, token);
    while (token == JSON_ARRAY ? json_next_item(reader) : json_next_key(reader, &reading->scratch)) {
        const char *key = token == JSON_OBJECT
                              ? arena_text(arena, buf_text(&reading->scratch), reading->scratch.len)
                              : NULL;
        const struct datum *item = read_value(reading);
        if (!item)
            return NULL;
        if (key)
            datum_add(arena, collection, key, item);
        else
            datum_append(arena, collection, item);
    }
    if (token == JSON_OBJECT)
        datum_sort_members(collection);
    return collection;
}

const struct datum *format_read_json(struct render *r, const char *text, size_t len, bool keeps_integers,
                                     struct error *err)
{
    struct json_reading reading = {r, .keeps_integers = keeps_integers};
    json_reader_start(&reading.reader, text, len);
    reading.reader.replace_nul = true;
    const struct datum *datum = read_value(&reading);
    buf_clear(&reading.scratch);
    if (json_finish(&reading.reader, NULL) == 0)
        return datum;
    /* The reader's own message could quote the text. */
    error_of_kind(err, ERROR_INVALID, "the text is not JSON, from byte %zu", reading.reader.at + 1);
    return NULL;
}

static void write_string(const char *text, size_t len, unsigned style, struct buf *out)
{
    static const char simple[] = "\"\\\n\r\t";
    buf_add_char(out, '"');
    for (size_t at = 0, size; at < len && out->len <= TEMPLATE_TEXT_MAX; at += MAX(size, 1)) {
        uint32_t code = 0;
        size = utf8_decode(text + at, len - at, &code);
        const char *found = text[at] ? strchr(simple, text[at]) : NULL;
        if (found)
            buf_printf(out, "\\%c", "\"\\nrt"[found - simple]);
        else if (size == 0 || code < ' ' || code == 0x2028 || code == 0x2029 ||
                 (!(style & STYLE_UNESCAPED) && strchr("<>&", text[at])))
            buf_printf(out, "\\u%04x", size > 0 ? code : UTF8_REPLACEMENT);
        else
            buf_add(out, text + at, size);
    }
    buf_add_char(out, '"');
}

static void write_float(struct render *r, double number, struct buf *out)
{
    if (!isfinite(number)) {
        render_fail(r, "JSON has no infinity and no NaN");
        return;
    }
    bool has_exponent = number != 0 && (fabs(number) < 1e-6 || fabs(number) >= 1e21);
    literal_write_float(number, has_exponent ? 'e' : 'f', -1, out);
    if (has_exponent && out->data[out->len - 2] == '0' && out->data[out->len - 3] == '-') {
        out->data[out->len - 2] = out->data[out->len - 1];
        buf_truncate(out, out->len - 1);
    }
    render_spend(r, STEPS_PER_FLOAT);
}

static void write_text(struct render *r, const char *text, size_t len, unsigned style, struct buf *out)
{
    size_t start = out->len;
    write_string(text, len, style, out);
    render_spend(r, (out->len - start) / 2);
}

static void break_line(unsigned style, unsigned depth, struct buf *out)
{
    if (style & STYLE_INDENTED) {
        buf_add_char(out, '\n');
        buf_add_repeated(out, ' ', (size_t)depth * 2);
    }
}

static bool write_value(struct render *r, const struct datum *datum, unsigned style, unsigned depth,
                        struct buf *out);

static void write_collection(struct render *r, const struct datum *datum, unsigned style, unsigned depth,
                             struct buf *out)
{
    buf_add_char(out, datum->kind == DATUM_LIST ? '[' : '{');
    for (size_t i = 0; i < datum->len && !r->failed; i++) {
        buf_add_text(out, i > 0 ? "," : "");
        break_line(style, depth + 1, out);
        if (datum_has_members(datum)) {
            write_text(r, datum->members[i].key, strlen(datum->members[i].key), style, out);
            buf_add_text(out, style & STYLE_INDENTED ? ": " : ":");
        }
        write_value(r, datum_at(datum, i), style, depth + 1, out);
    }
    if (datum->len > 0)
        break_line(style, depth, out);
    buf_add_char(out, datum->kind == DATUM_LIST ? ']' : '}');
}

static bool write_value(struct render *r, const struct datum *datum, unsigned style, unsigned depth,
                        struct buf *out)
{
    if (!render_visits(r, depth))
        return false;
    if (datum->type && datum->type->marshal) {
        AUTO(buf_clear) struct buf text = {0};
        datum->type->marshal(datum, &text);
        write_text(r, text.data, text.len, style, out);
    } else if (datum_is_nil(datum) || (datum->type && datum->type->is_absent && datum->len == 0)) {
        buf_add_text(out, "null");
    } else if (datum->kind == DATUM_BOOL) {
        buf_add_text(out, datum->boolean ? "true" : "false");
    } else if (datum->kind == DATUM_INT) {
        buf_add_int(out, datum->integer);
    } else if (datum->kind == DATUM_UINT) {
        buf_add_uint(out, datum->natural);
    } else if (datum->kind == DATUM_FLOAT) {
        write_float(r, datum->number, out);
    } else if (datum->kind == DATUM_COMPLEX) {
        render_fail(r, "JSON has no complex numbers");
    } else if (datum->kind == DATUM_STRING) {
        write_text(r, datum->text, datum->len, style, out);
    } else {
        write_collection(r, datum, style, depth, out);
    }
    return render_allows(r, out->len);
}

bool format_write_json(struct render *r, const struct datum *datum, unsigned style, struct buf *out)
{
    return write_value(r, datum, style, 0, out);
}
