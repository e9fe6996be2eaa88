/* Base64, URL escapes, JSON and CSV. */
#include "lang/hcl/functions.h"

#include "base/encoding.h"
#include "base/json_reader.h"

#include <string.h>

static const struct term *run_base64encode(const struct call *call)
{
    AUTO(buf_clear) struct buf out = {0};
    buf_add_base64(&out, call_text(call, 0), call->args[0]->len);
    return call_string(call, &out);
}

static const struct term *run_base64decode(const struct call *call)
{
    const char *text = call_text(call, 0);
    size_t letters = 0;
    for (const char *at = text; *at; at++)
        letters += *at != '\r' && *at != '\n';
    AUTO(buf_clear) struct buf out = {0};
    if (letters % 4 != 0 || strpbrk(text, "-_") || !base64_decode(text, call->args[0]->len, &out))
        return call_fail(call, "the text is not padded, standard base64");
    return call_string(call, &out);
}

static const struct term *run_urlencode(const struct call *call)
{
    AUTO(buf_clear) struct buf out = {0};
    AUTO(free_text) char *text = text_dup(call_text(call, 0));
    for (char *rest = text, *word; (word = strsep(&rest, " "));) {
        buf_add_url_escaped(&out, word);
        buf_add_text(&out, rest ? "+" : "");
    }
    return call_string(call, &out);
}

static const struct term *run_jsonencode(const struct call *call)
{
    AUTO(buf_clear) struct buf out = {0};
    term_write_json(call->args[0], &out);
    return call_string(call, &out);
}

static const struct term *read_json(const struct call *call, struct json_reader *reader, struct buf *scratch)
{
    enum json_token token = json_peek(reader);
    if (!call_spend(call, 4))
        return NULL;
    if (token != JSON_ARRAY && token != JSON_OBJECT)
        return term_read_json_scalar(call->arena, reader, scratch);
    AUTO(free_vec) struct terms items = {0};
    AUTO(free_vec) struct term_pairs pairs = {0};
    json_enter(reader, token);
    while (token == JSON_ARRAY ? json_next_item(reader) : json_next_key(reader, scratch)) {
        const char *key = token == JSON_OBJECT ? arena_text(call->arena, scratch->data, scratch->len) : NULL;
        const struct term *item = read_json(call, reader, scratch);
        if (!item)
            return NULL;
        if (key)
            term_pairs_add(&pairs, key, item);
        else
            vec_push(&items, item);
    }
    return token == JSON_ARRAY ? term_sequence(call->arena, TERM_TUPLE, &items)
                               : term_mapping(call->arena, TERM_OBJECT, &pairs);
}

static const struct term *run_jsondecode(const struct call *call)
{
    struct json_reader reader;
    json_reader_start(&reader, call_text(call, 0), call->args[0]->len);
    AUTO(buf_clear) struct buf scratch = {0};
    const struct term *term = read_json(call, &reader, &scratch);
    struct error err;
    return json_finish(&reader, &err) < 0 ? call_fail(call, "%s", err.message) : term;
}

static size_t line_end_length(const char *at)
{
    return at[0] == '\n' ? 1 : at[0] == '\r' && at[1] == '\n' ? 2 : 0;
}

/* Returns what follows the field, or NULL for a quote out of place. */
static const char *read_csv_field(const char *at, struct buf *field)
{
    if (*at != '"') {
        for (; *at && *at != ',' && !line_end_length(at); at++) {
            if (*at == '"')
                return NULL;
            buf_add_char(field, *at);
        }
        return at;
    }
    for (at++; at[0] != '"' || at[1] == '"'; at++) {
        if (!*at)
            return NULL;
        at += *at == '"' || line_end_length(at) == 2;
        buf_add_char(field, *at);
    }
    at++;
    return !*at || *at == ',' || line_end_length(at) ? at : NULL;
}

/* Skips blank lines. At the end of the text, leaves `fields` empty. */
static bool read_csv_row(const struct call *call, const char **at, size_t row, struct terms *fields)
{
    while (line_end_length(*at))
        *at += line_end_length(*at);
    for (bool more = **at; more; *at += more) {
        AUTO(buf_clear) struct buf field = {0};
        *at = read_csv_field(*at, &field);
        if (!*at)
            return call_fail(call, "row %zu has a quote out of place", row);
        if (!call_spend(call, 8))
            return false;
        vec_push(fields, term_string(call->arena, field.data, field.len));
        more = **at == ',';
    }
    return true;
}

static const struct term *run_csvdecode(const struct call *call)
{
    const char *at = call_text(call, 0);
    AUTO(free_vec) struct terms names = {0};
    if (!read_csv_row(call, &at, 1, &names))
        return NULL;
    if (names.len == 0 || term_sequence(call->arena, TERM_SET, &names)->len != names.len)
        return call_fail(call, "the first row must name each column, and no two alike");
    AUTO(free_vec) struct terms rows = {0};
    for (size_t weight = 0; call_allows(call, weight); weight += rows.items[rows.len - 1]->weight) {
        AUTO(free_vec) struct terms fields = {0};
        if (!read_csv_row(call, &at, rows.len + 2, &fields))
            return NULL;
        if (fields.len == 0)
            return term_sequence(call->arena, TERM_LIST, &rows);
        if (fields.len != names.len)
            return call_fail(call, "row %zu has %zu fields, not %zu", rows.len + 2, fields.len, names.len);
        AUTO(free_vec) struct term_pairs pairs = {0};
        for (size_t i = 0; i < names.len; i++)
            term_pairs_add(&pairs, names.items[i]->text, fields.items[i]);
        vec_push(&rows, term_mapping(call->arena, TERM_OBJECT, &pairs));
    }
    return NULL;
}

const struct function encoding_functions[] = {
    {"base64decode", "s", run_base64decode},
    {"base64encode", "s", run_base64encode},
    {"csvdecode", "s", run_csvdecode},
    {"jsondecode", "s", run_jsondecode},
    {"jsonencode", "z", run_jsonencode},
    {"urlencode", "s", run_urlencode},
    {0},
};
