/* Statements, and the templates that a template defines. */
#include "base/diagnostics.h"
#include "base/unicode.h"
#include "lang/template/parser.h"

#include <string.h>

/* What stopped a run of statements. The keyword has been passed. */
enum ending {
    ENDED_BY_SOURCE,
    ENDED_BY_END,
    ENDED_BY_ELSE
};

static enum ending read_statements(struct parsing *parser, const struct statement **first);

void template_error_at(const struct template *template, size_t at, const char *message, struct error *err)
{
    struct source source = {"", template->source, template->len};
    size_t line;
    size_t column;
    span_position((struct span){&source, (uint32_t)at, (uint32_t)at}, &line, &column);
    error_of_kind(err, ERROR_INVALID, "line %zu, column %zu: %s", line, column, message);
}

static bool takes_word(struct parsing *parser, const char *word)
{
    return parsing_is_at_word(parser, word) && parsing_takes(parser, PIECE_WORD);
}

static bool expect_close(struct parsing *parser)
{
    return parsing_takes(parser, PIECE_CLOSE) || parsing_expected(parser, "the end of the action");
}

static bool expect_end(struct parsing *parser, enum ending ending, size_t opened_at)
{
    if (ending == ENDED_BY_SOURCE)
        return scanner_fail(&parser->scanner, opened_at, "this has no \"end\"");
    if (ending == ENDED_BY_ELSE)
        return scanner_fail(&parser->scanner, parser->scanner.action_at, "expected \"end\", not \"else\"");
    return expect_close(parser);
}

static bool is_blank(const struct statement *statement)
{
    for (; statement; statement = statement->next)
        if (statement->kind != STATEMENT_TEXT ||
            unicode_leading_space(statement->text, statement->len) < statement->len)
            return false;
    return true;
}

/* A blank definition gives way to any other. */
static bool define(struct parsing *parser, const char *name, const struct statement *body, size_t at)
{
    struct definition *definition = dict_get(&parser->template->definitions, name);
    if (definition && is_blank(body) && !is_blank(definition->body))
        return true;
    if (definition && !is_blank(definition->body))
        return scanner_fail(&parser->scanner, at, "template \"%.40s\" is defined twice", name);
    definition = ARENA_NEW(&parser->template->arena, struct definition);
    definition->body = body;
    dict_put(&parser->template->definitions, name, definition);
    return true;
}

/* A definition sees no variable but its own "$", and is inside no loop. */
static bool read_definition(struct parsing *parser, const char *name, size_t at)
{
    struct parsing inner = {parser->template, parser->dialect, parser->scanner, .depth = parser->depth};
    struct symbol *dollar = dict_get(&parser->symbols, "$");
    dict_put(&inner.symbols, "$", dollar);
    const struct statement *body = NULL;
    bool is_whole = parsing_descend(&inner) && expect_end(&inner, read_statements(&inner, &body), at);
    parser->scanner = inner.scanner;
    dict_clear(&inner.symbols);
    vec_clear(&inner.in_scope);
    return is_whole && define(parser, name, body, at);
}

static bool read_define(struct parsing *parser, size_t at)
{
    if (parser->depth > 0)
        return scanner_fail(&parser->scanner, at, "\"define\" cannot stand inside another action");
    const struct datum *name = parsing_read_string(parser);
    return name && expect_close(parser) && read_definition(parser, name->text, at);
}

static bool read_template(struct parsing *parser, struct statement *statement, bool is_block)
{
    const struct datum *name = parsing_read_string(parser);
    if (!name)
        return false;
    statement->kind = STATEMENT_TEMPLATE;
    statement->text = name->text;
    statement->len = name->len;
    if (!is_block && parsing_takes(parser, PIECE_CLOSE))
        return true;
    statement->pipeline = parsing_read_pipeline(parser, PIECE_CLOSE, 1);
    return statement->pipeline && (!is_block || read_definition(parser, name->text, statement->at));
}

static bool read_branches(struct parsing *parser, struct statement *statement)
{
    size_t opened_at = statement->at;
    for (;;) {
        bool is_range = statement->kind == STATEMENT_RANGE;
        statement->pipeline = parsing_read_pipeline(parser, PIECE_CLOSE, is_range ? 2 : 1);
        parser->ranges += is_range;
        enum ending ending = read_statements(parser, &statement->body);
        parser->ranges -= is_range;
        if (ending != ENDED_BY_ELSE)
            return expect_end(parser, ending, opened_at);
        if (is_range || !takes_word(parser, statement->kind == STATEMENT_IF ? "if" : "with"))
            return expect_close(parser) &&
                   expect_end(parser, read_statements(parser, &statement->otherwise), opened_at);
        struct statement *next = ARENA_NEW(&parser->template->arena, struct statement);
        *next = (struct statement){statement->kind, (uint32_t)parser->scanner.action_at};
        statement->alternative = next;
        statement = next;
    }
}

static bool read_control(struct parsing *parser, struct statement *statement, enum statement_kind kind)
{
    size_t outer_variables = parser->in_scope.len;
    statement->kind = kind;
    bool is_whole = parsing_descend(parser) && read_branches(parser, statement);
    parser->depth--;
    parsing_forget(parser, outer_variables);
    return is_whole;
}

static bool read_jump(struct parsing *parser, struct statement *statement, enum statement_kind kind)
{
    statement->kind = kind;
    if (parser->ranges == 0)
        return scanner_fail(&parser->scanner, statement->at, "\"%s\" is not inside a range",
                            kind == STATEMENT_BREAK ? "break" : "continue");
    return expect_close(parser);
}

static bool read_action(struct parsing *parser, struct statement *statement)
{
    if (takes_word(parser, "if"))
        return read_control(parser, statement, STATEMENT_IF);
    if (takes_word(parser, "with"))
        return read_control(parser, statement, STATEMENT_WITH);
    if (takes_word(parser, "range"))
        return read_control(parser, statement, STATEMENT_RANGE);
    if (takes_word(parser, "break"))
        return read_jump(parser, statement, STATEMENT_BREAK);
    if (takes_word(parser, "continue"))
        return read_jump(parser, statement, STATEMENT_CONTINUE);
    if (takes_word(parser, "template"))
        return read_template(parser, statement, false);
    if (takes_word(parser, "block"))
        return read_template(parser, statement, true);
    statement->kind = STATEMENT_PRINT;
    statement->pipeline = parsing_read_pipeline(parser, PIECE_CLOSE, 1);
    return statement->pipeline;
}

static enum ending read_statements(struct parsing *parser, const struct statement **first)
{
    for (const struct statement **last = first; parser->scanner.piece.kind != PIECE_END;) {
        struct piece piece = parser->scanner.piece;
        scanner_advance(&parser->scanner);
        bool is_action = piece.kind == PIECE_OPEN;
        if (is_action && takes_word(parser, "end"))
            return ENDED_BY_END;
        if (is_action && takes_word(parser, "else"))
            return ENDED_BY_ELSE;
        if (is_action && takes_word(parser, "define")) {
            read_define(parser, piece.at);
            continue;
        }
        struct statement *statement = ARENA_NEW(&parser->template->arena, struct statement);
        *statement =
            (struct statement){STATEMENT_TEXT, piece.at, parser->template->source + piece.at, piece.len};
        if (is_action && !read_action(parser, statement))
            break;
        *last = statement;
        last = &statement->next;
    }
    return ENDED_BY_SOURCE;
}

static void read_whole(struct parsing *parser)
{
    parser->template->dollar = parsing_declare(parser, "$");
    scanner_advance(&parser->scanner);
    const struct statement *body = NULL;
    enum ending ending = read_statements(parser, &body);
    if (ending == ENDED_BY_SOURCE)
        define(parser, "", body, 0);
    else
        scanner_fail(&parser->scanner, parser->scanner.action_at, "this \"%s\" belongs to nothing",
                     ending == ENDED_BY_END ? "end" : "else");
}

struct template *template_parse(const char *text, size_t len, const struct template_syntax *syntax,
                                struct error *err)
{
    if (len > TEMPLATE_SOURCE_MAX) {
        error_of_kind(err, ERROR_INVALID, "the template is larger than the limit of %d MiB",
                      TEMPLATE_SOURCE_MAX >> 20);
        return NULL;
    }
    static const struct template_syntax usual;
    syntax = syntax ? syntax : &usual;
    AUTO(free_template) struct template *template = NEW(struct template);
    template->source = arena_text(&template->arena, text_or_empty(text), len);
    template->len = len;
    struct parsing parser = {template,
                             syntax->dialect,
                             {template, text_or(syntax->left, "{{"), text_or(syntax->right, "}}"), err}};
    read_whole(&parser);
    dict_clear(&parser.symbols);
    vec_clear(&parser.in_scope);
    return parser.scanner.failed ? NULL : TAKE(template);
}

void template_free(struct template *template)
{
    if (!template)
        return;
    dict_clear(&template->definitions);
    dict_clear(&template->functions);
    arena_clear(&template->arena);
    free(template);
}

bool template_mentions(const struct template *template, const char *function)
{
    return dict_get(&template->functions, function);
}
