#include "lang/filter/expression.h"

#include "base/encoding.h"
#include "base/json_reader.h"
#include "base/utf8.h"

#include <ctype.h>
#include <string.h>

struct parser {
    const char *text, *at;
    size_t depth;
    struct error *err;
};

/* What stands on either side of an operator. A bare word can be a selector or a literal. */
struct term {
    struct strlist selector;
    char *literal;
};

static void term_clear(struct term *term)
{
    strlist_clear(&term->selector);
    free(term->literal);
}

void filter_expression_clear(struct expression *expression)
{
    vec_each (operand, &expression->operands)
        filter_expression_clear(operand);
    vec_clear(&expression->operands);
    strlist_clear(&expression->selector);
    free(expression->literal);
    if (expression->regex)
        regex_free(expression->regex);
    *expression = (struct expression){0};
}

static int expected(const struct parser *parser, const char *what)
{
    size_t column = utf8_count(parser->text, (size_t)(parser->at - parser->text)) + 1;
    return error_of_kind(parser->err, ERROR_INVALID, "column %zu: expected %s", column, what);
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '/' || byte == '-';
}

static void skip_space(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool accept(struct parser *parser, const char *token)
{
    skip_space(parser);
    const char *rest = text_after(parser->at, token);
    if (!rest || (is_word_byte(*token) && (is_word_byte(*rest) || *rest == '.' || *rest == '[')))
        return false;
    parser->at = rest;
    return true;
}

static bool read_hex(struct parser *parser, int digits, uint32_t *code)
{
    return hex_read(&parser->at, digits, code) && *code != 0;
}

/* Go's escapes. `at` is behind the backslash. */
static int read_escape(struct parser *parser, struct buf *out)
{
    static const char letters[] = "abfnrtv\\\"";
    static const char meanings[] = "\a\b\f\n\r\t\v\\\"";
    char letter = *parser->at;
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (!known && letter != 'x' && letter != 'u' && letter != 'U')
        return expected(parser, "a known escape; between backquotes, a backslash stands for itself");
    parser->at++;
    uint32_t code;
    if (known)
        buf_add_char(out, meanings[known - letters]);
    else if (!read_hex(parser, letter == 'x' ? 2 : letter == 'u' ? 4 : 8, &code))
        return expected(parser, "the hexadecimal number of a character");
    else if (letter == 'x')
        buf_add_char(out, (char)code);
    else
        buf_add_utf8(out, code);
    return 0;
}

static bool at_quote(const struct parser *parser)
{
    return *parser->at == '"' || *parser->at == '`';
}

static char *read_string(struct parser *parser)
{
    AUTO(buf_clear) struct buf out = {0};
    char quote = *parser->at++;
    while (*parser->at && *parser->at != quote) {
        char byte = *parser->at++;
        if (byte != '\\' || quote == '`')
            buf_add_char(&out, byte);
        else if (read_escape(parser, &out) < 0)
            return NULL;
    }
    if (!*parser->at) {
        expected(parser, "a closing quote");
        return NULL;
    }
    parser->at++;
    return buf_take(&out);
}

static char *read_word(struct parser *parser)
{
    const char *start = parser->at;
    while (is_word_byte(*parser->at))
        parser->at++;
    if (parser->at > start)
        return mem_dup(start, (size_t)(parser->at - start));
    expected(parser, "a selector or a value");
    return NULL;
}

/* `at` is behind the bracket. */
static char *read_subscript(struct parser *parser)
{
    skip_space(parser);
    if (!at_quote(parser)) {
        expected(parser, "a quoted key");
        return NULL;
    }
    AUTO(free_text) char *key = read_string(parser);
    if (key && !accept(parser, "]")) {
        expected(parser, "\"]\"");
        return NULL;
    }
    return TAKE(key);
}

/* "/Meta/a~1b": a selector as a JSON pointer. */
static void split_pointer(const char *pointer, struct strlist *selector)
{
    strlist_split(selector, pointer + 1, '/');
    vec_each (part, selector) {
        char *to = *part;
        for (const char *from = *part; *from; from++, to++) {
            *to = *from;
            if (*from == '~' && (from[1] == '0' || from[1] == '1'))
                *to = *++from == '1' ? '/' : '~';
        }
        *to = '\0';
    }
}

static int read_term(struct parser *parser, struct term *term)
{
    skip_space(parser);
    if (at_quote(parser)) {
        term->literal = read_string(parser);
        if (text_starts_with(term->literal, "/"))
            split_pointer(term->literal, &term->selector);
        return term->literal ? 0 : -1;
    }
    for (char *part = read_word(parser); part;) {
        vec_push(&term->selector, part);
        if (*parser->at != '.' && *parser->at != '[') {
            term->literal = strlist_join(&term->selector, ".");
            return 0;
        }
        part = *parser->at++ == '.' ? read_word(parser) : read_subscript(parser);
    }
    return -1;
}

/* `reversed` is for "in", which has its value on the left. */
static int read_operator(struct parser *parser, struct expression *out, bool *reversed)
{
    out->kind = EXPRESSION_EQUAL;
    out->negated = accept(parser, "!=");
    if (out->negated || accept(parser, "=="))
        return 0;
    if (accept(parser, "is")) {
        out->kind = EXPRESSION_EMPTY;
        out->negated = accept(parser, "not");
        return accept(parser, "empty") ? 0 : expected(parser, "\"empty\"");
    }
    out->negated = accept(parser, "not");
    *reversed = accept(parser, "in");
    out->kind = *reversed || accept(parser, "contains") ? EXPRESSION_CONTAINS : EXPRESSION_MATCHES;
    if (out->kind == EXPRESSION_CONTAINS || accept(parser, "matches"))
        return 0;
    return expected(parser, "==, !=, \"is empty\", \"in\", \"contains\" or \"matches\"");
}

static int read_comparison(struct parser *parser, struct expression *out)
{
    AUTO(term_clear) struct term left = {0}, right = {0};
    bool reversed = false;
    skip_space(parser);
    const char *left_at = parser->at;
    if (read_term(parser, &left) < 0 || read_operator(parser, out, &reversed) < 0)
        return -1;
    skip_space(parser);
    const char *right_at = parser->at;
    if (out->kind != EXPRESSION_EMPTY && read_term(parser, &right) < 0)
        return -1;

    struct term *selecting = reversed ? &right : &left;
    if (selecting->selector.len == 0 || selecting->selector.len > NESTING_MAX) {
        parser->at = reversed ? right_at : left_at;
        return expected(parser, "a selector");
    }
    out->selector = selecting->selector;
    selecting->selector = (struct strlist){0};
    out->literal = reversed ? TAKE(left.literal) : TAKE(right.literal);
    if (out->kind == EXPRESSION_MATCHES)
        out->regex = regex_compile(out->literal, parser->err);
    return out->kind == EXPRESSION_MATCHES && !out->regex ? -1 : 0;
}

static int read_chain(struct parser *parser, enum expression_kind kind, struct expression *out);

static int read_operand(struct parser *parser, struct expression *out)
{
    bool negated = false;
    while (accept(parser, "not"))
        negated = !negated;
    if (!accept(parser, "(")) {
        *out = (struct expression){.kind = EXPRESSION_ALL, .negated = negated};
        return read_comparison(parser, vec_add(&out->operands));
    }
    if (++parser->depth > NESTING_MAX)
        return error_of_kind(parser->err, ERROR_INVALID, "nested more than %d deep", NESTING_MAX);
    if (read_chain(parser, EXPRESSION_ANY, out) < 0)
        return -1;
    out->negated = negated;
    parser->depth--;
    return accept(parser, ")") ? 0 : expected(parser, "\"and\", \"or\" or \")\"");
}

static int read_chain(struct parser *parser, enum expression_kind kind, struct expression *out)
{
    out->kind = kind;
    do {
        struct expression *operand = vec_add(&out->operands);
        if ((kind == EXPRESSION_ANY ? read_chain(parser, EXPRESSION_ALL, operand)
                                    : read_operand(parser, operand)) < 0)
            return -1;
    } while (accept(parser, kind == EXPRESSION_ANY ? "or" : "and"));
    return 0;
}

int filter_parse(const char *text, struct expression *out, struct error *err)
{
    struct parser parser = {.text = text, .at = text, .err = err};
    if (read_chain(&parser, EXPRESSION_ANY, out) < 0)
        return -1;
    return *parser.at ? expected(&parser, "\"and\", \"or\" or the end") : 0;
}
