#include "lang/template/scanner.h"

#include "base/unicode.h"
#include "base/utf8.h"

#include <ctype.h>
#include <string.h>

static const char spaces[] = " \t\r\n";

void *scanner_fail(struct scanner *scanner, size_t at, const char *format, ...)
{
    if (!scanner->failed) {
        va_list args;
        va_start(args, format);
        AUTO(free_text) char *message = text_vformat(format, args);
        va_end(args);
        template_error_at(scanner->template, at, message, scanner->err);
    }
    scanner->failed = true;
    scanner->piece.kind = PIECE_END;
    return NULL;
}

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static const char *here(const struct scanner *scanner)
{
    return scanner->template->source + scanner->at;
}

static size_t left_over(const struct scanner *scanner)
{
    return scanner->template->len - scanner->at;
}

static void emit(struct scanner *scanner, enum piece_kind kind, size_t len)
{
    scanner->piece.kind = kind;
    scanner->piece.at = (uint32_t)scanner->at;
    scanner->piece.len = (uint32_t)len;
    scanner->at += len;
}

static bool is_left_trim(const char *after_delimiter)
{
    return after_delimiter[0] == '-' && is_one_of(after_delimiter[1], spaces);
}

/* Passes the closing delimiter, if it is next, with the space that it trims. */
static bool take_close(struct scanner *scanner)
{
    const char *text = here(scanner);
    bool trims = is_one_of(text[0], spaces) && text[1] == '-' && text_starts_with(text + 2, scanner->right);
    if (!trims && !text_starts_with(text, scanner->right))
        return false;
    emit(scanner, PIECE_CLOSE, strlen(scanner->right) + (trims ? 2 : 0));
    scanner->at += trims ? strspn(here(scanner), spaces) : 0;
    scanner->in_action = false;
    return true;
}

static void skip_comment(struct scanner *scanner)
{
    const char *end = memmem(here(scanner) + 2, left_over(scanner) - 2, "*/", 2);
    if (!end) {
        scanner_fail(scanner, scanner->at, "the comment is not closed");
        return;
    }
    scanner->at += (size_t)(end - here(scanner)) + 2;
    if (!take_close(scanner))
        scanner_fail(scanner, scanner->at, "\"%s\" must come straight after a comment", scanner->right);
}

/* False when it only passed something that is no piece. */
static bool scan_outside(struct scanner *scanner)
{
    size_t left_len = strlen(scanner->left);
    const char *text = here(scanner);
    const char *open = memmem(text, left_over(scanner), scanner->left, left_len);
    if (open != text) {
        size_t len = open ? (size_t)(open - text) : left_over(scanner);
        emit(scanner, len > 0 ? PIECE_TEXT : PIECE_END, len);
        if (open && is_left_trim(open + left_len))
            while (scanner->piece.len > 0 && is_one_of(text[scanner->piece.len - 1], spaces))
                scanner->piece.len--;
        return !open || scanner->piece.len > 0;
    }
    scanner->action_at = scanner->at;
    emit(scanner, PIECE_OPEN, left_len + (is_left_trim(text + left_len) ? 2 : 0));
    scanner->in_action = true;
    if (!text_starts_with(here(scanner), "/*"))
        return true;
    skip_comment(scanner);
    return false;
}

static void fail_at_character(struct scanner *scanner, size_t at)
{
    const char *text = scanner->template->source + at;
    uint32_t code = 0;
    size_t size = utf8_decode(text, scanner->template->len - at, &code);
    if (size > 0 && unicode_lookalike(code))
        scanner_fail(scanner, at, "this is %s", unicode_lookalike(code));
    else if (*text == '-' && (isalnum((uint8_t)text[-1]) || text[-1] == '_'))
        scanner_fail(scanner, at, "a name cannot hold \"-\"; for such a key, write index . \"a-b\"");
    else if (size == 1 && isgraph((int)code))
        scanner_fail(scanner, at, "unexpected \"%c\"", *text);
    else
        scanner_fail(scanner, at, "unexpected character U+%04X", size > 0 ? code : UTF8_REPLACEMENT);
}

static size_t name_length(const char *text, size_t len)
{
    size_t at = 0;
    for (size_t size; at < len; at += size) {
        uint32_t code = 0;
        size = utf8_decode(text + at, len - at, &code);
        if (size == 0 || (code != '_' && !unicode_is_alphanumeric(code)))
            break;
    }
    return at;
}

static void scan_name(struct scanner *scanner, enum piece_kind kind)
{
    size_t sign = kind != PIECE_WORD;
    size_t len = sign + name_length(here(scanner) + sign, left_over(scanner) - sign);
    emit(scanner, kind == PIECE_FIELD && len == 1 ? PIECE_DOT : kind, len);
    const char *next = here(scanner);
    bool has_ended = left_over(scanner) == 0 || is_one_of(*next, " \t\r\n.,|:()") ||
                     text_starts_with(next, scanner->right);
    if (len == 0 || !has_ended)
        fail_at_character(scanner, scanner->at);
}

static size_t number_length(const char *text)
{
    const char *at = text + is_one_of(*text, "+-");
    bool has_prefix = at[0] == '0' && is_one_of(at[1], "xXoObB");
    bool is_hexadecimal = has_prefix && is_one_of(at[1], "xX");
    const char *digits = is_hexadecimal ? "0123456789abcdefABCDEF_" : "0123456789_";
    at += has_prefix ? 2 : 0;
    at += strspn(at, digits);
    if (*at == '.')
        at += 1 + strspn(at + 1, digits);
    if (is_one_of(*at, is_hexadecimal ? "pP" : "eE")) {
        at += 1 + is_one_of(at[1], "+-");
        at += strspn(at, "0123456789_");
    }
    return (size_t)(at - text) + (*at == 'i');
}

/* Takes in whatever is stuck to the number, so that the parser refuses it whole. */
static void scan_number(struct scanner *scanner)
{
    const char *text = here(scanner);
    size_t len = number_length(text);
    if (is_one_of(text[len], "+-"))
        len += number_length(text + len);
    emit(scanner, PIECE_NUMBER, len + name_length(text + len, left_over(scanner) - len));
}

static void scan_quoted(struct scanner *scanner)
{
    const char *text = here(scanner);
    bool is_raw = text[0] == '`';
    bool is_escaped = false;
    for (size_t at = 1; at < left_over(scanner) && (is_raw || text[at] != '\n'); at++) {
        if (text[at] == text[0] && !is_escaped) {
            emit(scanner, text[0] == '\'' ? PIECE_CHARACTER : PIECE_STRING, at + 1);
            return;
        }
        is_escaped = !is_escaped && !is_raw && text[at] == '\\';
    }
    scanner_fail(scanner, scanner->at, "the quote is not closed");
}

static void scan_token(struct scanner *scanner)
{
    static const char marks[] = "=|,()";
    const char *text = here(scanner);
    if (left_over(scanner) == 0)
        scanner_fail(scanner, scanner->action_at, "the action is not closed with \"%s\"", scanner->right);
    else if (is_one_of(*text, marks))
        emit(scanner, (enum piece_kind)(PIECE_ASSIGN + (strchr(marks, *text) - marks)), 1);
    else if (text_starts_with(text, ":="))
        emit(scanner, PIECE_DECLARE, 2);
    else if (is_one_of(*text, "\"`'"))
        scan_quoted(scanner);
    else if (is_one_of(*text, "+-") || isdigit((uint8_t)text[*text == '.']))
        scan_number(scanner);
    else
        scan_name(scanner, *text == '$' ? PIECE_VARIABLE : *text == '.' ? PIECE_FIELD : PIECE_WORD);
}

void scanner_advance(struct scanner *scanner)
{
    scanner->piece.follows_space = false;
    while (!scanner->failed) {
        if (!scanner->in_action) {
            if (scan_outside(scanner))
                return;
        } else if (take_close(scanner)) {
            return;
        } else if (is_one_of(*here(scanner), spaces)) {
            scanner->piece.follows_space = true;
            scanner->at++;
        } else {
            scan_token(scanner);
            return;
        }
    }
}
