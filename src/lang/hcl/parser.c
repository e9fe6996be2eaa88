#include "lang/hcl/parser.h"

#include "base/json_reader.h"

#include <string.h>

static bool is_skipped(const struct parser *parser, struct hcl_token token)
{
    return token.kind == TOKEN_COMMENT || (token.kind == TOKEN_NEWLINE && parser->skips_newlines);
}

struct hcl_token parser_peek(struct parser *parser)
{
    if (!parser->has_peeked) {
        parser->peeked = hcl_lex(parser->source, parser->at);
        while (is_skipped(parser, parser->peeked))
            parser->peeked = hcl_lex(parser->source, parser->peeked.end);
        parser->has_peeked = true;
    }
    return parser->peeked;
}

struct hcl_token parser_take(struct parser *parser)
{
    struct hcl_token token = parser_peek(parser);
    if (parser->recorded) {
        for (struct hcl_token skipped = hcl_lex(parser->source, parser->at); skipped.start < token.start;
             skipped = hcl_lex(parser->source, skipped.end))
            vec_push(parser->recorded, skipped);
        vec_push(parser->recorded, token);
    }
    parser->at = token.end;
    parser->has_peeked = false;
    return token;
}

void parser_take_raw(struct parser *parser, int kind, size_t end)
{
    if (parser->recorded && end > parser->at)
        vec_push(parser->recorded, (struct hcl_token){kind, parser->at, (uint32_t)end});
    parser->at = (uint32_t)end;
    parser->has_peeked = false;
}

bool parser_accept(struct parser *parser, int kind)
{
    bool found = parser_peek(parser).kind == kind;
    if (found)
        parser_take(parser);
    return found;
}

bool parser_accept_word(struct parser *parser, const char *word)
{
    struct hcl_token token = parser_peek(parser);
    return token.end - token.start == strlen(word) &&
           memcmp(parser->source->text + token.start, word, strlen(word)) == 0 &&
           parser_accept(parser, TOKEN_NAME);
}

void *parser_unexpected(struct parser *parser, const char *expected)
{
    hcl_report_unexpected(parser->source, parser_peek(parser), expected, parser->diagnostics);
    return NULL;
}

bool parser_expect(struct parser *parser, int kind, const char *expected)
{
    return parser_accept(parser, kind) || parser_unexpected(parser, expected);
}

const char *parser_expect_name(struct parser *parser, const char *expected)
{
    struct hcl_token token = parser_peek(parser);
    if (!parser_expect(parser, TOKEN_NAME, expected))
        return NULL;
    return arena_text(parser->arena, parser->source->text + token.start, token.end - token.start);
}

bool parser_skip_newlines(struct parser *parser, bool skip)
{
    bool before = parser->skips_newlines;
    parser->skips_newlines = skip;
    parser->has_peeked = parser->has_peeked && skip == before;
    return before;
}

bool parser_descend(struct parser *parser)
{
    if (++parser->depth <= NESTING_MAX)
        return true;
    hcl_report_nesting(parser_span(parser, parser->at), parser->diagnostics);
    parser->gave_up = true;
    return false;
}

struct span parser_span(const struct parser *parser, size_t start)
{
    return (struct span){parser->source, (uint32_t)start, parser->at};
}

struct expr *expr_new(struct arena *arena, enum expr_kind kind, struct span span)
{
    struct expr *expr = ARENA_NEW(arena, struct expr);
    expr->kind = kind;
    expr->span = span;
    return expr;
}

bool expr_append(struct expr ***tail, struct expr *child)
{
    if (!child)
        return false;
    **tail = child;
    *tail = &child->next;
    return true;
}
