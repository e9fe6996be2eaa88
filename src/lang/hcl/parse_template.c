/* Templates: quoted strings, heredocs, and whole texts. They are first read as a flat run of pieces,
 * because "~" and "<<-" trim text across the boundaries of directives, and then nested. */
#include "lang/hcl/parser.h"

#include "base/unicode.h"
#include "base/utf8.h"

#include <string.h>

enum piece_kind {
    PIECE_TEXT, /* Never more than one line. */
    PIECE_VALUE,
    PIECE_IF,
    PIECE_FOR,
    PIECE_ELSE,
    PIECE_ENDIF,
    PIECE_ENDFOR,
};

struct piece {
    enum piece_kind kind;
    struct span span;
    size_t offset, len; /* Into the template's `text`. */
    struct expr *expr;
    bool strips_before, strips_after;
};

struct template_reader {
    struct parser *parser;
    struct hcl_token opening; /* A quote, a heredoc's marker, or TOKEN_TEXT for a whole text. */
    struct buf text;
    VEC(struct piece) pieces;
    size_t nested; /* How many pieces have been nested so far. */
};

static void template_reader_clear(struct template_reader *reader)
{
    buf_clear(&reader->text);
    vec_clear(&reader->pieces);
}

static bool is_opener(const struct source *source, size_t at)
{
    char byte = source_byte(source, at);
    return (byte == '$' || byte == '%') && source_byte(source, at + 1) == '{';
}

/* Returns the escape's length, or 0. */
static size_t read_escape(struct template_reader *reader, size_t at)
{
    static const char letters[] = "nrt\"\\";
    const struct source *source = reader->parser->source;
    char letter = source_byte(source, at + 1);
    if (letter && strchr(letters, letter)) {
        buf_add_char(&reader->text, "\n\r\t\"\\"[strchr(letters, letter) - letters]);
        return 2;
    }
    size_t digits = letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint32_t code;
    if (digits > 0 && hcl_read_hex(source, at + 2, digits, &code) && code > 0 && code <= 0x10ffff &&
        (code < 0xd800 || code > 0xdfff)) {
        buf_add_utf8(&reader->text, code);
        return 2 + digits;
    }
    struct span where = {source, (uint32_t)at, (uint32_t)at + 2};
    if (digits > 0)
        diagnostics_error(reader->parser->diagnostics, where,
                          "\\%c must be followed by the %zu hexadecimal digits of a character other than NUL",
                          letter, digits);
    else
        diagnostics_error(reader->parser->diagnostics, where,
                          "unknown escape sequence; write a backslash as \\\\");
    return 0;
}

/* Up to an interpolation, a directive, the closing quote, or just past the end of the line. */
static bool read_text(struct template_reader *reader)
{
    struct parser *parser = reader->parser;
    const struct source *source = parser->source;
    bool quoted = reader->opening.kind == '"';
    size_t start = parser->at;
    size_t offset = reader->text.len;
    size_t at = start;
    size_t copied = start;
    while (at < source->len && !is_opener(source, at)) {
        char byte = source->text[at];
        if (quoted && (byte == '"' || byte == '\n'))
            break;
        if (is_opener(source, at + 1) && byte == source->text[at + 1]) {
            buf_add(&reader->text, source->text + copied, at - copied);
            copied = at + 1;
            at += 3;
        } else if (quoted && byte == '\\') {
            buf_add(&reader->text, source->text + copied, at - copied);
            size_t len = read_escape(reader, at);
            if (len == 0)
                return false;
            copied = at += len;
        } else if (source->text[at++] == '\n') {
            break;
        }
    }
    buf_add(&reader->text, source->text + copied, at - copied);
    parser_take_raw(parser, TOKEN_TEXT, at);
    vec_push(&reader->pieces,
             (struct piece){PIECE_TEXT, parser_span(parser, start), offset, reader->text.len - offset});
    return true;
}

static bool read_directive(struct parser *parser, struct piece *piece)
{
    if (parser_accept_word(parser, "if")) {
        piece->kind = PIECE_IF;
        piece->expr = expr_new(parser->arena, EXPR_TEMPLATE_IF, piece->span);
        piece->expr->first = parse_expression(parser);
        return piece->expr->first;
    }
    if (parser_accept_word(parser, "for")) {
        piece->kind = PIECE_FOR;
        piece->expr = expr_new(parser->arena, EXPR_TEMPLATE_FOR, piece->span);
        return parse_for_header(parser, piece->expr);
    }
    piece->kind = parser_accept_word(parser, "else")     ? PIECE_ELSE
                  : parser_accept_word(parser, "endif")  ? PIECE_ENDIF
                  : parser_accept_word(parser, "endfor") ? PIECE_ENDFOR
                                                         : PIECE_TEXT;
    return piece->kind != PIECE_TEXT ||
           parser_unexpected(parser, "if, else, endif, for or endfor (write a literal \"%{\" as \"%%{\")");
}

static bool read_sequence(struct template_reader *reader)
{
    struct parser *parser = reader->parser;
    size_t start = parser->at;
    struct piece piece = {PIECE_VALUE, .strips_before = source_byte(parser->source, start + 2) == '~'};
    parser_take_raw(parser, TOKEN_TEMPLATE_OPEN, start + 2 + piece.strips_before);
    piece.span = parser_span(parser, start);
    bool skipped_before = parser_skip_newlines(parser, true);
    if (parser->source->text[start] == '%') {
        if (!read_directive(parser, &piece))
            return false;
    } else {
        piece.expr = parse_expression(parser);
        if (!piece.expr)
            return false;
    }
    piece.strips_after = parser_accept(parser, TOKEN_STRIP_CLOSE);
    if (!piece.strips_after && !parser_expect(parser, '}', "\"}\" (write a literal \"${\" as \"$${\")"))
        return false;
    if (parser->recorded)
        parser->recorded->items[parser->recorded->len - 1].kind = TOKEN_TEMPLATE_CLOSE;
    parser_skip_newlines(parser, skipped_before);
    piece.span.end = parser->at;
    vec_push(&reader->pieces, piece);
    return true;
}

static bool read_piece(struct template_reader *reader)
{
    return is_opener(reader->parser->source, reader->parser->at) ? read_sequence(reader) : read_text(reader);
}

static void apply_strip_markers(struct template_reader *reader)
{
    for (size_t i = 0; i < reader->pieces.len; i++) {
        struct piece *piece = &reader->pieces.items[i];
        if (piece->kind != PIECE_TEXT)
            continue;
        if (i > 0 && piece[-1].strips_after) {
            size_t space = unicode_leading_space(buf_text(&reader->text) + piece->offset, piece->len);
            piece->offset += space;
            piece->len -= space;
        }
        if (i + 1 < reader->pieces.len && piece[1].strips_before)
            piece->len -= unicode_trailing_space(buf_text(&reader->text) + piece->offset, piece->len);
    }
}

static bool ends_line(const struct template_reader *reader, const struct piece *piece)
{
    return piece->len > 0 && reader->text.data[piece->offset + piece->len - 1] == '\n';
}

/* In characters, for a piece that starts a line that is not blank. Otherwise SIZE_MAX. */
static size_t indent_of(const struct template_reader *reader, const struct piece *piece)
{
    if (piece > reader->pieces.items && !ends_line(reader, piece - 1))
        return SIZE_MAX;
    const char *text = buf_text(&reader->text) + piece->offset;
    size_t space = unicode_leading_space(text, piece->len);
    return space == piece->len && ends_line(reader, piece) ? SIZE_MAX : utf8_count(text, space);
}

static void remove_common_indent(struct template_reader *reader)
{
    size_t common = SIZE_MAX;
    vec_each (piece, &reader->pieces) {
        size_t indent = indent_of(reader, piece);
        common = MIN(common, indent);
    }
    vec_each (piece, &reader->pieces) {
        if (indent_of(reader, piece) == SIZE_MAX)
            continue;
        for (size_t i = 0; i < common; i++) {
            uint32_t code;
            size_t size = utf8_decode(reader->text.data + piece->offset, piece->len, &code);
            piece->offset += size;
            piece->len -= size;
        }
    }
}

static const struct piece *next_piece(const struct template_reader *reader)
{
    return reader->nested < reader->pieces.len ? &reader->pieces.items[reader->nested] : NULL;
}

static bool accept_piece(struct template_reader *reader, enum piece_kind kind)
{
    bool found = next_piece(reader) && next_piece(reader)->kind == kind;
    reader->nested += found;
    return found;
}

static struct expr *join_texts(struct template_reader *reader, struct span span)
{
    AUTO(buf_clear) struct buf joined = {0};
    for (const struct piece *piece = next_piece(reader); accept_piece(reader, PIECE_TEXT); piece++)
        buf_add(&joined, buf_text(&reader->text) + piece->offset, piece->len);
    struct expr *expr = expr_new(reader->parser->arena, EXPR_LITERAL, span);
    expr->literal = term_string(reader->parser->arena, joined.data, joined.len);
    return expr;
}

static struct expr *nest(struct template_reader *reader, struct span span);

static struct expr *nest_directive(struct template_reader *reader, const struct piece *opening)
{
    struct parser *parser = reader->parser;
    bool is_if = opening->kind == PIECE_IF;
    struct expr **tail = &opening->expr->first->next;
    if (!parser_descend(parser) || !expr_append(&tail, nest(reader, opening->span)))
        return NULL;
    if (is_if && accept_piece(reader, PIECE_ELSE) && !expr_append(&tail, nest(reader, opening->span)))
        return NULL;
    parser->depth--;
    if (accept_piece(reader, is_if ? PIECE_ENDIF : PIECE_ENDFOR))
        return opening->expr;
    diagnostics_error(parser->diagnostics, opening->span, "this directive is not closed by %%{ %s }",
                      is_if ? "endif" : "endfor");
    return NULL;
}

/* Takes pieces up to the first that closes a directive. */
static struct expr *nest(struct template_reader *reader, struct span span)
{
    struct expr *whole = expr_new(reader->parser->arena, EXPR_TEMPLATE, span);
    struct expr **tail = &whole->first;
    for (const struct piece *piece; (piece = next_piece(reader)) && piece->kind < PIECE_ELSE;) {
        reader->nested += piece->kind != PIECE_TEXT;
        struct expr *part = piece->kind == PIECE_TEXT    ? join_texts(reader, piece->span)
                            : piece->kind == PIECE_VALUE ? piece->expr
                                                         : nest_directive(reader, piece);
        if (!expr_append(&tail, part))
            return NULL;
    }
    return whole;
}

static struct expr *build(struct template_reader *reader, bool flush)
{
    struct span span = parser_span(reader->parser, reader->opening.start);
    apply_strip_markers(reader);
    if (flush)
        remove_common_indent(reader);
    bool only_text = true;
    vec_each (piece, &reader->pieces)
        only_text = only_text && piece->kind == PIECE_TEXT;
    if (only_text)
        return join_texts(reader, span);

    struct expr *whole = nest(reader, span);
    if (whole && next_piece(reader)) {
        diagnostics_error(reader->parser->diagnostics, next_piece(reader)->span,
                          "this directive has no matching %%{ if } or %%{ for } before it");
        return NULL;
    }
    /* "${x}" is x itself, of whatever type. */
    if (whole && reader->pieces.len == 1)
        whole->kind = EXPR_GROUP;
    return whole;
}

struct expr *parse_quoted(struct parser *parser)
{
    AUTO(template_reader_clear) struct template_reader reader = {parser, parser_take(parser)};
    while (source_byte(parser->source, parser->at) != '"') {
        if (parser->at == parser->source->len || parser->source->text[parser->at] == '\n') {
            hcl_report_unclosed_string(parser->source, reader.opening.start, parser->diagnostics);
            return NULL;
        }
        if (!read_piece(&reader))
            return NULL;
    }
    parser_take_raw(parser, TOKEN_CLOSING_QUOTE, parser->at + 1);
    return build(&reader, false);
}

struct expr *parse_heredoc(struct parser *parser)
{
    const struct source *source = parser->source;
    AUTO(template_reader_clear) struct template_reader reader = {parser, parser_take(parser)};
    struct hcl_token opening = reader.opening;
    struct span marker = parser_span(parser, opening.start);
    bool flush = source_byte(source, opening.start + 2) == '-';
    struct hcl_token newline = hcl_lex(source, opening.end);
    if (opening.end == opening.start + 2 + flush || newline.kind != TOKEN_NEWLINE ||
        newline.start != opening.end) {
        diagnostics_error(
            parser->diagnostics, marker,
            "a heredoc starts with <<NAME or <<-NAME, and nothing after it on the line, not even a space");
        return NULL;
    }
    parser_take_raw(parser, TOKEN_TEXT, newline.end);
    while (source->text[parser->at - 1] != '\n' || !hcl_heredoc_ends(source, opening, parser->at)) {
        if (parser->at == source->len) {
            hcl_report_unclosed_heredoc(source, opening, parser->diagnostics);
            parser->gave_up = true;
            return NULL;
        }
        if (!read_piece(&reader))
            return NULL;
    }
    size_t end = hcl_next_line(source, parser->at);
    while (source->text[end - 1] == '\n' || source->text[end - 1] == '\r')
        end--;
    parser_take_raw(parser, TOKEN_HEREDOC_END, end);
    if (strstr(buf_text(&reader.text), "\r\n"))
        diagnostics_warn(
            parser->diagnostics, marker,
            "this heredoc has Windows (CRLF) line ends, and its text keeps the carriage returns");
    return build(&reader, flush);
}

struct expr *parse_lone_template(struct arena *arena, const struct source *source,
                                 struct diagnostics *diagnostics)
{
    struct parser parser = {arena, source, diagnostics};
    AUTO(template_reader_clear) struct template_reader reader = {&parser, {TOKEN_TEXT}};
    while (parser.at < source->len)
        if (!read_piece(&reader))
            return NULL;
    return build(&reader, false);
}
