#include "base/json_reader.h"
#include "lang/template/library.h"
#include "lang/template/literal.h"
#include "lang/template/parser.h"

#include <string.h>

enum {
    QUOTED_MAX = 40
};

static const char *piece_start(const struct parsing *parser)
{
    return parser->template->source + parser->scanner.piece.at;
}

static const char *piece_text(struct parsing *parser)
{
    return arena_text(&parser->template->arena, piece_start(parser), parser->scanner.piece.len);
}

static void *fail_here(struct parsing *parser, const char *problem)
{
    const struct piece *piece = &parser->scanner.piece;
    return scanner_fail(&parser->scanner, piece->at, "%.*s %s", (int)MIN(piece->len, QUOTED_MAX),
                        piece_start(parser), problem);
}

bool parsing_is_at_word(const struct parsing *parser, const char *word)
{
    const struct piece *piece = &parser->scanner.piece;
    return piece->kind == PIECE_WORD && piece->len == strlen(word) &&
           memcmp(piece_start(parser), word, piece->len) == 0;
}

bool parsing_takes(struct parsing *parser, enum piece_kind kind)
{
    if (parser->scanner.piece.kind != kind)
        return false;
    scanner_advance(&parser->scanner);
    return true;
}

void *parsing_expected(struct parsing *parser, const char *what)
{
    const struct piece *piece = &parser->scanner.piece;
    if (piece->kind == PIECE_STRING)
        return scanner_fail(&parser->scanner, piece->at, "expected %s, not a string", what);
    return scanner_fail(&parser->scanner, piece->at, "expected %s, not \"%.*s\"", what,
                        (int)MIN(piece->len, QUOTED_MAX), piece_start(parser));
}

bool parsing_descend(struct parsing *parser)
{
    return ++parser->depth <= NESTING_MAX || scanner_fail(&parser->scanner, parser->scanner.piece.at,
                                                          "nested deeper than the limit of %d", NESTING_MAX);
}

const struct symbol *parsing_declare(struct parsing *parser, const char *name)
{
    struct symbol *symbol = dict_get(&parser->symbols, name);
    if (!symbol) {
        symbol = ARENA_NEW(&parser->template->arena, struct symbol);
        symbol->name = name;
        dict_put(&parser->symbols, name, symbol);
    }
    symbol->declarations++;
    vec_push(&parser->in_scope, symbol);
    return symbol;
}

void parsing_forget(struct parsing *parser, size_t count)
{
    while (parser->in_scope.len > count)
        parser->in_scope.items[--parser->in_scope.len]->declarations--;
}

const struct datum *parsing_read_string(struct parsing *parser)
{
    AUTO(buf_clear) struct buf text = {0};
    if (parser->scanner.piece.kind != PIECE_STRING)
        return parsing_expected(parser, "a name in quotes");
    if (!literal_read_string(piece_start(parser), parser->scanner.piece.len, &text))
        return scanner_fail(&parser->scanner, parser->scanner.piece.at,
                            "the string has an unknown escape; for a backslash write \\\\, or use `...`");
    scanner_advance(&parser->scanner);
    return datum_string(&parser->template->arena, text.data, text.len);
}

static bool read_word(struct parsing *parser, struct operand *operand)
{
    const char *name = piece_text(parser);
    if (text_equal(name, "nil") || text_equal(name, "true") || text_equal(name, "false")) {
        operand->constant = name[0] == 'n' ? &datum_nil : datum_bool(name[0] == 't');
        return true;
    }
    operand->kind = OPERAND_FUNCTION;
    operand->function = dict_get(&parser->template->functions, name);
    if (!operand->function)
        operand->function = library_find(parser->dialect, name);
    if (operand->function) {
        dict_put(&parser->template->functions, name, (void *)operand->function);
        return true;
    }
    const char *likely = library_suggest(parser->dialect, name);
    return scanner_fail(&parser->scanner, operand->at, "function \"%.*s\" not defined%s%s%s", QUOTED_MAX,
                        name, likely ? "; did you mean \"" : "", text_or_empty(likely), likely ? "\"?" : "");
}

/* One that is a single piece, which this does not pass. */
static bool read_simple_term(struct parsing *parser, struct operand *operand)
{
    struct arena *arena = &parser->template->arena;
    uint32_t code = 0;
    switch (parser->scanner.piece.kind) {
    case PIECE_WORD:
        return read_word(parser, operand);
    case PIECE_DOT:
        operand->kind = OPERAND_DOT;
        return true;
    case PIECE_VARIABLE:
        operand->kind = OPERAND_VARIABLE;
        operand->variable = dict_get(&parser->symbols, piece_text(parser));
        return (operand->variable && operand->variable->declarations > 0) ||
               fail_here(parser, "is an undefined variable");
    case PIECE_NUMBER:
        return literal_read_number(arena, piece_text(parser), &operand->constant) ||
               fail_here(parser, "is not a number, or is too large");
    case PIECE_CHARACTER:
        if (!literal_read_character(piece_start(parser), parser->scanner.piece.len, &code))
            return scanner_fail(&parser->scanner, operand->at,
                                "single quotes hold one character; a string needs double quotes");
        operand->constant = datum_int(arena, code, NULL);
        return true;
    default:
        return parsing_expected(parser, "a value");
    }
}

static bool read_term(struct parsing *parser, struct operand *operand)
{
    if (parser->scanner.piece.kind == PIECE_STRING) {
        operand->constant = parsing_read_string(parser);
    } else if (parsing_takes(parser, PIECE_LEFT_PAREN)) {
        operand->kind = OPERAND_PIPELINE;
        operand->pipeline =
            parsing_descend(parser) ? parsing_read_pipeline(parser, PIECE_RIGHT_PAREN, 1) : NULL;
        parser->depth--;
    } else if (read_simple_term(parser, operand)) {
        scanner_advance(&parser->scanner);
    }
    return !parser->scanner.failed;
}

static struct operand *read_operand(struct parsing *parser)
{
    struct arena *arena = &parser->template->arena;
    const struct piece *piece = &parser->scanner.piece;
    struct operand *operand = ARENA_NEW(arena, struct operand);
    bool is_field = piece->kind == PIECE_FIELD;
    *operand = (struct operand){is_field ? OPERAND_DOT : OPERAND_CONSTANT, piece->at};
    if (!is_field && !read_term(parser, operand))
        return NULL;

    const struct selector **last = &operand->fields;
    while (piece->kind == PIECE_FIELD && (!piece->follows_space || (is_field && !operand->fields))) {
        if (!is_field && operand->kind <= OPERAND_CONSTANT)
            return fail_here(parser, "cannot be a field of this");
        struct selector *selector = ARENA_NEW(arena, struct selector);
        *selector = (struct selector){piece_text(parser) + 1, piece->len - 1};
        *last = selector;
        last = &selector->next;
        scanner_advance(&parser->scanner);
    }
    return operand;
}

static bool ends_stage(const struct piece *piece)
{
    return piece->kind == PIECE_CLOSE || piece->kind == PIECE_RIGHT_PAREN || piece->kind == PIECE_PIPE;
}

static struct stage *read_stage(struct parsing *parser)
{
    const struct piece *piece = &parser->scanner.piece;
    struct stage *stage = ARENA_NEW(&parser->template->arena, struct stage);
    const struct operand **last = &stage->operands;
    do {
        if (stage->operands && !piece->follows_space)
            return parsing_expected(parser, "a space");
        struct operand *operand = read_operand(parser);
        if (!operand)
            return NULL;
        *last = operand;
        last = &operand->next;
    } while (!ends_stage(piece));
    return stage;
}

static enum piece_kind next_kind(const struct parsing *parser)
{
    struct scanner ahead = parser->scanner;
    ahead.err = NULL;
    scanner_advance(&ahead);
    return ahead.piece.kind;
}

static bool read_declarations(struct parsing *parser, struct pipeline *pipeline, size_t max_variables)
{
    while (parser->scanner.piece.kind == PIECE_VARIABLE) {
        enum piece_kind next = next_kind(parser);
        if (next != PIECE_DECLARE && next != PIECE_ASSIGN && next != PIECE_COMMA)
            break;
        if (pipeline->variable_count + 1 + (next == PIECE_COMMA) > max_variables)
            return scanner_fail(&parser->scanner, parser->scanner.piece.at, "too many variables");
        pipeline->variables[pipeline->variable_count++] = parsing_declare(parser, piece_text(parser));
        pipeline->assigns = next == PIECE_ASSIGN;
        scanner_advance(&parser->scanner);
        scanner_advance(&parser->scanner);
        if (next != PIECE_COMMA)
            return true;
    }
    return pipeline->variable_count == 0 || parsing_expected(parser, "a variable and \":=\"");
}

const struct pipeline *parsing_read_pipeline(struct parsing *parser, enum piece_kind end,
                                             size_t max_variables)
{
    struct pipeline *pipeline = ARENA_NEW(&parser->template->arena, struct pipeline);
    if (!read_declarations(parser, pipeline, max_variables))
        return NULL;
    const struct stage **last = &pipeline->stages;
    do {
        struct stage *stage = read_stage(parser);
        if (!stage)
            return NULL;
        const struct operand *first = stage->operands;
        if (pipeline->stages && first->kind <= OPERAND_CONSTANT && !first->fields)
            return scanner_fail(&parser->scanner, first->at, "a function must follow \"|\"");
        *last = stage;
        last = &stage->next;
    } while (parsing_takes(parser, PIECE_PIPE) && parser->scanner.piece.kind != end);
    if (!parsing_takes(parser, end))
        return parsing_expected(parser, end == PIECE_CLOSE ? "the end of the action" : "\")\"");
    return pipeline;
}
