#include "base/diagnostics.h"

#include "base/text.h"
#include "base/utf8.h"

#include <string.h>

enum {
    EXCERPT_REACH = 100
};

static size_t line_start(const struct source *source, size_t at)
{
    const char *newline = at > 0 ? memrchr(source->text, '\n', at) : NULL;
    return newline ? (size_t)(newline + 1 - source->text) : 0;
}

void span_position(struct span span, size_t *line, size_t *column)
{
    const struct source *source = span.source;
    size_t at = MIN(span.start, source->len);
    size_t start = line_start(source, at);
    *line = 1;
    for (size_t i = 0; i < start; i++)
        *line += source->text[i] == '\n';
    *column = 1 + (at > start ? utf8_count(source->text + start, at - start) : 0);
}

/* Adds part of a line as it will be shown, and returns how many columns it takes. */
static size_t add_shown(struct buf *out, const struct source *source, size_t from, size_t to)
{
    if (from >= to)
        return 0;
    AUTO(free_text) char *piece = mem_dup(source->text + from, to - from);
    for (size_t i = 0; i < to - from; i++)
        if (piece[i] == '\t' || piece[i] == '\0')
            piece[i] = ' ';
    size_t before = out->len;
    buf_add_printable(out, piece);
    return utf8_count(out->data + before, out->len - before);
}

static size_t character_start(const struct source *source, size_t at, size_t floor)
{
    while (at > floor && at < source->len && (source->text[at] & 0xc0) == 0x80)
        at--;
    return at;
}

static void place(struct diagnostic *diagnostic, struct span where)
{
    const struct source *source = where.source;
    size_t start = MIN(where.start, source->len);
    size_t from = line_start(source, start);
    if (start - from > EXCERPT_REACH)
        from = character_start(source, start - EXCERPT_REACH / 2, from);
    size_t to = start;
    while (to < source->len && to - start < EXCERPT_REACH && source->text[to] != '\n' &&
           source->text[to] != '\r')
        to++;
    to = character_start(source, to, start);
    size_t end = MIN(MAX(where.end, start), to);

    struct buf excerpt = {0};
    struct buf marker = {0};
    buf_add_repeated(&marker, ' ', add_shown(&excerpt, source, from, start));
    size_t width = add_shown(&excerpt, source, start, end);
    buf_add_repeated(&marker, '^', MAX(width, 1));
    add_shown(&excerpt, source, end, to);

    diagnostic->file = text_dup(text_or(source->name, "input"));
    diagnostic->excerpt = buf_take(&excerpt);
    diagnostic->marker = buf_take(&marker);
    span_position(where, &diagnostic->line, &diagnostic->column);
}

static void diagnostic_clear(struct diagnostic *diagnostic)
{
    free(diagnostic->message);
    free(diagnostic->file);
    free(diagnostic->excerpt);
    free(diagnostic->marker);
}

PRINTF(4, 0)
static void add(struct diagnostics *all, enum severity severity, struct span where, const char *format,
                va_list args)
{
    size_t *count = severity == SEVERITY_ERROR ? &all->errors : &all->warnings;
    if (++*count > DIAGNOSTICS_MAX)
        return;
    struct diagnostic added = {.severity = severity, .message = text_vformat(format, args)};
    if (where.source)
        place(&added, where);
    vec_each (known, all) {
        if (known->line == added.line && known->column == added.column &&
            text_equal(known->file, added.file) && text_equal(known->message, added.message)) {
            diagnostic_clear(&added);
            return;
        }
    }
    vec_push(all, added);
}

int diagnostics_error(struct diagnostics *all, struct span where, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(all, SEVERITY_ERROR, where, format, args);
    va_end(args);
    return -1;
}

void diagnostics_warn(struct diagnostics *all, struct span where, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(all, SEVERITY_WARNING, where, format, args);
    va_end(args);
}

void diagnostics_render(const struct diagnostics *all, enum severity severity, struct buf *out)
{
    const char *name = severity == SEVERITY_ERROR ? "error" : "warning";
    vec_each (diagnostic, all) {
        if (diagnostic->severity != severity)
            continue;
        if (diagnostic->file) {
            buf_add_printable(out, diagnostic->file);
            buf_printf(out, ":%zu:%zu: ", diagnostic->line, diagnostic->column);
        }
        buf_printf(out, "%s: ", name);
        buf_add_printable(out, diagnostic->message);
        buf_add_char(out, '\n');
        if (!text_is_empty(diagnostic->excerpt))
            buf_printf(out, "%5zu | %s\n      | %s\n", diagnostic->line, diagnostic->excerpt,
                       diagnostic->marker);
    }
    size_t count = severity == SEVERITY_ERROR ? all->errors : all->warnings;
    if (count > DIAGNOSTICS_MAX)
        buf_printf(out, "... and %zu more %ss\n", count - DIAGNOSTICS_MAX, name);
}

void diagnostics_clear(struct diagnostics *all)
{
    vec_each (diagnostic, all)
        diagnostic_clear(diagnostic);
    free(all->items);
    *all = (struct diagnostics){0};
}
