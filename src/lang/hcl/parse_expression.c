#include "lang/hcl/parser.h"

#include "base/text.h"

#include <string.h>

static struct expr *node_at(struct parser *parser, enum expr_kind kind, size_t start)
{
    return expr_new(parser->arena, kind, parser_span(parser, start));
}

static struct expr *finished(const struct parser *parser, struct expr *expr)
{
    expr->span.end = parser->at;
    return expr;
}

static struct expr *literal_at(struct parser *parser, size_t start, const struct term *term)
{
    struct expr *expr = node_at(parser, EXPR_LITERAL, start);
    expr->literal = term;
    return expr;
}

static struct expr *number_between(struct parser *parser, uint32_t start, uint32_t end)
{
    long double number;
    if (term_parse_number(parser->source->text + start, end - start, &number))
        return literal_at(parser, start, term_number(parser->arena, number));
    diagnostics_error(parser->diagnostics, parser_span(parser, start), "this number is out of range");
    return NULL;
}

static struct expr *parse_number(struct parser *parser)
{
    struct hcl_token token = parser_take(parser);
    struct hcl_token next = hcl_lex(parser->source, token.end);
    bool runs_on = next.start == token.end && (next.kind == TOKEN_NAME || next.kind == '.');
    if (!runs_on)
        return number_between(parser, token.start, token.end);
    diagnostics_error(parser->diagnostics, (struct span){parser->source, token.start, next.end},
                      "this is not a decimal number; put a duration, size, version or address in quotes");
    return NULL;
}

bool parse_for_header(struct parser *parser, struct expr *loop)
{
    loop->name = parser_expect_name(parser, "a name after \"for\"");
    if (loop->name && parser_accept(parser, ',')) {
        loop->key_name = loop->name;
        loop->name = parser_expect_name(parser, "a second name");
    }
    if (!loop->name || !(parser_accept_word(parser, "in") || parser_unexpected(parser, "\"in\"")))
        return false;
    loop->first = parse_expression(parser);
    return loop->first;
}

static bool parse_for(struct parser *parser, struct expr *loop)
{
    if (!parse_for_header(parser, loop) || !parser_expect(parser, ':', "\":\" after the collection"))
        return false;
    struct expr **tail = &loop->first->next;
    if (!expr_append(&tail, parse_expression(parser)))
        return false;
    if (loop->kind == EXPR_FOR_OBJECT) {
        if (!parser_expect(parser, TOKEN_ARROW, "\"=>\" after the key") ||
            !expr_append(&tail, parse_expression(parser)))
            return false;
        loop->has_ellipsis = parser_accept(parser, TOKEN_ELLIPSIS);
    }
    if (parser_accept_word(parser, "if") && !expr_append(&tail, parse_expression(parser)))
        return false;
    return loop->kind == EXPR_FOR_OBJECT ? parser_expect(parser, '}', "\"}\"")
                                         : parser_expect(parser, ']', "\"]\"");
}

/* The items of a tuple or the arguments of a call, and the closing bracket. */
static bool parse_items(struct parser *parser, struct expr *list, int close)
{
    struct expr **tail = &list->first;
    while (!parser_accept(parser, close)) {
        if (!expr_append(&tail, parse_expression(parser)))
            return false;
        if (close == ')' && parser_accept(parser, TOKEN_ELLIPSIS)) {
            list->has_ellipsis = true;
            return parser_expect(parser, close, "\")\" after \"...\"");
        }
        if (!parser_accept(parser, ','))
            return parser_expect(parser, close, close == ')' ? "\",\" or \")\"" : "\",\" or \"]\"");
    }
    return true;
}

static struct expr *parse_key(struct parser *parser)
{
    struct hcl_token token = parser_peek(parser);
    struct expr *key = parse_expression(parser);
    if (!key || token.kind != TOKEN_NAME)
        return key;
    if (key->span.end == token.end)
        return literal_at(
            parser, token.start,
            term_string(parser->arena, parser->source->text + token.start, token.end - token.start));
    if (key->kind != EXPR_TRAVERSAL || key->first->kind != EXPR_NAME)
        return key;
    diagnostics_error(
        parser->diagnostics, key->span,
        "this key is ambiguous: put it in quotes if it is text, or in parentheses to evaluate it");
    return NULL;
}

static bool parse_members(struct parser *parser, struct expr *object)
{
    parser_skip_newlines(parser, false);
    struct expr **tail = &object->first;
    for (;;) {
        while (parser_accept(parser, TOKEN_NEWLINE))
            continue;
        if (parser_accept(parser, '}'))
            return true;
        if (!expr_append(&tail, parse_key(parser)) ||
            !(parser_accept(parser, ':') || parser_expect(parser, '=', "\"=\" after the key")) ||
            !expr_append(&tail, parse_expression(parser)))
            return false;
        if (!parser_accept(parser, ',') && !parser_accept(parser, TOKEN_NEWLINE))
            return parser_expect(parser, '}', "\",\", \"}\" or a new line");
    }
}

/* Anything in (), [] or {}. `name` makes the first a call. */
static struct expr *parse_bracketed(struct parser *parser, size_t start, const char *name)
{
    int open = parser_take(parser).kind;
    bool skipped_before = parser_skip_newlines(parser, true);
    struct expr *expr = node_at(parser, EXPR_GROUP, start);
    bool parsed;
    if (name) {
        expr->kind = EXPR_CALL;
        expr->name = name;
        parsed = parse_items(parser, expr, ')');
    } else if (open == '(') {
        expr->first = parse_expression(parser);
        parsed = expr->first && parser_expect(parser, ')', "\")\"");
    } else if (parser_accept_word(parser, "for")) {
        expr->kind = open == '[' ? EXPR_FOR_TUPLE : EXPR_FOR_OBJECT;
        parsed = parse_for(parser, expr);
    } else {
        expr->kind = open == '[' ? EXPR_TUPLE : EXPR_OBJECT;
        parsed = open == '[' ? parse_items(parser, expr, ']') : parse_members(parser, expr);
    }
    parser_skip_newlines(parser, skipped_before);
    return parsed ? finished(parser, expr) : NULL;
}

static struct expr *parse_named(struct parser *parser)
{
    size_t start = parser_peek(parser).start;
    const char *name = parser_expect_name(parser, "a name");
    if (parser_peek(parser).kind == '(')
        return parse_bracketed(parser, start, name);
    if (text_equal(name, "null"))
        return literal_at(parser, start, &term_null);
    if (text_equal(name, "true") || text_equal(name, "false"))
        return literal_at(parser, start, term_bool(*name == 't'));
    struct expr *expr = node_at(parser, EXPR_NAME, start);
    expr->name = name;
    return expr;
}

static struct expr *parse_primary(struct parser *parser)
{
    struct hcl_token token = parser_peek(parser);
    switch (token.kind) {
    case TOKEN_NUMBER:
        return parse_number(parser);
    case TOKEN_NAME:
        return parse_named(parser);
    case '"':
        return parse_quoted(parser);
    case TOKEN_HEREDOC:
        return parse_heredoc(parser);
    case '(':
    case '[':
    case '{':
        return parse_bracketed(parser, token.start, NULL);
    default:
        return parser_unexpected(parser, "a value");
    }
}

static struct expr *parse_dot_step(struct parser *parser)
{
    size_t start = parser_take(parser).start;
    struct expr *step = node_at(parser, EXPR_MEMBER, start);
    struct hcl_token token = parser_peek(parser);
    if (parser_accept(parser, '*')) {
        step->kind = EXPR_DOT_SPLAT;
    } else if (token.kind == TOKEN_NUMBER) {
        /* In a.0.1 the lexer sees the number 0.1. */
        uint32_t end = token.start;
        while (is_decimal_digit(source_byte(parser->source, end)))
            end++;
        parser->peeked.end = end;
        parser_take(parser);
        step->kind = EXPR_INDEX;
        step->dotted = true;
        step->first = number_between(parser, token.start, end);
        if (!step->first)
            return NULL;
    } else {
        step->name = parser_expect_name(parser, "a name after \".\"");
        if (!step->name)
            return NULL;
    }
    return finished(parser, step);
}

static struct expr *parse_index_step(struct parser *parser)
{
    size_t start = parser_take(parser).start;
    bool skipped_before = parser_skip_newlines(parser, true);
    struct expr *step = node_at(parser, parser_accept(parser, '*') ? EXPR_SPLAT : EXPR_INDEX, start);
    if (step->kind == EXPR_INDEX)
        step->first = parse_expression(parser);
    bool parsed = (step->kind == EXPR_SPLAT || step->first) && parser_expect(parser, ']', "\"]\"");
    parser_skip_newlines(parser, skipped_before);
    return parsed ? finished(parser, step) : NULL;
}

bool step_is_constant(const struct expr *step)
{
    return step->kind == EXPR_MEMBER || (step->kind == EXPR_INDEX && step->first->kind == EXPR_LITERAL);
}

static bool is_padding(char byte)
{
    return byte == ' ' || byte == '\n';
}

/* A name that is alone in its ${...} keeps those very bytes; any other is put into one. */
static void set_placeholder(struct parser *parser, struct expr *name)
{
    const struct source *source = parser->source;
    size_t start = name->span.start;
    size_t end = name->span.end;
    for (const struct expr *step = name->next; step && step_is_constant(step); step = step->next)
        end = step->span.end;
    size_t before = start;
    size_t after = end;
    while (before > 0 && is_padding(source->text[before - 1]))
        before--;
    while (is_padding(source_byte(source, after)))
        after++;
    if (before >= 2 && memcmp(source->text + before - 2, "${", 2) == 0 && source_byte(source, after) == '}') {
        start = before;
        end = after;
    }
    AUTO(buf_clear) struct buf text = {0};
    buf_printf(&text, "${%.*s}", (int)(end - start), source->text + start);
    name->placeholder = arena_text(parser->arena, text.data, text.len);
}

static struct expr *parse_traversal(struct parser *parser)
{
    struct expr *subject = parse_primary(parser);
    if (!subject)
        return NULL;
    unsigned depth = parser->depth;
    struct expr **tail = &subject->next;
    for (int kind; (kind = parser_peek(parser).kind) == '.' || kind == '[';) {
        struct expr *step = kind == '.' ? parse_dot_step(parser) : parse_index_step(parser);
        /* A splat applies the following steps to each item, one level down. */
        if (!expr_append(&tail, step) || (step->kind == EXPR_SPLAT && !parser_descend(parser)) ||
            (step->kind == EXPR_DOT_SPLAT && !parser_descend(parser)))
            return NULL;
    }
    parser->depth = depth;
    if (subject->kind == EXPR_NAME)
        set_placeholder(parser, subject);
    if (!subject->next)
        return subject;
    struct expr *traversal = node_at(parser, EXPR_TRAVERSAL, subject->span.start);
    traversal->first = subject;
    return traversal;
}

static struct expr *parse_unary(struct parser *parser)
{
    struct hcl_token token = parser_peek(parser);
    if (!parser_accept(parser, '-') && !parser_accept(parser, '!'))
        return parse_traversal(parser);
    struct expr *expr = node_at(parser, EXPR_UNARY, token.start);
    expr->first = parser_descend(parser) ? parse_unary(parser) : NULL;
    if (!expr->first)
        return NULL;
    parser->depth--;
    expr->first->joined_by = token.kind;
    return finished(parser, expr);
}

/* From 0, which binds least. -1 for a token that is no operator. */
static int precedence(int kind)
{
    switch (kind) {
    case TOKEN_OR:
        return 0;
    case TOKEN_AND:
        return 1;
    case TOKEN_EQUAL:
    case TOKEN_NOT_EQUAL:
        return 2;
    case '<':
    case '>':
    case TOKEN_AT_MOST:
    case TOKEN_AT_LEAST:
        return 3;
    case '+':
    case '-':
        return 4;
    case '*':
    case '/':
    case '%':
        return 5;
    default:
        return -1;
    }
}

/* Operators of precedence `lowest` and above. */
static struct expr *parse_operations(struct parser *parser, int lowest)
{
    struct expr *left = parse_unary(parser);
    for (int level; left && (level = precedence(parser_peek(parser).kind)) >= lowest;) {
        struct expr *chain = node_at(parser, EXPR_OPERATIONS, left->span.start);
        chain->first = left;
        struct expr **tail = &left->next;
        while (precedence(parser_peek(parser).kind) == level) {
            int sign = parser_take(parser).kind;
            struct expr *operand = parse_operations(parser, level + 1);
            if (!expr_append(&tail, operand))
                return NULL;
            operand->joined_by = sign;
        }
        left = finished(parser, chain);
    }
    return left;
}

static struct expr *parse_conditional(struct parser *parser)
{
    struct expr *condition = parse_operations(parser, 0);
    if (!condition || !parser_accept(parser, '?'))
        return condition;
    struct expr *expr = node_at(parser, EXPR_CONDITIONAL, condition->span.start);
    expr->first = condition;
    struct expr **tail = &condition->next;
    if (!expr_append(&tail, parse_expression(parser)) ||
        !parser_expect(parser, ':', "\":\" and the value for false") ||
        !expr_append(&tail, parse_expression(parser)))
        return NULL;
    return finished(parser, expr);
}

struct expr *parse_expression(struct parser *parser)
{
    struct expr *expr = parser_descend(parser) ? parse_conditional(parser) : NULL;
    parser->depth--;
    return expr;
}

struct expr *parse_lone_expression(struct arena *arena, const struct source *source,
                                   struct diagnostics *diagnostics)
{
    struct parser parser = {arena, source, diagnostics, .skips_newlines = true};
    struct expr *expr = parse_expression(&parser);
    return expr && parser_expect(&parser, TOKEN_END, "the end of the value") ? expr : NULL;
}
