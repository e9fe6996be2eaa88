/* Attributes and blocks in HCL2's native syntax, and recovery from an error in one of them. */
#include "lang/hcl/parser.h"

#include "base/text.h"

#include <string.h>

static bool parse_body(struct parser *parser, struct item *block, int close);
static bool parse_item(struct parser *parser, struct item *item, bool attribute_only);

static struct item_label *parse_label(struct parser *parser)
{
    size_t start = parser_peek(parser).start;
    struct item_label *label = ARENA_NEW(parser->arena, struct item_label);
    if (parser_peek(parser).kind == TOKEN_NAME) {
        label->text = parser_expect_name(parser, "a label");
    } else {
        const struct expr *quoted = parse_quoted(parser);
        if (!quoted)
            return NULL;
        if (quoted->kind != EXPR_LITERAL) {
            diagnostics_error(
                parser->diagnostics, quoted->span,
                "a label cannot hold ${...} or %%{...}; use a \"dynamic\" block, or set \"name\" inside");
            return NULL;
        }
        label->text = quoted->literal->text;
    }
    label->span = parser_span(parser, start);
    return label;
}

static bool parse_block(struct parser *parser, struct item *block)
{
    struct item_label **tail = &block->labels;
    unsigned depth = parser->depth;
    for (int kind; (kind = parser_peek(parser).kind) == TOKEN_NAME || kind == '"'; tail = &(*tail)->next) {
        *tail = parse_label(parser);
        /* A label can become a level of a value. */
        if (!*tail || (*tail != block->labels && !parser_descend(parser)))
            return false;
    }
    if (!block->labels && parser_peek(parser).kind == '.')
        return parser_unexpected(parser,
                                 "\"=\" (a key with a dot must be quoted, in a map: env = { \"a.b\" = 1 })");
    if (!parser_expect(parser, '{', block->labels ? "\"{\"" : "\"=\" or \"{\"") || !parser_descend(parser))
        return false;
    int next = parser_peek(parser).kind;
    bool parsed;
    if (next == TOKEN_NEWLINE || next == '}' || next == TOKEN_END) {
        parsed = parse_body(parser, block, '}');
    } else {
        block->first = ARENA_NEW(parser->arena, struct item);
        parsed = parse_item(parser, block->first, true) &&
                 parser_expect(parser, '}', "\"}\" (a block on one line holds only one attribute)");
    }
    parser->depth = depth;
    return parsed;
}

static bool parse_item(struct parser *parser, struct item *item, bool attribute_only)
{
    struct hcl_token token = parser_peek(parser);
    item->name =
        parser_expect_name(parser, token.kind == '"' ? "a name without quotes (quoted keys go in a map: "
                                                       "env = { \"a.b\" = 1 })"
                                                     : "an attribute or a block");
    if (!item->name)
        return false;
    item->name_span = parser_span(parser, token.start);
    if (!parser_accept(parser, '='))
        return attribute_only
                   ? parser_unexpected(parser, "\"=\" (a block inside a block needs its own line)") != NULL
                   : parse_block(parser, item);
    item->value = parse_expression(parser);
    bool parsed = item->value;
    if (!parsed)
        item->value = expr_new(parser->arena, EXPR_INVALID, item->name_span);
    return parsed;
}

static size_t skip_quoted(const struct source *source, size_t at)
{
    size_t open_sequences = 0;
    for (; at < source->len && source->text[at] != '\n'; at++) {
        char byte = source->text[at];
        if (byte == '"' && open_sequences == 0)
            return at + 1;
        if (byte == '\\' && source_byte(source, at + 1) != '\n')
            at++;
        else if (byte == '{' && (open_sequences > 0 || source->text[at - 1] == '$'))
            open_sequences++;
        else if (byte == '}' && open_sequences > 0)
            open_sequences--;
    }
    return MIN(at, source->len);
}

static size_t skip_heredoc(const struct source *source, struct hcl_token opening)
{
    size_t at = hcl_next_line(source, opening.end);
    while (at < source->len && !hcl_heredoc_ends(source, opening, at))
        at = hcl_next_line(source, at);
    return hcl_lex(source, at).end;
}

/* Reads the broken item again from its start, minding only brackets, strings and heredocs, and stops at the
 * end of its last line or at the brace that closes the enclosing block. */
static void recover(struct parser *parser, size_t start)
{
    const struct source *source = parser->source;
    size_t braces = 0;
    size_t brackets = 0;
    struct hcl_token token = hcl_lex(source, start);
    for (; token.kind != TOKEN_END; token = hcl_lex(source, token.end)) {
        bool outside = braces == 0 && token.start >= parser->at;
        if (outside && (token.kind == '}' || (token.kind == TOKEN_NEWLINE && brackets == 0)))
            break;
        braces += token.kind == '{';
        braces -= token.kind == '}' && braces > 0;
        brackets += token.kind == '[' || token.kind == '(';
        brackets -= (token.kind == ']' || token.kind == ')') && brackets > 0;
        if (token.kind == '"')
            token.end = (uint32_t)skip_quoted(source, token.end);
        else if (token.kind == TOKEN_HEREDOC)
            token.end = (uint32_t)skip_heredoc(source, token);
    }
    parser->gave_up =
        token.kind == TOKEN_END || brackets > 0 || parser->diagnostics->errors > DIAGNOSTICS_MAX;
    parser_take_raw(parser, TOKEN_INVALID, token.start);
}

static int compare_items(const void *a, const void *b)
{
    const struct item *first = *(struct item *const *)a;
    const struct item *second = *(struct item *const *)b;
    int order = strcmp(first->name, second->name);
    return order != 0 ? order : COMPARE(first->name_span.start, second->name_span.start);
}

static void report_repeats(struct parser *parser, struct item *block)
{
    AUTO(free_vec) VEC(struct item *) attributes = {0};
    for (struct item *item = block->first; item; item = item->next)
        if (item->value)
            vec_push(&attributes, item);
    vec_sort(&attributes, compare_items);
    for (size_t i = 1; i < attributes.len; i++) {
        struct item *item = attributes.items[i];
        if (text_equal(item->name, attributes.items[i - 1]->name)) {
            diagnostics_error(parser->diagnostics, item->name_span, "\"%s\" is set twice", item->name);
            item->value = expr_new(parser->arena, EXPR_INVALID, item->name_span);
        }
    }
}

static bool end_item(struct parser *parser)
{
    int kind = parser_peek(parser).kind;
    if (kind == TOKEN_NEWLINE || kind == TOKEN_END)
        return true;
    return parser_unexpected(parser, kind == ',' ? "a new line (attributes take no commas between them)"
                                                 : "a new line");
}

/* False only when the parser has given up. */
static bool parse_body(struct parser *parser, struct item *block, int close)
{
    struct item **tail = &block->first;
    unsigned depth = parser->depth;
    while (!parser->gave_up && !parser_accept(parser, close)) {
        if (parser_accept(parser, TOKEN_NEWLINE))
            continue;
        struct hcl_token token = parser_peek(parser);
        if (token.kind == TOKEN_END || token.kind == '}') {
            if (token.kind == TOKEN_END)
                diagnostics_error(parser->diagnostics, block->name_span,
                                  "this \"%s\" block is never closed by \"}\"", block->name);
            else
                diagnostics_error(parser->diagnostics, (struct span){parser->source, token.start, token.end},
                                  "this \"}\" closes no block");
            parser->gave_up = true;
            break;
        }
        struct item *item = ARENA_NEW(parser->arena, struct item);
        bool parsed = parse_item(parser, item, false);
        if (parsed || item->value) {
            *tail = item;
            tail = &item->next;
        }
        if ((parsed && end_item(parser)) || parser->gave_up)
            continue;
        if (item->value)
            item->value = expr_new(parser->arena, EXPR_INVALID, item->name_span);
        block->incomplete = true;
        parser->depth = depth;
        parser_skip_newlines(parser, false);
        recover(parser, parsed && !item->value ? parser->at : token.start);
    }
    report_repeats(parser, block);
    return !parser->gave_up;
}

struct item *parse_native(struct arena *arena, const struct source *source, struct hcl_tokens *tokens,
                          struct diagnostics *diagnostics)
{
    struct parser parser = {arena, source, diagnostics, tokens, (uint32_t)hcl_source_start(source)};
    struct item *file = ARENA_NEW(arena, struct item);
    file->name_span = parser_span(&parser, parser.at);
    return parse_body(&parser, file, TOKEN_END) ? file : NULL;
}
