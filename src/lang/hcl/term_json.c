#include "lang/hcl/term.h"

#include "base/encoding.h"

#include <string.h>

/* Go escapes what is special in HTML, and so the text of a job depends on it. */
static void write_json_string(const char *text, struct buf *out)
{
    static const char escaped[] = "\"\\\n\r\t";
    buf_add_char(out, '"');
    for (; *text && out->len <= TERM_WEIGHT_MAX; text++) {
        const char *known = strchr(escaped, *text);
        if (known) {
            buf_add(out, (char[]){'\\', "\"\\nrt"[known - escaped]}, 2);
        } else if ((uint8_t)*text < ' ' || strchr("<>&", *text)) {
            buf_add_text(out, "\\u00");
            buf_add_hex(out, text, 1);
        } else if (*text == '\xe2' && text[1] == '\x80' && (text[2] == '\xa8' || text[2] == '\xa9')) {
            buf_add_text(out, text[2] == '\xa8' ? "\\u2028" : "\\u2029");
            text += 2;
        } else {
            buf_add_char(out, *text);
        }
    }
    buf_add_char(out, '"');
}

void term_write_json(const struct term *term, struct buf *out)
{
    if (term->kind == TERM_STRING) {
        write_json_string(term->text, out);
    } else if (term->kind == TERM_NUMBER) {
        term_format_number(term->number, out);
    } else if (!term_is_collection(term)) {
        buf_add_text(out, term->kind == TERM_NULL ? "null" : term->boolean ? "true" : "false");
    } else {
        buf_add_char(out, term->keys ? '{' : '[');
        for (size_t i = 0; i < term->len && out->len <= TERM_WEIGHT_MAX; i++) {
            buf_add_text(out, i > 0 ? "," : "");
            if (term->keys) {
                write_json_string(term->keys[i], out);
                buf_add_char(out, ':');
            }
            term_write_json(term->items[i], out);
        }
        buf_add_char(out, term->keys ? '}' : ']');
    }
}

const struct term *term_read_json_scalar(struct arena *arena, struct json_reader *reader, struct buf *scratch)
{
    enum json_token token = json_peek(reader);
    if (!json_read_scalar(reader, scratch))
        return NULL;
    const char *text = buf_text(scratch);
    if (token == JSON_STRING)
        return term_string(arena, text, scratch->len);
    if (token != JSON_NUMBER)
        return token == JSON_NULL ? &term_null : term_bool(*text == 't');
    long double number;
    if (term_parse_number(text, scratch->len, &number))
        return term_number(arena, number);
    json_fail(reader, "this number is out of range");
    return NULL;
}
