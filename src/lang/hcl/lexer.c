#include "lang/hcl/lexer.h"

#include "base/encoding.h"
#include "base/json_reader.h"
#include "base/unicode.h"
#include "base/utf8.h"
#include "lang/hcl/hcl.h"

#include <string.h>

enum {
    SHOWN_MAX = 40
};

static bool source_has(const struct source *source, size_t at, const char *text)
{
    size_t len = strlen(text);
    return at + len <= source->len && memcmp(source->text + at, text, len) == 0;
}

size_t hcl_name_end(const struct source *source, size_t at)
{
    if (is_decimal_digit(source_byte(source, at)) || source_byte(source, at) == '-')
        return at;
    while (at < source->len) {
        uint32_t code = (uint8_t)source->text[at];
        size_t size = code < 0x80 ? 1 : utf8_decode(source->text + at, source->len - at, &code);
        if (size == 0 || !(code == '_' || code == '-' || unicode_is_alphanumeric(code)))
            break;
        at += size;
    }
    return at;
}

size_t hcl_next_line(const struct source *source, size_t at)
{
    const char *newline = at < source->len ? memchr(source->text + at, '\n', source->len - at) : NULL;
    return newline ? (size_t)(newline + 1 - source->text) : source->len;
}

static size_t line_content_end(const struct source *source, size_t at)
{
    size_t end = hcl_next_line(source, at);
    if (end > at && source->text[end - 1] == '\n')
        end -= end - 1 > at && source->text[end - 2] == '\r' ? 2 : 1;
    return end;
}

static size_t heredoc_marker_start(const struct source *source, struct hcl_token opening)
{
    return opening.start + (source_byte(source, opening.start + 2) == '-' ? 3 : 2);
}

bool hcl_heredoc_ends(const struct source *source, struct hcl_token opening, size_t at)
{
    size_t marker = heredoc_marker_start(source, opening);
    size_t marker_len = opening.end - marker;
    while (source_byte(source, at) == ' ' || source_byte(source, at) == '\t')
        at++;
    if (source->len - at < marker_len || memcmp(source->text + at, source->text + marker, marker_len) != 0)
        return false;
    at += marker_len;
    size_t rest = hcl_next_line(source, at) - at;
    return unicode_leading_space(source->text + at, rest) == rest;
}

bool hcl_read_hex(const struct source *source, size_t at, size_t digits, uint32_t *code)
{
    *code = 0;
    for (size_t i = 0; i < digits; i++) {
        int digit = hex_digit_value(source_byte(source, at + i));
        if (digit < 0)
            return false;
        *code = *code << 4 | (uint32_t)digit;
    }
    return true;
}

static size_t digits_end(const struct source *source, size_t at)
{
    while (is_decimal_digit(source_byte(source, at)))
        at++;
    return at;
}

static size_t exponent_end(const struct source *source, size_t at)
{
    if ((source_byte(source, at) | 0x20) != 'e')
        return at;
    size_t digits = at + 1 + (source_byte(source, at + 1) == '+' || source_byte(source, at + 1) == '-');
    return is_decimal_digit(source_byte(source, digits)) ? digits_end(source, digits) : at;
}

static size_t number_end(const struct source *source, size_t at)
{
    at = digits_end(source, at);
    if (source_byte(source, at) == '.') {
        size_t end = exponent_end(source, digits_end(source, at + 1));
        return end > at + 1 ? end : at;
    }
    return exponent_end(source, at);
}

static struct hcl_token token_of(int kind, size_t start, size_t end)
{
    return (struct hcl_token){kind, (uint32_t)start, (uint32_t)end};
}

static struct hcl_token lex_punctuation(const struct source *source, size_t at)
{
    static const struct {
        char text[4];
        int kind;
    } spellings[] = {
        {"\r\n", TOKEN_NEWLINE}, {"\n", TOKEN_NEWLINE},   {"==", TOKEN_EQUAL},       {"!=", TOKEN_NOT_EQUAL},
        {"<=", TOKEN_AT_MOST},   {">=", TOKEN_AT_LEAST},  {"&&", TOKEN_AND},         {"||", TOKEN_OR},
        {"=>", TOKEN_ARROW},     {"...", TOKEN_ELLIPSIS}, {"~}", TOKEN_STRIP_CLOSE},
    };
    char byte = source->text[at];
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        if (spellings[i].text[0] == byte && source_has(source, at, spellings[i].text))
            return token_of(spellings[i].kind, at, at + strlen(spellings[i].text));
    if (byte && strchr("{}[]()=,.:?+-*/%<>!\"", byte))
        return token_of(byte, at, at + 1);
    uint32_t code;
    size_t size = utf8_decode(source->text + at, source->len - at, &code);
    return token_of(TOKEN_INVALID, at, at + MAX(size, 1));
}

/* Where lines end with bare carriage returns, a comment must not swallow the rest of the file unnoticed. */
static size_t line_comment_end(const struct source *source, size_t at)
{
    size_t end = line_content_end(source, at);
    const char *bare = end + 1 >= source->len && !source_has(source, end, "\n")
                           ? memchr(source->text + at, '\r', end - at - 1)
                           : NULL;
    return bare ? (size_t)(bare - source->text) : end;
}

struct hcl_token hcl_lex(const struct source *source, size_t at)
{
    while (source_byte(source, at) == ' ' || source_byte(source, at) == '\t')
        at++;
    if (at >= source->len)
        return token_of(TOKEN_END, source->len, source->len);
    char byte = source->text[at];
    char next = source_byte(source, at + 1);
    if (byte == '#' || (byte == '/' && next == '/'))
        return token_of(TOKEN_COMMENT, at, line_comment_end(source, at));
    if (byte == '/' && next == '*') {
        const char *close = memmem(source->text + at + 2, source->len - at - 2, "*/", 2);
        return close ? token_of(TOKEN_COMMENT, at, (size_t)(close + 2 - source->text))
                     : token_of(TOKEN_INVALID, at, source->len);
    }
    if (byte == '<' && next == '<')
        return token_of(TOKEN_HEREDOC, at,
                        hcl_name_end(source, heredoc_marker_start(source, token_of(TOKEN_HEREDOC, at, at))));
    if (is_decimal_digit(byte))
        return token_of(TOKEN_NUMBER, at, number_end(source, at));
    size_t end = hcl_name_end(source, at);
    return end > at ? token_of(TOKEN_NAME, at, end) : lex_punctuation(source, at);
}

static int report_invalid(struct span where, struct diagnostics *diagnostics)
{
    const char *text = where.source->text + where.start;
    uint32_t code = (uint8_t)*text;
    size_t size = utf8_decode(text, where.end - where.start, &code);
    if (unicode_lookalike(code))
        return diagnostics_error(diagnostics, where, "U+%04X is %s", code, unicode_lookalike(code));
    switch (code) {
    case '/':
        return diagnostics_error(diagnostics, where, "this comment is never closed");
    case '\'':
        return diagnostics_error(diagnostics, where, "strings take double quotes, not single quotes");
    case '`':
        return diagnostics_error(diagnostics, where, "strings take double quotes, not backticks");
    case ';':
        return diagnostics_error(diagnostics, where, "a semicolon separates nothing here; use a line break");
    case '$':
        return diagnostics_error(diagnostics, where, "\"$\" is only valid inside a quoted string");
    case '\r':
        return diagnostics_error(diagnostics, where,
                                 "a line ends with a bare carriage return; use LF or CRLF");
    default:
        return diagnostics_error(diagnostics, where, "unexpected character '%.*s' (U+%04X)", (int)size, text,
                                 code);
    }
}

int hcl_report_unexpected(const struct source *source, struct hcl_token token, const char *expected,
                          struct diagnostics *diagnostics)
{
    struct span where = {source, token.start, token.end};
    if (token.kind == TOKEN_INVALID)
        return report_invalid(where, diagnostics);
    const char *found = token.kind == TOKEN_END       ? "the end of the text"
                        : token.kind == TOKEN_NEWLINE ? "the end of the line"
                        : token.kind == '"'           ? "a quoted string"
                                                      : NULL;
    if (found)
        return diagnostics_error(diagnostics, where, "expected %s, found %s", expected, found);
    const char *text = source->text + token.start;
    int len = (int)utf8_valid_length(text, MIN(token.end - token.start, SHOWN_MAX));
    return diagnostics_error(diagnostics, where, "expected %s, found \"%.*s\"", expected, len, text);
}

int hcl_report_unclosed_string(const struct source *source, size_t start, struct diagnostics *diagnostics)
{
    size_t end = line_content_end(source, start);
    struct span where = {source, (uint32_t)start, (uint32_t)end};
    if (memmem(source->text + start, end - start, "\u201d", 3) ||
        memmem(source->text + start, end - start, "\u201c", 3))
        return diagnostics_error(diagnostics, where, "this string is not closed by its curly quote; use \"");
    return diagnostics_error(diagnostics, where,
                             "this string is not closed on its line; for several lines use \\n or a heredoc");
}

int hcl_report_unclosed_heredoc(const struct source *source, struct hcl_token opening,
                                struct diagnostics *diagnostics)
{
    size_t marker = heredoc_marker_start(source, opening);
    return diagnostics_error(diagnostics, (struct span){source, opening.start, opening.end},
                             "this heredoc is never closed by a line that holds only %.*s",
                             (int)(opening.end - marker), source->text + marker);
}

int hcl_report_nesting(struct span where, struct diagnostics *diagnostics)
{
    return diagnostics_error(diagnostics, where, "nested more than %d levels deep", NESTING_MAX);
}

int hcl_check_source(const struct source *source, struct diagnostics *diagnostics)
{
    if (source->len > HCL_FILE_MAX)
        return diagnostics_error(diagnostics, (struct span){source, 0, 0},
                                 "the file is larger than the limit of %d MiB", HCL_FILE_MAX >> 20);
    if (source->len == 0)
        return 0;
    uint32_t valid = (uint32_t)utf8_valid_length(source->text, strnlen(source->text, source->len));
    if (valid == source->len)
        return 0;
    return diagnostics_error(diagnostics, (struct span){source, valid, valid + 1},
                             "the byte 0x%02x is not UTF-8 text; save the file as UTF-8",
                             (uint8_t)source->text[valid]);
}

size_t hcl_source_start(const struct source *source)
{
    return source_has(source, 0, "\xef\xbb\xbf") ? 3 : 0;
}

bool hcl_source_is_json(const struct source *source)
{
    struct hcl_token token = hcl_lex(source, hcl_source_start(source));
    while (token.kind == TOKEN_NEWLINE)
        token = hcl_lex(source, token.end);
    return token.kind == '{';
}
