#include "lang/template/formats.h"

#include "base/encoding.h"
#include "base/utf8.h"
#include "lang/hcl/term_yaml.h"
#include "lang/template/print.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

enum {
    STEPS_PER_NODE = 30
};

static const struct datum *datum_of_term(struct render *r, const struct term *term)
{
    int64_t integer;
    if (!render_spend(r, 2))
        return NULL;
    if (term->kind == TERM_NUMBER)
        return term_number_is_whole(term->number, &integer) ? datum_int(r->arena, integer, NULL)
                                                            : datum_float(r->arena, (double)term->number);
    if (term->kind == TERM_STRING)
        return datum_string(r->arena, term->text, term->len);
    if (!term_is_collection(term))
        return term->kind == TERM_BOOL ? datum_bool(term->boolean) : &datum_nil;
    struct datum *collection = datum_new(r->arena, term_is_mapping(term) ? DATUM_MAP : DATUM_LIST, NULL);
    for (size_t i = 0; i < term->len; i++) {
        const struct datum *item = datum_of_term(r, term->items[i]);
        if (!item)
            return NULL;
        if (term_is_mapping(term))
            datum_add(r->arena, collection, term->keys[i], item);
        else
            datum_append(r->arena, collection, item);
    }
    return collection;
}

const struct datum *format_read_yaml(struct render *r, const char *text, size_t len)
{
    struct error err;
    struct term_yaml yaml = {r->arena, TEMPLATE_STEPS_MAX - r->steps, .is_loose = true};
    const struct term *term = term_read_yaml(&yaml, text, len, &err);
    if (!render_spend(r, yaml.steps + len))
        return NULL;
    return term ? datum_of_term(r, term) : render_fail(r, "%s", err.message);
}

struct yaml_writing {
    struct render *r;
    yaml_emitter_t emitter;
    struct buf *out;
};

static int take_output(void *context, unsigned char *bytes, size_t len)
{
    struct yaml_writing *writing = context;
    buf_add(writing->out, bytes, len);
    return render_allows(writing->r, writing->out->len) && render_spend(writing->r, len);
}

/* Whether a reader would take the bare text for something other than a string. */
static bool needs_quotes(const char *text)
{
    static const char *const words[] = {"",      "~",  "null", "y",  "n",    "yes",  "no",    "true",
                                        "false", "on", "off",  "<<", ".nan", ".inf", "+.inf", "-.inf"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    const char *digits = text + (*text == '-' || *text == '+');
    if (!isdigit((uint8_t)digits[*digits == '.']))
        return false;
    char *end;
    (void)strtod(text, &end);
    bool is_date =
        strspn(text, "0123456789") == 4 && text[4] == '-' && !text[strspn(text, "0123456789-:.+TtZ ")];
    bool is_based = digits[0] == '0' && (digits[1] == 'o' || digits[1] == 'b');
    return !*end || is_date || !digits[strspn(digits, is_based ? "01234567ob_" : "0123456789_")] ||
           (strchr(digits, ':') && !digits[strspn(digits, "0123456789_:")] &&
            strlen(strrchr(digits, ':')) <= 3);
}

static bool emit_scalar(struct yaml_writing *writing, const char *tag, const char *text, size_t len,
                        yaml_scalar_style_t style)
{
    yaml_event_t event;
    return yaml_scalar_event_initialize(&event, NULL, (const yaml_char_t *)tag, (const yaml_char_t *)text,
                                        (int)len, !tag, !tag, style) &&
           yaml_emitter_emit(&writing->emitter, &event);
}

static bool emit_string(struct yaml_writing *writing, const char *text, size_t len)
{
    if (utf8_valid_length(text, len) < len) {
        AUTO(buf_clear) struct buf encoded = {0};
        buf_add_base64(&encoded, text, len);
        return emit_scalar(writing, "tag:yaml.org,2002:binary", encoded.data, encoded.len,
                           YAML_PLAIN_SCALAR_STYLE);
    }
    yaml_scalar_style_t style = memchr(text, '\n', len) ? YAML_LITERAL_SCALAR_STYLE
                                : needs_quotes(text)    ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                        : YAML_PLAIN_SCALAR_STYLE;
    return emit_scalar(writing, NULL, text, len, style);
}

static bool emit_bare(struct yaml_writing *writing, const struct datum *datum)
{
    AUTO(buf_clear) struct buf text = {0};
    if (datum_is_nil(datum))
        buf_add_text(&text, "null");
    else if (datum->kind == DATUM_FLOAT && !isfinite(datum->number))
        buf_add_text(&text, isnan(datum->number) ? ".nan" : datum->number < 0 ? "-.inf" : ".inf");
    else if (datum->type && datum->type->marshal)
        datum->type->marshal(datum, &text);
    else
        print_datum(writing->r, datum, &text);
    return emit_scalar(writing, NULL, buf_text(&text), text.len, YAML_PLAIN_SCALAR_STYLE);
}

/* Runs of digits compare as numbers, and letters come after all else. */
static int in_natural_order(const void *left, const void *right)
{
    const char *a = ((const struct datum_member *)left)->key;
    const char *b = ((const struct datum_member *)right)->key;
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    int order = COMPARE(isalpha((uint8_t)a[at]) != 0, isalpha((uint8_t)b[at]) != 0);
    if (order == 0)
        order = COMPARE(strspn(a + at, "0123456789"), strspn(b + at, "0123456789"));
    return order != 0 ? order : COMPARE((uint8_t)a[at], (uint8_t)b[at]);
}

static bool emit(struct yaml_writing *writing, const struct datum *datum, unsigned depth);

static bool emit_members(struct yaml_writing *writing, const struct datum *datum, unsigned depth)
{
    AUTO(free_memory) struct datum_member *members = mem_alloc(datum->len + 1, sizeof *members);
    for (size_t i = 0; i < datum->len; i++)
        members[i] = datum->members[i];
    if (datum->kind == DATUM_MAP)
        qsort(members, datum->len, sizeof *members, in_natural_order);
    for (size_t i = 0; i < datum->len; i++) {
        AUTO(free_text) char *key = text_dup(members[i].key);
        if (datum->kind == DATUM_RECORD)
            text_lower(key);
        if (!emit_string(writing, key, strlen(key)) || !emit(writing, members[i].value, depth + 1))
            return false;
    }
    return true;
}

static bool emit(struct yaml_writing *writing, const struct datum *datum, unsigned depth)
{
    if (!render_visits(writing->r, depth) || !render_spend(writing->r, STEPS_PER_NODE))
        return false;
    if (datum->kind == DATUM_STRING)
        return emit_string(writing, datum->text, datum->len);
    if (datum->kind < DATUM_LIST)
        return emit_bare(writing, datum);
    bool is_list = datum->kind == DATUM_LIST;
    yaml_event_t event;
    if (is_list)
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE);
    else
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
    bool written =
        yaml_emitter_emit(&writing->emitter, &event) && (is_list || emit_members(writing, datum, depth));
    for (size_t i = 0; written && is_list && i < datum->len; i++)
        written = emit(writing, datum->items[i], depth + 1);
    event = (yaml_event_t){.type = is_list ? YAML_SEQUENCE_END_EVENT : YAML_MAPPING_END_EVENT};
    return written && yaml_emitter_emit(&writing->emitter, &event);
}

bool format_write_yaml(struct render *r, const struct datum *datum, struct buf *out)
{
    struct yaml_writing writing = {r, .out = out};
    yaml_emitter_t *emitter = &writing.emitter;
    if (!yaml_emitter_initialize(emitter))
        abort();
    yaml_emitter_set_output(emitter, take_output, &writing);
    yaml_emitter_set_unicode(emitter, 1);
    yaml_event_t events[] = {
        {.type = YAML_STREAM_START_EVENT, .data.stream_start.encoding = YAML_UTF8_ENCODING},
        {.type = YAML_DOCUMENT_START_EVENT, .data.document_start.implicit = 1},
        {.type = YAML_DOCUMENT_END_EVENT, .data.document_end.implicit = 1},
    };
    if (!yaml_emitter_emit(emitter, &events[0]) || !yaml_emitter_emit(emitter, &events[1]) ||
        !emit(&writing, datum, 0) || !yaml_emitter_emit(emitter, &events[2]) || !yaml_emitter_flush(emitter))
        render_fail(r, "%s", text_or(emitter->problem, "cannot write the value"));
    yaml_emitter_delete(emitter);
    return render_spend(r, 200);
}
