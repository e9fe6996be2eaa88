/* The tokens of HCL2, and what HCL1 spells the same way. The inside of a string or a heredoc is the
 * parser's to read: the lexer stops at the opening quote or marker. */
#pragma once

#include "base/diagnostics.h"

/* A token of one character is that character. */
enum hcl_token_kind {
    TOKEN_END = 256,
    TOKEN_NEWLINE,
    TOKEN_COMMENT, /* Without the line's end. */
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_HEREDOC, /* "<<EOF" or "<<-EOF", without the line's end. */
    TOKEN_EQUAL,
    TOKEN_NOT_EQUAL,
    TOKEN_AT_MOST,
    TOKEN_AT_LEAST,
    TOKEN_AND,
    TOKEN_OR,
    TOKEN_ARROW,
    TOKEN_ELLIPSIS,
    TOKEN_STRIP_CLOSE, /* ~} */
    TOKEN_INVALID,

    /* The parser records these for the formatter. */
    TOKEN_TEXT,
    TOKEN_CLOSING_QUOTE,
    TOKEN_HEREDOC_END,
    TOKEN_TEMPLATE_OPEN,
    TOKEN_TEMPLATE_CLOSE,
};

struct hcl_token {
    int kind;
    uint32_t start, end;
};

/* The first token at or after `at`. */
struct hcl_token hcl_lex(const struct source *source, size_t at);

/* NUL past the end. */
static inline char source_byte(const struct source *source, size_t at)
{
    return at < source->len ? source->text[at] : (char)0;
}

static inline bool is_decimal_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Where the name that starts at `at` ends: `at` itself when none does. */
size_t hcl_name_end(const struct source *source, size_t at);
/* The offset after the line's "\n", or the end of the source. */
size_t hcl_next_line(const struct source *source, size_t at);
/* Whether the line that starts at `at` closes the heredoc that `opening` began. */
bool hcl_heredoc_ends(const struct source *source, struct hcl_token opening, size_t at);

/* Reads the character that `digits` hexadecimal digits at `at` stand for. */
bool hcl_read_hex(const struct source *source, size_t at, size_t digits, uint32_t *code);

/* Reports `expected ..., found ...`, or what is wrong with a token that is never valid. Returns -1. */
int hcl_report_unexpected(const struct source *source, struct hcl_token token, const char *expected,
                          struct diagnostics *diagnostics);
/* Reports a quoted string, opened at `start`, that its line does not close. Returns -1. */
int hcl_report_unclosed_string(const struct source *source, size_t start, struct diagnostics *diagnostics);
int hcl_report_unclosed_heredoc(const struct source *source, struct hcl_token opening,
                                struct diagnostics *diagnostics);
int hcl_report_nesting(struct span where, struct diagnostics *diagnostics);

/* Refuses a file that is too long, is not UTF-8, or holds a NUL. */
int hcl_check_source(const struct source *source, struct diagnostics *diagnostics);
/* The offset after a byte order mark. */
size_t hcl_source_start(const struct source *source);
bool hcl_source_is_json(const struct source *source);
