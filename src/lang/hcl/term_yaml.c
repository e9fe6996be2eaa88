#include "lang/hcl/term_yaml.h"

#include "base/dict.h"
#include "base/encoding.h"
#include "base/text.h"
#include "lang/hcl/timestamp.h"

#include <string.h>
#include <yaml.h>

enum {
    STEPS_PER_EVENT = 20
};

struct decoding {
    struct term_yaml *yaml;
    struct error *err;
    bool failed;
    yaml_parser_t parser;
    yaml_event_t event;
    struct dict anchors;
    unsigned depth;
};

static void decoding_clear(struct decoding *decoding)
{
    yaml_event_delete(&decoding->event);
    yaml_parser_delete(&decoding->parser);
    dict_clear(&decoding->anchors);
}

static void *fail_at(struct decoding *decoding, yaml_mark_t place, const char *problem)
{
    if (!decoding->failed)
        error_of_kind(decoding->err, ERROR_INVALID, "line %zu, column %zu: %s", place.line + 1,
                      place.column + 1, problem);
    decoding->failed = true;
    return NULL;
}

static void *fail_here(struct decoding *decoding, const char *problem)
{
    return fail_at(decoding, decoding->event.start_mark, problem);
}

static bool spend(struct decoding *decoding, size_t steps)
{
    decoding->yaml->steps += steps;
    return decoding->yaml->steps <= decoding->yaml->max_steps ||
           fail_here(decoding, "past the limit of steps");
}

static bool next_event(struct decoding *decoding)
{
    yaml_event_delete(&decoding->event);
    if (!yaml_parser_parse(&decoding->parser, &decoding->event))
        return fail_at(decoding, decoding->parser.problem_mark,
                       text_or(decoding->parser.problem, "invalid YAML"));
    return spend(decoding, STEPS_PER_EVENT);
}

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && strcmp(*words, text) != 0)
        words++;
    return *words;
}

static const struct term *as_number(const struct term_yaml *yaml, const char *text)
{
    struct arena *arena = yaml->arena;
    AUTO(buf_clear) struct buf bare = {0};
    for (const char *at = text; *at; at++)
        if (*at != '_' || at == text)
            buf_add_char(&bare, *at);
    const char *digits = buf_text(&bare);
    int base = text_starts_with(digits, "0x") ? 16 : text_starts_with(digits, "0o") ? 8 : 10;
    long double number;
    if (yaml->is_loose && digits[0] == '0' && !digits[strspn(digits, "01234567")])
        return term_number(arena, (long double)strtoull(digits, NULL, 8));
    if (base == 10)
        return term_parse_number(digits, bare.len, &number) ? term_number(arena, number) : NULL;
    char *end;
    number = (long double)strtoull(digits + 2, &end, base);
    return hex_digit_value(digits[2]) >= 0 && !*end ? term_number(arena, number) : NULL;
}

/* A date, with or without a time, in RFC 3339's form. */
static const struct term *as_timestamp(struct arena *arena, const char *text)
{
    size_t len = strlen(text);
    if (len < 10 || len > 40 || text[4] != '-')
        return NULL;
    AUTO(free_text)
    char *full = text_format("%s%s", text, len == 10 ? "T00:00:00Z" : text[10] == ' ' ? "Z" : "");
    if (full[10] == 't' || full[10] == ' ')
        full[10] = 'T';
    struct timestamp time;
    if (!timestamp_parse(full, &time))
        return NULL;
    AUTO(buf_clear) struct buf out = {0};
    timestamp_format(&time, &out);
    return term_string(arena, out.data, out.len);
}

static const struct term *resolve_plain(const struct term_yaml *yaml, const char *text)
{
    struct arena *arena = yaml->arena;
    static const char *const nothing[] = {"", "~", "null", "Null", "NULL", NULL};
    static const char *const yes[] = {"y",    "Y",    "yes", "Yes", "YES", "true",
                                      "True", "TRUE", "on",  "On",  "ON",  NULL};
    static const char *const no[] = {"n",     "N",     "no",  "No",  "NO",  "false",
                                     "False", "FALSE", "off", "Off", "OFF", NULL};
    if (is_one_of(text, nothing))
        return &term_null;
    if (is_one_of(text, yes) || is_one_of(text, no))
        return term_bool(is_one_of(text, yes));
    const struct term *term = as_number(yaml, text);
    term = term || yaml->is_loose ? term : as_timestamp(arena, text);
    return term ? term : term_text(arena, text);
}

static const char *tag_name(const yaml_char_t *tag)
{
    const char *name = text_after((const char *)tag, "tag:yaml.org,2002:");
    return name ? name : (const char *)tag;
}

static const struct term *read_scalar(struct decoding *decoding)
{
    struct arena *arena = decoding->yaml->arena;
    const char *text = (const char *)decoding->event.data.scalar.value;
    const char *tag = tag_name(decoding->event.data.scalar.tag);
    if (strlen(text) != decoding->event.data.scalar.length)
        return fail_here(decoding, "a string holds a NUL");
    if (!tag && decoding->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
        return resolve_plain(decoding->yaml, text);
    if (!tag || is_one_of(tag, (const char *const[]){"str", "binary", "!", NULL}))
        return term_text(arena, text);
    const struct term *term =
        text_equal(tag, "timestamp") ? as_timestamp(arena, text) : resolve_plain(decoding->yaml, text);
    bool fits =
        term && (text_equal(tag, "timestamp") || (term->kind == TERM_NULL && text_equal(tag, "null")) ||
                 (term->kind == TERM_BOOL && text_equal(tag, "bool")) ||
                 (term->kind == TERM_NUMBER && (text_equal(tag, "int") || text_equal(tag, "float"))));
    return fits ? term : fail_here(decoding, "the tag is not supported, or does not fit the value");
}

static const struct term *read_node(struct decoding *decoding);

/* Adds up what a collection holds, since aliases can make it far larger than its text. */
static const struct term *read_weighed(struct decoding *decoding, size_t *weight)
{
    const struct term *term = read_node(decoding);
    *weight += term ? term->weight : 0;
    return *weight <= TERM_WEIGHT_MAX ? term
                                      : fail_here(decoding, "the value is larger than the limit of 16 MiB");
}

static const struct term *read_sequence(struct decoding *decoding)
{
    AUTO(free_vec) struct terms items = {0};
    size_t weight = 0;
    while (next_event(decoding)) {
        if (decoding->event.type == YAML_SEQUENCE_END_EVENT)
            return term_sequence(decoding->yaml->arena, TERM_TUPLE, &items);
        const struct term *item = read_weighed(decoding, &weight);
        if (!item)
            break;
        vec_push(&items, item);
    }
    return NULL;
}

static const struct term *read_key(struct decoding *decoding, size_t *weight)
{
    const struct term *key = read_weighed(decoding, weight);
    if (!key || key->kind == TERM_STRING)
        return key;
    if (key->kind == TERM_NULL || term_is_collection(key))
        return fail_here(decoding, "a YAML key must be a string");
    AUTO(buf_clear) struct buf text = {0};
    term_write_json(key, &text);
    return term_string(decoding->yaml->arena, text.data, text.len);
}

static bool read_pair(struct decoding *decoding, struct term_pairs *pairs, size_t *weight)
{
    bool merges = decoding->event.type == YAML_SCALAR_EVENT && decoding->event.data.scalar.plain_implicit &&
                  text_equal((const char *)decoding->event.data.scalar.value, "<<");
    const struct term *key = read_key(decoding, weight);
    const struct term *value = key && next_event(decoding) ? read_weighed(decoding, weight) : NULL;
    if (!value)
        return false;
    if (!merges) {
        term_pairs_add(pairs, key->text, value);
        return true;
    }
    if (!term_is_mapping(value))
        return fail_here(decoding, "only a mapping can be merged with \"<<\"");
    for (size_t i = 0; i < value->len; i++)
        term_pairs_add(pairs, value->keys[i], value->items[i]);
    return spend(decoding, value->len * 4);
}

static const struct term *read_mapping(struct decoding *decoding)
{
    AUTO(free_vec) struct term_pairs pairs = {0};
    size_t weight = 0;
    while (next_event(decoding)) {
        if (decoding->event.type == YAML_MAPPING_END_EVENT)
            return term_mapping(decoding->yaml->arena, TERM_OBJECT, &pairs);
        if (!read_pair(decoding, &pairs, &weight))
            break;
    }
    return NULL;
}

static const struct term *read_collection(struct decoding *decoding, const yaml_char_t *tag, bool is_mapping)
{
    if (tag && !text_equal(tag_name(tag), is_mapping ? "map" : "seq"))
        return fail_here(decoding, "the tag is not supported");
    if (++decoding->depth > NESTING_MAX)
        return fail_here(decoding, "nested too deep");
    const struct term *term = is_mapping ? read_mapping(decoding) : read_sequence(decoding);
    decoding->depth--;
    return term && term->depth > NESTING_MAX ? fail_here(decoding, "nested too deep") : term;
}

/* From its first event. */
static const struct term *read_node(struct decoding *decoding)
{
    const yaml_event_t *event = &decoding->event;
    if (event->type == YAML_ALIAS_EVENT) {
        const struct term *term = dict_get(&decoding->anchors, (const char *)event->data.alias.anchor);
        return term ? term : fail_here(decoding, "the alias names no anchor that is complete at this point");
    }
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_mapping = event->type == YAML_MAPPING_START_EVENT;
    AUTO(free_text)
    char *anchor = text_dup((const char *)(is_scalar    ? event->data.scalar.anchor
                                           : is_mapping ? event->data.mapping_start.anchor
                                                        : event->data.sequence_start.anchor));
    const struct term *term = is_scalar    ? read_scalar(decoding)
                              : is_mapping ? read_collection(decoding, event->data.mapping_start.tag, true)
                                           : read_collection(decoding, event->data.sequence_start.tag, false);
    if (term && anchor)
        dict_put(&decoding->anchors, anchor, (void *)term);
    return term;
}

static bool expect_event(struct decoding *decoding, yaml_event_type_t type)
{
    return next_event(decoding) &&
           (decoding->event.type == type || fail_here(decoding, "the text must hold exactly one document"));
}

const struct term *term_read_yaml(struct term_yaml *yaml, const char *text, size_t len, struct error *err)
{
    AUTO(decoding_clear) struct decoding decoding = {yaml, err};
    if (!yaml_parser_initialize(&decoding.parser))
        abort();
    yaml_parser_set_input_string(&decoding.parser, (const unsigned char *)text, len);
    if (!expect_event(&decoding, YAML_STREAM_START_EVENT) ||
        !expect_event(&decoding, YAML_DOCUMENT_START_EVENT) || !next_event(&decoding))
        return NULL;
    const struct term *term = read_node(&decoding);
    return term && expect_event(&decoding, YAML_DOCUMENT_END_EVENT) &&
                   expect_event(&decoding, YAML_STREAM_END_EVENT)
               ? term
               : NULL;
}
