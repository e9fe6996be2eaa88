/* The canonical layout. Only the spaces between tokens change: lines are indented by their brackets,
 * and the "=" signs and trailing comments of neighbouring lines are aligned. */
#include "lang/hcl/hcl.h"

#include "base/unicode.h"
#include "lang/hcl/syntax.h"

#include <string.h>

enum {
    INDENT = 2,
    NO_TOKEN = 0,
};

/* Indexes of tokens. `assign` is the "=" to align, and `comment` the comment that follows code; a line
 * without one has `end` there. `end` is the line's newline, or the end of the file. */
struct line {
    size_t start, assign, comment, end;
};

struct layout {
    const struct source *source;
    struct hcl_tokens tokens;
    size_t *spaces; /* Before each token. */
    VEC(struct line) lines;
};

static void layout_clear(struct layout *layout)
{
    vec_clear(&layout->tokens);
    free(layout->spaces);
    vec_clear(&layout->lines);
}

static int kind_at(const struct layout *layout, size_t at)
{
    return layout->tokens.items[at].kind;
}

static int bracket_change(int kind)
{
    if (kind == '{' || kind == '[' || kind == '(' || kind == TOKEN_TEMPLATE_OPEN)
        return 1;
    return kind == '}' || kind == ']' || kind == ')' || kind == TOKEN_TEMPLATE_CLOSE ? -1 : 0;
}

static long net_brackets(const struct layout *layout, size_t start, size_t end)
{
    long net = 0;
    for (size_t at = start; at < end; at++)
        net += bracket_change(kind_at(layout, at));
    return net;
}

static bool token_starts_with(const struct layout *layout, size_t at, const char *text)
{
    struct hcl_token token = layout->tokens.items[at];
    return token.end - token.start >= strlen(text) &&
           memcmp(layout->source->text + token.start, text, strlen(text)) == 0;
}

static struct line divide_line(const struct layout *layout, size_t start, size_t end)
{
    struct line line = {start, end, end, end};
    if (end > start + 1 && kind_at(layout, end - 1) == TOKEN_COMMENT &&
        (!token_starts_with(layout, end - 1, "/*") || kind_at(layout, end) == TOKEN_END))
        line.comment = end - 1;
    size_t equals = start + 1;
    while (equals < end && kind_at(layout, equals) != '=')
        equals++;
    /* A value that goes on to the next line is not aligned. */
    if (equals < end && net_brackets(layout, equals, end) == 0)
        line.assign = equals;
    return line;
}

static void find_lines(struct layout *layout)
{
    size_t start = 0;
    for (size_t at = 0; at < layout->tokens.len; at++) {
        if (kind_at(layout, at) == TOKEN_NEWLINE || kind_at(layout, at) == TOKEN_END) {
            vec_push(&layout->lines, divide_line(layout, start, at));
            start = at + 1;
        }
    }
}

/* A line that opens brackets indents by one level, however many it opens. */
static void indent_lines(struct layout *layout)
{
    AUTO(free_vec) VEC(long) levels = {0};
    vec_each (line, &layout->lines) {
        /* As in Nomad, a bracket inside a heredoc does not count. */
        size_t end = line->start;
        while (end < line->end && kind_at(layout, end) != TOKEN_HEREDOC)
            end++;
        long net = net_brackets(layout, line->start, end);
        while (net < 0 && levels.len > 0) {
            long *open = &levels.items[levels.len - 1];
            long closed = MIN(*open, -net);
            *open -= closed;
            net += closed;
            levels.len -= *open == 0;
        }
        if (line->start < line->end)
            layout->spaces[line->start] = INDENT * levels.len;
        if (net > 0)
            vec_push(&levels, net);
    }
}

/* Whether a "-" after this token is a sign. */
static bool expects_operand(int kind)
{
    return kind == NO_TOKEN || (kind < TOKEN_END && strchr("({[=:,?+-*/%<>!", kind)) ||
           (kind >= TOKEN_EQUAL && kind <= TOKEN_OR);
}

static bool is_in_keyword(const struct layout *layout, size_t at)
{
    struct hcl_token token = layout->tokens.items[at];
    return token.kind == TOKEN_NAME && token.end - token.start == 2 && token_starts_with(layout, at, "in");
}

static bool space_between_brackets(int kind, int next)
{
    if (kind == '{' || next == '}')
        return kind != '{' || next != '}';
    if ((kind == TOKEN_TEMPLATE_OPEN && next == '{') || (kind == '}' && next == TOKEN_TEMPLATE_CLOSE))
        return true;
    if (kind == TOKEN_TEMPLATE_CLOSE && next == TOKEN_TEMPLATE_OPEN)
        return false;
    return bracket_change(kind) <= 0 && bracket_change(next) >= 0;
}

/* Without its spaces, "1 .5" or "1 .e2" would be one number. */
static bool is_dot_that_a_number_would_take(const struct layout *layout, size_t at)
{
    if (at == 0 || kind_at(layout, at) != '.' || kind_at(layout, at - 1) != TOKEN_NUMBER)
        return false;
    const struct hcl_token *dot = &layout->tokens.items[at];
    bool has_space = dot[-1].end < dot->start || dot->end < dot[1].start;
    return has_space && (dot[1].kind == TOKEN_NUMBER || token_starts_with(layout, at + 1, "e") ||
                         token_starts_with(layout, at + 1, "E"));
}

static bool space_after(const struct layout *layout, size_t at, int before)
{
    int kind = kind_at(layout, at);
    int next = kind_at(layout, at + 1);
    if (is_dot_that_a_number_would_take(layout, at + 1))
        return true;
    if ((kind == TOKEN_NAME && next == '(') || kind == '.' || next == '.' || next == ',' ||
        next == TOKEN_ELLIPSIS)
        return false;
    if (kind == ',')
        return true;
    if (kind == '"' || kind == TOKEN_TEXT || kind == TOKEN_HEREDOC || next == TOKEN_TEXT ||
        next == TOKEN_CLOSING_QUOTE || next == TOKEN_HEREDOC_END)
        return false;
    if (before == TOKEN_NAME && is_in_keyword(layout, at))
        return true;
    if (next == '[' && (kind == TOKEN_NAME || kind == TOKEN_NUMBER || bracket_change(kind) < 0))
        return false;
    if (kind == '-' || kind == '!')
        return kind == '-' && !expects_operand(before);
    return space_between_brackets(kind, next);
}

static void space_tokens(struct layout *layout)
{
    vec_each (line, &layout->lines)
        for (size_t at = line->start; at + 1 < line->end; at++)
            layout->spaces[at + 1] =
                space_after(layout, at, at > line->start ? kind_at(layout, at - 1) : NO_TOKEN);
}

static size_t columns(const struct layout *layout, size_t start, size_t end)
{
    size_t count = 0;
    for (size_t at = start; at < end; at++) {
        struct hcl_token token = layout->tokens.items[at];
        count += layout->spaces[at] +
                 unicode_grapheme_count(layout->source->text + token.start, token.end - token.start);
    }
    return count;
}

static size_t cell_of(const struct line *line, bool comments)
{
    return comments ? line->comment : line->assign;
}

/* Within each run of lines that all have the cell, moves it to one column. */
static void align(struct layout *layout, bool comments)
{
    const struct line *end = layout->lines.items + layout->lines.len;
    for (const struct line *line = layout->lines.items; line < end;) {
        const struct line *after = line;
        size_t widest = 0;
        for (; after < end && cell_of(after, comments) < after->end; after++) {
            size_t width = columns(layout, after->start, cell_of(after, comments));
            widest = MAX(widest, width);
        }
        if (after == line)
            line++;
        for (; line < after; line++)
            layout->spaces[cell_of(line, comments)] =
                1 + widest - columns(layout, line->start, cell_of(line, comments));
    }
}

int hcl_format(const struct source *source, struct buf *out, struct diagnostics *diagnostics)
{
    size_t errors = diagnostics->errors;
    AUTO(arena_clear) struct arena arena = {0};
    AUTO(layout_clear) struct layout layout = {source};
    if (hcl_check_source(source, diagnostics) < 0 ||
        !parse_native(&arena, source, &layout.tokens, diagnostics) || diagnostics->errors > errors)
        return -1;
    layout.spaces = mem_alloc(layout.tokens.len, sizeof *layout.spaces);
    find_lines(&layout);
    indent_lines(&layout);
    space_tokens(&layout);
    align(&layout, false);
    align(&layout, true);

    /* Nomad keeps the blanks after the last token, so a file that it has formatted must pass here too. */
    const struct hcl_token *end = &layout.tokens.items[layout.tokens.len - 1];
    layout.spaces[layout.tokens.len - 1] = layout.tokens.len > 1 ? end->start - end[-1].end : 0;

    size_t total = source->len;
    for (size_t at = 0; at < layout.tokens.len; at++)
        total += layout.spaces[at];
    if (total > TERM_WEIGHT_MAX)
        return diagnostics_error(diagnostics, (struct span){source, 0, 0},
                                 "aligned, the file would grow past the limit of %d MiB",
                                 TERM_WEIGHT_MAX >> 20);
    for (size_t at = 0; at < layout.tokens.len; at++) {
        struct hcl_token token = layout.tokens.items[at];
        buf_add_repeated(out, ' ', layout.spaces[at]);
        if (token.end > token.start)
            buf_add(out, source->text + token.start, token.end - token.start);
    }
    return 0;
}
