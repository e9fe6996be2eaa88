/* HCL1's native syntax. Line ends mean nothing in it, which leaves no safe place to resume after an
 * error: the first one ends the parse. */
#include "lang/hcl/syntax.h"

#include "base/json_reader.h"
#include "base/text.h"
#include "base/utf8.h"

#include <errno.h>
#include <string.h>

struct hcl1_parser {
    const struct source *source;
    struct diagnostics *diagnostics;
    struct hcl_token token; /* The next one. */
    uint32_t at;            /* The end of the one before. */
    unsigned depth;
};

/* Names may hold dots, and a heredoc's marker may start with a digit. */
static uint32_t word_end(const struct source *source, size_t at)
{
    for (;;) {
        char byte = source_byte(source, at);
        size_t end = byte == '.' || byte == '-' || is_decimal_digit(byte) ? at + 1 : hcl_name_end(source, at);
        if (end == at)
            return (uint32_t)at;
        at = end;
    }
}

static void advance_to(struct hcl1_parser *parser, size_t at)
{
    const struct source *source = parser->source;
    struct hcl_token token = hcl_lex(source, at);
    while (token.kind == TOKEN_NEWLINE || token.kind == TOKEN_COMMENT ||
           source_byte(source, token.start) == '\r')
        token = hcl_lex(source, token.end);
    if ((token.kind == '-' || token.kind == '.') && is_decimal_digit(source_byte(source, token.end)))
        token = (struct hcl_token){TOKEN_NUMBER, token.start, hcl_lex(source, token.end).end};
    if (token.kind == TOKEN_NAME || token.kind == TOKEN_NUMBER || token.kind == TOKEN_HEREDOC)
        token.end = word_end(source, token.end);
    parser->at = (uint32_t)at;
    parser->token = token;
}

static bool accept(struct hcl1_parser *parser, int kind)
{
    bool found = parser->token.kind == kind;
    if (found)
        advance_to(parser, parser->token.end);
    return found;
}

static struct span span_from(const struct hcl1_parser *parser, uint32_t start)
{
    return (struct span){parser->source, start, parser->at};
}

static int unexpected(struct hcl1_parser *parser, const char *expected)
{
    return hcl_report_unexpected(parser->source, parser->token, expected, parser->diagnostics);
}

static int descend(struct hcl1_parser *parser)
{
    return ++parser->depth > NESTING_MAX
               ? hcl_report_nesting(span_from(parser, parser->at), parser->diagnostics)
               : 0;
}

static char *take_word(struct hcl1_parser *parser)
{
    struct hcl_token token = parser->token;
    advance_to(parser, token.end);
    return mem_dup(parser->source->text + token.start, token.end - token.start);
}

/* Go's escapes. Returns the length of the one at `at`, or 0. */
static size_t read_escape(const struct source *source, size_t at, struct buf *out)
{
    static const char letters[] = "abfnrtv\\\"";
    char letter = source_byte(source, at + 1);
    if (letter && strchr(letters, letter)) {
        buf_add_char(out, "\a\b\f\n\r\t\v\\\""[strchr(letters, letter) - letters]);
        return 2;
    }
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint32_t code;
    if (digits > 0 && hcl_read_hex(source, at + 2, digits, &code) && code > 0) {
        if (letter == 'x')
            buf_add_char(out, (char)code);
        else
            buf_add_utf8(out, code);
        return 2 + digits;
    }
    if (!hcl_read_hex(source, at + 1, 3, &code) || (code & ~0x377U) || code == 0)
        return 0;
    buf_add_char(out, (char)((code >> 8) * 64 + (code >> 4 & 7) * 8 + (code & 7)));
    return 4;
}

/* Inside ${...}, quotes, escapes and line ends are kept as they are. */
static int read_quoted(struct hcl1_parser *parser, struct buf *out)
{
    const struct source *source = parser->source;
    size_t braces = 0;
    size_t at = parser->token.end;
    for (char byte; (byte = source_byte(source, at)) != '"' || braces > 0;) {
        if (at == source->len || (byte == '\n' && braces == 0))
            return hcl_report_unclosed_string(source, parser->token.start, parser->diagnostics);
        if (byte == '\\' && braces == 0) {
            size_t len = read_escape(source, at, out);
            if (len == 0)
                return diagnostics_error(parser->diagnostics,
                                         (struct span){source, (uint32_t)at, (uint32_t)at + 2},
                                         "unknown escape sequence; write a backslash as \\\\");
            at += len;
            continue;
        }
        braces += byte == '{' && (braces > 0 || source->text[at - 1] == '$');
        braces -= byte == '}' && braces > 0;
        if (byte != '\r' || source_byte(source, at + 1) != '\n')
            buf_add_char(out, byte);
        at++;
    }
    advance_to(parser, at + 1);
    return 0;
}

static bool all_lines_start_with(const struct source *source, size_t start, size_t end, size_t indent)
{
    for (size_t at = start; at < end; at = hcl_next_line(source, at))
        if (memcmp(source->text + at, source->text + end, indent) != 0)
            return false;
    return true;
}

/* "<<-" removes the closing marker's indent, if every line has it. "<<" leaves that indent on the end. */
static int read_heredoc(struct hcl1_parser *parser, struct buf *out)
{
    const struct source *source = parser->source;
    struct hcl_token opening = parser->token;
    struct hcl_token newline = hcl_lex(source, opening.end);
    bool flush = source_byte(source, opening.start + 2) == '-';
    if (newline.kind != TOKEN_NEWLINE || opening.end == opening.start + 2 + flush)
        return hcl_report_unexpected(source, newline, "a heredoc's marker and then a new line",
                                     parser->diagnostics);
    size_t end = newline.end;
    while (!hcl_heredoc_ends(source, opening, end)) {
        if (end == source->len)
            return hcl_report_unclosed_heredoc(source, opening, parser->diagnostics);
        end = hcl_next_line(source, end);
    }
    size_t indent = hcl_lex(source, end).start - end;
    size_t removed = flush && all_lines_start_with(source, newline.end, end, indent) ? indent : 0;
    for (size_t at = newline.end, next; at < end; at = next) {
        next = hcl_next_line(source, at);
        size_t content_end = next - 1 - (next - at >= 2 && source->text[next - 2] == '\r');
        buf_add(out, source->text + at + removed, content_end - at - removed);
        buf_add_char(out, '\n');
    }
    if (!flush)
        buf_add(out, source->text + end, indent);
    advance_to(parser, word_end(source, end + indent));
    return 0;
}

static int read_number(struct hcl1_parser *parser, struct value *out)
{
    uint32_t start = parser->token.start;
    AUTO(free_text) char *text = take_word(parser);
    char *end;
    errno = 0;
    long long whole = strtoll(text, &end, 0);
    long double number;
    if (!*end && errno == 0)
        *out = (struct value){.kind = VALUE_INT, .integer = whole};
    else if (strpbrk(text, ".eE") && term_parse_number(text, strlen(text), &number))
        *out = (struct value){.kind = VALUE_FLOAT, .number = strtod(text, NULL)};
    else
        return diagnostics_error(
            parser->diagnostics, span_from(parser, start),
            "this is not a valid number; put a duration, size, version or address in quotes");
    return 0;
}

static int read_scalar(struct hcl1_parser *parser, struct value *out)
{
    struct hcl_token token = parser->token;
    if (token.kind == TOKEN_NUMBER)
        return read_number(parser, out);
    if (token.kind == '"' || token.kind == TOKEN_HEREDOC) {
        struct buf text = {0};
        int result = token.kind == '"' ? read_quoted(parser, &text) : read_heredoc(parser, &text);
        *out = (struct value){.kind = VALUE_STRING, .string = buf_take(&text)};
        return result;
    }
    AUTO(free_text) char *word = token.kind == TOKEN_NAME ? take_word(parser) : NULL;
    if (!text_equal(word, "true") && !text_equal(word, "false"))
        return hcl_report_unexpected(parser->source, token,
                                     word ? "a value (text goes in quotes)" : "a value", parser->diagnostics);
    *out = (struct value){.kind = VALUE_BOOL, .boolean = text_equal(word, "true")};
    return 0;
}

static int read_items(struct hcl1_parser *parser, struct hcl_body *body, int close);

static int read_object(struct hcl1_parser *parser, struct hcl_body *body, struct span header)
{
    *body = (struct hcl_body){.span = header, .version = HCL_1};
    if (!accept(parser, '{'))
        return unexpected(parser, "\"=\" or \"{\"");
    if (descend(parser) < 0 || read_items(parser, body, '}') < 0)
        return -1;
    parser->depth--;
    return 0;
}

static int end_list_item(struct hcl1_parser *parser)
{
    if (parser->token.kind != ',' && parser->token.kind != ']')
        return unexpected(parser, "\",\" or \"]\"");
    while (accept(parser, ','))
        continue;
    return 0;
}

static int read_list(struct hcl1_parser *parser, struct value *list);

static int read_list_item(struct hcl1_parser *parser, struct value *item)
{
    if (accept(parser, '['))
        return read_list(parser, item);
    if (parser->token.kind != '{')
        return read_scalar(parser, item);
    AUTO(hcl_body_clear) struct hcl_body body = {0};
    int result =
        read_object(parser, &body, (struct span){parser->source, parser->token.start, parser->token.end});
    if (result == 0)
        *item = hcl_body_to_value(&body);
    return result;
}

/* The rest of a list, after its "[" and any items that `list` already holds. */
static int read_list(struct hcl1_parser *parser, struct value *list)
{
    list->kind = VALUE_LIST;
    if (descend(parser) < 0)
        return -1;
    while (!accept(parser, ']'))
        if (read_list_item(parser, vec_add(&list->list)) < 0 || end_list_item(parser) < 0)
            return -1;
    parser->depth--;
    return 0;
}

static int read_key(struct hcl1_parser *parser, struct hcl_label *key)
{
    uint32_t start = parser->token.start;
    AUTO(buf_clear) struct buf text = {0};
    if (parser->token.kind == TOKEN_NAME)
        key->text = take_word(parser);
    else if (parser->token.kind != '"')
        return unexpected(parser, "an attribute or a block");
    else if (read_quoted(parser, &text) < 0)
        return -1;
    else
        key->text = buf_take(&text);
    key->span = span_from(parser, start);
    return 0;
}

static struct hcl_block *add_block(struct hcl_body *body, const struct hcl_label *key, bool assigned,
                                   bool in_list)
{
    struct hcl_block *block = vec_add(&body->blocks);
    *block = (struct hcl_block){text_dup(key->text), key->span, .assigned = assigned, .in_list = in_list};
    return block;
}

static int read_assigned(struct hcl1_parser *parser, struct hcl_body *body, const struct hcl_label *key)
{
    uint32_t start = parser->token.start;
    if (parser->token.kind == '{')
        return read_object(parser, &add_block(body, key, true, false)->body, key->span);
    bool is_list = accept(parser, '[');
    size_t first = body->blocks.len;
    while (is_list && parser->token.kind == '{')
        if (read_object(parser, &add_block(body, key, true, true)->body, key->span) < 0 ||
            end_list_item(parser) < 0)
            return -1;
    if (body->blocks.len > first && accept(parser, ']'))
        return 0;

    /* Objects are blocks only in a list that holds nothing else. */
    struct hcl_attribute *attribute = vec_add(&body->attributes);
    *attribute = (struct hcl_attribute){text_dup(key->text), .name_span = key->span, .version = HCL_1};
    for (size_t i = first; i < body->blocks.len; i++) {
        value_append(&attribute->value, hcl_body_to_value(&body->blocks.items[i].body));
        hcl_body_clear(&body->blocks.items[i].body);
        free(body->blocks.items[i].type);
    }
    body->blocks.len = first;
    int result = is_list ? read_list(parser, &attribute->value) : read_scalar(parser, &attribute->value);
    attribute->value_span = span_from(parser, start);
    return result;
}

static int read_block(struct hcl1_parser *parser, struct hcl_body *body, const struct hcl_label *key)
{
    struct hcl_block *block = add_block(body, key, false, false);
    unsigned depth = parser->depth;
    while (parser->token.kind == TOKEN_NAME || parser->token.kind == '"')
        if (read_key(parser, vec_add(&block->labels)) < 0 || (block->labels.len > 1 && descend(parser) < 0))
            return -1;
    int result = read_object(parser, &block->body, span_from(parser, key->span.start));
    parser->depth = depth;
    return result;
}

static int read_items(struct hcl1_parser *parser, struct hcl_body *body, int close)
{
    while (!accept(parser, close)) {
        if (parser->token.kind == TOKEN_END)
            return diagnostics_error(parser->diagnostics, body->span, "this block is never closed by \"}\"");
        struct hcl_label key = {0};
        int result = read_key(parser, &key);
        if (result == 0)
            result = accept(parser, '=') ? read_assigned(parser, body, &key) : read_block(parser, body, &key);
        free(key.text);
        if (result < 0)
            return -1;
        accept(parser, ',');
    }
    return 0;
}

void parse_hcl1(const struct source *source, struct hcl_body *out, struct diagnostics *diagnostics)
{
    struct hcl1_parser parser = {source, diagnostics};
    advance_to(&parser, hcl_source_start(source));
    *out = (struct hcl_body){.span = span_from(&parser, parser.at), .version = HCL_1};
    if (read_items(&parser, out, TOKEN_END) < 0) {
        hcl_body_clear(out);
        out->incomplete = true;
    }
}
