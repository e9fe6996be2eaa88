#include "cli/output.h"

#include "base/clock.h"
#include "base/entropy.h"
#include "base/json.h"
#include "base/utf8.h"
#include "lang/template/template.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const struct flag verbose_flags[] = {
    {"verbose", NULL, "Show whole IDs, and more detail."},
    {0},
};

const struct flag format_flags[] = {
    {"json", NULL, "Print the API's JSON."},
    {"t", "TEMPLATE", "Print the API's JSON through a Go template, such as '{{.ID}}'."},
    {0},
};

static bool verbose, coloured;

bool output_is_terminal(void)
{
    return isatty(STDOUT_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

void output_configure(const struct invocation *invocation)
{
    verbose = flag_is_on(invocation, "verbose");
    coloured = (output_is_terminal() || flag_is_on(invocation, "force-color")) &&
               !flag_is_on(invocation, "no-color") && text_is_empty(getenv("NO_COLOR")) &&
               text_is_empty(getenv("NOMAD_CLI_NO_COLOR"));
}

bool output_is_verbose(void)
{
    return verbose;
}

/* The loop ignores SIGPIPE, but a command whose reader has gone should end as any other program does. */
static void emit(const struct buf *text)
{
    if (fwrite(buf_text(text), 1, text->len, stdout) < text->len || fflush(stdout) != 0) {
        if (errno == EPIPE && signal(SIGPIPE, SIG_DFL) != SIG_ERR)
            raise(SIGPIPE);
    }
}

void print_bytes(const char *data, size_t len)
{
    emit(&(struct buf){.data = (char *)data, .len = len});
}

/* Formats twice, the second time without the format's line ends: only there do the two differ. */
PRINTF(2, 0) static void format_lines(struct strlist *lines, const char *format, va_list args)
{
    AUTO(free_text) char *flat_format = text_dup(format);
    for (char *at = flat_format; (at = strchr(at, '\n'));)
        *at = ' ';
    va_list again;
    va_copy(again, args);
    AUTO(free_text) char *text = text_vformat(format, args);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    AUTO(free_text) char *flat = text_vformat(flat_format, again);
#pragma GCC diagnostic pop
    va_end(again);
    for (size_t start = 0, at = 0, len = strlen(text); at <= len; at++) {
        if (at == len || text[at] != flat[at]) {
            vec_push(lines, mem_dup(text + start, at - start));
            start = at + 1;
        }
    }
}

PRINTF(2, 0) static void say_with(enum colour colour, const char *format, va_list args)
{
    static const char *const codes[] = {
        [BOLD] = "1", [RED] = "31", [GREEN] = "32", [YELLOW] = "33", [CYAN] = "36"};
    AUTO(strlist_clear) struct strlist lines = {0};
    format_lines(&lines, format, args);
    AUTO(buf_clear) struct buf out = {0};
    vec_each (line, &lines) {
        bool paint = coloured && colour != PLAIN && **line;
        if (line != lines.items)
            buf_add_char(&out, '\n');
        if (paint)
            buf_printf(&out, "\033[%sm", codes[colour]);
        buf_add_printable(&out, *line);
        if (paint)
            buf_add_text(&out, "\033[0m");
    }
    emit(&out);
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say_with(PLAIN, format, args);
    va_end(args);
}

void say_in(enum colour colour, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say_with(colour, format, args);
    va_end(args);
}

void say_lines(const char *text)
{
    AUTO(buf_clear) struct buf out = {0};
    buf_add_printable_lines(&out, text);
    if (!text_ends_with(out.data, "\n"))
        buf_add_char(&out, '\n');
    emit(&out);
}

void remark(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *text = text_vformat(format, args);
    va_end(args);
    AUTO(buf_clear) struct buf out = {0};
    buf_add_printable(&out, text);
    fprintf(stderr, "%s\n", buf_text(&out));
}

void say_heading(const char *title)
{
    say_in(BOLD, "\n%s\n", title);
}

void grid_add(struct grid *grid, const char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct buf cell = {0};
        buf_add_printable(&cell, text_or(cells[i], "<none>"));
        vec_push(&grid->items[grid->len - 1], text_trim(buf_take(&cell)));
    }
}

void grid_clear(struct grid *grid)
{
    vec_each (row, grid)
        strlist_clear(row);
    vec_clear(grid);
}

static size_t width_of(const char *cell)
{
    return utf8_count(cell, strlen(cell));
}

static void print_with_gap(struct grid *grid, const char *gap)
{
    AUTO(free_vec) VEC(size_t) widths = {0};
    vec_each (row, grid) {
        while (widths.len < row->len)
            vec_add(&widths);
        for (size_t i = 0; i < row->len; i++)
            widths.items[i] = MAX(widths.items[i], width_of(row->items[i]));
    }
    AUTO(buf_clear) struct buf out = {0};
    vec_each (row, grid) {
        for (size_t i = 0; i < row->len; i++) {
            buf_add_text(&out, row->items[i]);
            if (i + 1 < row->len) {
                buf_add_repeated(&out, ' ', widths.items[i] - width_of(row->items[i]));
                buf_add_text(&out, gap);
            }
        }
        buf_add_char(&out, '\n');
    }
    emit(&out);
    grid_clear(grid);
}

void grid_print(struct grid *grid)
{
    print_with_gap(grid, "  ");
}

void grid_print_pairs(struct grid *grid)
{
    print_with_gap(grid, " = ");
}

void print_map(const char *title, const struct value *map)
{
    struct grid grid = {0};
    vec_each (member, members_at(map, ""))
        grid_row(&grid, member->key, text_at(&member->value, ""));
    say_heading(title);
    grid_print_pairs(&grid);
}

struct short_text id_text(const char *id)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*s", verbose ? 40 : 8, text_or_empty(id));
    return out;
}

struct short_text when_text(nanos time)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%s", time ? time_text_local(time).text : "N/A");
    return out;
}

struct short_text age_text(nanos time)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"y", 31536000}, {"mo", 2592000}, {"d", 86400}, {"h", 3600}, {"m", 60}, {"s", 1}};
    if (verbose || time == 0)
        return when_text(time);
    int64_t seconds = (clock_wall() - time) / SECOND;
    int64_t left = llabs(seconds);
    AUTO(buf_clear) struct buf text = {0};
    for (size_t i = 0, shown = 0; i < ARRAY_LEN(units) && shown < 2; i++) {
        if (left >= units[i].seconds)
            buf_printf(&text, "%d%s", (int)(left / units[i].seconds), units[i].name);
        shown += text.len > 0;
        left %= units[i].seconds;
    }
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%s %s", text_or(text.data, "0s"), seconds < 0 ? "from now" : "ago");
    return out;
}

struct short_text bytes_text(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0 && amount < 9.95, amount, units[unit]);
    return out;
}

struct short_text bytes_of_text(int64_t used, int64_t all)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%s/%s", bytes_text(used).text, bytes_text(all).text);
    return out;
}

struct short_text mhz_of_text(int64_t used, int64_t all)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%s/%s MHz", int_text(used).text, int_text(all).text);
    return out;
}

const char *bool_text(bool value)
{
    return value ? "true" : "false";
}

bool wants_format(const struct invocation *invocation)
{
    return flag_is_on(invocation, "json") || !text_is_empty(flag_text(invocation, "t"));
}

static void emit_json(const struct type *type, const void *value, unsigned flags)
{
    AUTO(free_text) char *json = json_encode_text(type, value, flags);
    AUTO(buf_clear) struct buf out = {0};
    buf_add_printable_json(&out, json);
    buf_add_char(&out, '\n');
    emit(&out);
}

void print_json_of(const struct type *type, const void *value)
{
    emit_json(type, value, JSON_PRETTY);
}

void print_json(const struct value *answer)
{
    print_json_of(&type_value, answer);
}

void print_json_line(const struct value *answer)
{
    emit_json(&type_value, answer, 0);
}

int print_formatted(const struct invocation *invocation, const struct value *answer, struct error *err)
{
    const char *source = text_or(flag_text(invocation, "t"), flag_text(invocation, "template"));
    if (text_is_empty(source)) {
        print_json(answer);
        return 0;
    }
    if (flag_is_on(invocation, "json"))
        return error_of_kind(err, ERROR_INVALID, "-json and -t cannot be used together");
    AUTO(free_template) struct template *template = template_parse(source, strlen(source), NULL, err);
    AUTO(template_result_clear) struct template_result result = {0};
    struct template_host host = {.fill_random = entropy_fill, .now = clock_wall()};
    if (!template || template_render(template, answer, &host, &result, err) < 0)
        return error_wrap(err, "the template");
    buf_add_char(&result.text, '\n');
    if (isatty(STDOUT_FILENO))
        say_lines(result.text.data);
    else
        emit(&result.text);
    return 0;
}

bool confirm(const char *question)
{
    char reply[16] = "";
    if (!isatty(STDIN_FILENO))
        return false;
    say("%s [y/N] ", question);
    return fgets(reply, sizeof reply, stdin) &&
           (text_equal_nocase(text_trim(reply), "y") || text_equal_nocase(reply, "yes"));
}
