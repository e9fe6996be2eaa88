/* HCL's JSON syntax. The text is read as one expression, and its objects are then taken for blocks. */
#include "lang/hcl/parser.h"

#include "base/json_reader.h"
#include "base/text.h"

#include <string.h>

struct json_parser {
    struct arena *arena;
    const struct source *source;
    enum hcl_version version;
    bool has_templates;
    struct diagnostics *diagnostics;
    struct json_reader reader;
    struct buf scalar;
};

/* Which members of an object are blocks. */
enum object_role {
    ROLE_FILE,
    ROLE_BODY,       /* Those that hold objects. */
    ROLE_ATTRIBUTES, /* None. */
    ROLE_VARIABLE,   /* "validation" */
    ROLE_DYNAMIC,    /* "content" */
};

static struct span span_from(const struct json_parser *parser, size_t start)
{
    return (struct span){parser->source, (uint32_t)start, (uint32_t)parser->reader.at};
}

static struct expr *literal(struct json_parser *parser, size_t start, const struct term *term)
{
    struct expr *expr = expr_new(parser->arena, EXPR_LITERAL, span_from(parser, start));
    expr->literal = term;
    return expr;
}

static struct expr *read_scalar(struct json_parser *parser)
{
    size_t start = parser->reader.at;
    const struct term *term = term_read_json_scalar(parser->arena, &parser->reader, &parser->scalar);
    return term ? literal(parser, start, term) : NULL;
}

static struct expr *read_key(struct json_parser *parser)
{
    struct expr *key = literal(parser, parser->reader.key_at, term_text(parser->arena, parser->scalar.data));
    while (parser->source->text[key->span.end - 1] != '"')
        key->span.end--;
    return key;
}

/* Nomad's HCL1 takes a comma before a closing bracket, so real configurations have them. */
static void skip_trailing_comma(struct json_parser *parser)
{
    const struct source *source = parser->source;
    size_t commas = 0, at = parser->reader.at;
    for (; at < source->len && source->text[at] && strchr(" \t\r\n,", source->text[at]); at++)
        commas += source->text[at] == ',';
    if (parser->version == HCL_1 && !parser->reader.failed && commas == 1 && at < source->len &&
        (source->text[at] == '}' || source->text[at] == ']'))
        parser->reader.at = at;
}

static struct expr *read_value(struct json_parser *parser)
{
    struct json_reader *reader = &parser->reader;
    enum json_token token = json_peek(reader);
    if (token != JSON_ARRAY && token != JSON_OBJECT)
        return read_scalar(parser);
    struct expr *expr = expr_new(parser->arena, token == JSON_ARRAY ? EXPR_TUPLE : EXPR_OBJECT,
                                 span_from(parser, reader->at));
    struct expr **tail = &expr->first;
    json_enter(reader, token);
    while (token == JSON_ARRAY ? json_next_item(reader) : json_next_key(reader, &parser->scalar)) {
        if (token == JSON_OBJECT)
            expr_append(&tail, read_key(parser));
        expr_append(&tail, read_value(parser));
        skip_trailing_comma(parser);
    }
    expr->span.end = (uint32_t)reader->at;
    return expr;
}

/* Offsets into a string's content mean nothing in the file, so all of its parts point at the string. */
static void move_to(struct expr *expr, struct span span)
{
    expr->span = span;
    for (struct expr *child = expr->first; child; child = child->next)
        move_to(child, span);
}

static void reparse(struct json_parser *parser, struct expr *string, bool as_template)
{
    struct source content = {NULL, string->literal->text, string->literal->len};
    AUTO(diagnostics_clear) struct diagnostics problems = {0};
    struct expr *parsed = as_template ? parse_lone_template(parser->arena, &content, &problems)
                                      : parse_lone_expression(parser->arena, &content, &problems);
    vec_each (problem, &problems)
        if (problem->severity == SEVERITY_ERROR)
            diagnostics_error(parser->diagnostics, string->span, "%s", problem->message);
    if (!parsed) {
        string->kind = EXPR_INVALID;
        return;
    }
    move_to(parsed, string->span);
    parsed->next = string->next;
    *string = *parsed;
}

static bool is_string(const struct expr *expr)
{
    return expr->kind == EXPR_LITERAL && expr->literal->kind == TERM_STRING;
}

static void parse_templates(struct json_parser *parser, struct expr *expr)
{
    if (is_string(expr) && strchr(expr->literal->text, '{'))
        reparse(parser, expr, true);
    else
        for (struct expr *child = expr->first; child; child = child->next)
            parse_templates(parser, child);
}

static bool holds_objects(const struct expr *expr)
{
    if (expr->kind != EXPR_TUPLE)
        return expr->kind == EXPR_OBJECT;
    for (const struct expr *item = expr->first; item; item = item->next)
        if (item->kind != EXPR_OBJECT)
            return false;
    return expr->first;
}

static bool may_be_block(enum object_role parent, const char *name)
{
    return parent == ROLE_FILE || parent == ROLE_BODY ||
           (parent == ROLE_VARIABLE && text_equal(name, "validation")) ||
           (parent == ROLE_DYNAMIC && text_equal(name, "content"));
}

static enum object_role role_of(const struct json_parser *parser, enum object_role parent, const char *name)
{
    if (parser->version == HCL_1)
        return ROLE_BODY;
    if (text_equal(name, "dynamic"))
        return ROLE_DYNAMIC;
    if (parent == ROLE_FILE && text_equal(name, "variable"))
        return ROLE_VARIABLE;
    bool declares = parent == ROLE_FILE && (text_equal(name, "locals") || text_equal(name, "variables"));
    return declares || parent == ROLE_VARIABLE ? ROLE_ATTRIBUTES : ROLE_BODY;
}

static struct item *add_item(struct json_parser *parser, struct item ***tail, const struct item *like)
{
    struct item *item = ARENA_NEW(parser->arena, struct item);
    *item = *like;
    **tail = item;
    *tail = &item->next;
    return item;
}

static void fill_block(struct json_parser *parser, struct item *block, struct expr *object,
                       enum object_role role);

/* One block for each object in `value`. Evaluation needs the label of a variable or a dynamic block, so
 * those are taken from the keys here; other labels wait for the decoder, which knows how many to expect. */
static void add_blocks(struct json_parser *parser, struct item ***tail, struct item header,
                       struct expr *value, enum object_role role)
{
    if (value->kind == EXPR_TUPLE) {
        header.in_list = true;
        for (struct expr *object = value->first; object; object = object->next)
            add_blocks(parser, tail, header, object, role);
    } else if (value->kind != EXPR_OBJECT) {
        diagnostics_error(parser->diagnostics, value->span, "expected an object for the \"%s\" block",
                          header.name);
    } else if (header.labels || (role != ROLE_VARIABLE && role != ROLE_DYNAMIC)) {
        fill_block(parser, add_item(parser, tail, &header), value, role);
    } else {
        for (struct expr *key = value->first; key; key = key->next->next) {
            header.labels = ARENA_NEW(parser->arena, struct item_label);
            *header.labels = (struct item_label){key->literal->text, key->span};
            add_blocks(parser, tail, header, key->next, role);
        }
    }
}

static void fill_block(struct json_parser *parser, struct item *block, struct expr *object,
                       enum object_role role)
{
    struct item **tail = &block->first;
    for (struct expr *key = object->first; key; key = key->next->next) {
        struct expr *value = key->next;
        struct item item = {key->literal->text, key->span};
        if (parser->version == HCL_2 && text_equal(item.name, "//"))
            continue;
        if (may_be_block(role, item.name) && holds_objects(value)) {
            add_blocks(parser, &tail, item, value, role_of(parser, role, item.name));
            continue;
        }
        bool is_code = (role == ROLE_VARIABLE && text_equal(item.name, "type")) ||
                       (role == ROLE_DYNAMIC && text_equal(item.name, "iterator"));
        if (is_code && is_string(value))
            reparse(parser, value, false);
        else if (parser->has_templates && role != ROLE_VARIABLE)
            parse_templates(parser, value);
        add_item(parser, &tail, &item)->value = value;
    }
}

struct item *parse_json(struct arena *arena, const struct source *source, enum hcl_version version, bool flat,
                        struct diagnostics *diagnostics)
{
    struct json_parser parser = {arena, source, version, version == HCL_2 && !flat, diagnostics};
    json_reader_start(&parser.reader, source->text, source->len);
    parser.reader.at = hcl_source_start(source);
    struct expr *object = read_value(&parser);
    buf_clear(&parser.scalar);
    if (json_finish(&parser.reader, NULL) < 0) {
        diagnostics_error(diagnostics, span_from(&parser, parser.reader.at), "%s", parser.reader.problem);
        return NULL;
    }
    struct item *file = ARENA_NEW(arena, struct item);
    file->name_span = (struct span){source, object->span.start, object->span.start + 1};
    fill_block(&parser, file, object, flat ? ROLE_ATTRIBUTES : ROLE_FILE);
    return file;
}
