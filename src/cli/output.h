/* What commands print, in Nomad's layout, since scripts cut its columns. Everything here escapes control
 * characters, so that users' text cannot drive the terminal or break a row. */
#pragma once

#include "cli/answer.h"
#include "cli/command.h"

extern const struct flag verbose_flags[]; /* -verbose */
extern const struct flag format_flags[];  /* -json, -t */

/* Takes -verbose and the colour flags from the command line. */
void output_configure(const struct invocation *invocation);
bool output_is_terminal(void);
bool output_is_verbose(void);

enum colour {
    PLAIN,
    BOLD,
    RED,
    GREEN,
    YELLOW,
    CYAN
};

/* Only the line ends of the format stay, so that no argument can forge a line. */
void say(const char *format, ...) PRINTF(1, 2);
void say_in(enum colour colour, const char *format, ...) PRINTF(2, 3);
/* Text that may have lines and tabs of its own. It ends with a line end, whether or not it had one. */
void say_lines(const char *text);
/* One line on standard error, beside a command's output. */
void remark(const char *format, ...) PRINTF(1, 2);
/* A task's own output, unescaped. */
void print_bytes(const char *data, size_t len);
/* A blank line, and the title in bold. */
void say_heading(const char *title);

/* Rows of cells. Zeroed, it is empty. */
struct grid {
    VEC_OF(struct strlist);
};

/* Starts a row, or adds to the last one. */
#define grid_row(grid, ...) (vec_add(grid), grid_cells(grid, __VA_ARGS__))
#define grid_cells(grid, ...) \
    grid_add(grid, (const char *const[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))
void grid_add(struct grid *grid, const char *const *cells, size_t count);

/* Both empty the grid, and show an empty cell as "<none>". The second is for rows of a name and a value. */
void grid_print(struct grid *grid);
void grid_print_pairs(struct grid *grid);
void grid_clear(struct grid *grid);

/* An object of strings, under a heading. */
void print_map(const char *title, const struct value *map);

/* A cell that stays blank. */
#define BLANK " "

/* The first eight characters, or with -verbose all. */
struct short_text id_text(const char *id);
/* In the local zone, or "N/A". */
struct short_text when_text(nanos time);
/* "5m3s ago", or with -verbose the time. */
struct short_text age_text(nanos time);
#define MIB (INT64_C(1) << 20)
/* "300 MiB" */
struct short_text bytes_text(int64_t bytes);
/* "20 MiB/300 MiB", "5/100 MHz" */
struct short_text bytes_of_text(int64_t used, int64_t all);
struct short_text mhz_of_text(int64_t used, int64_t all);
const char *bool_text(bool value);
/* A number or a truth value of an answer, as a cell. */
#define int_cell(value, path) (int_text(int_at(value, path)).text)
#define bool_cell(value, path) bool_text(bool_at(value, path))
#define id_cell(value, path) (id_text(text_at(value, path)).text)
#define when_cell(value, path) (when_text(time_at(value, path)).text)
#define age_cell(value, path) (age_text(time_at(value, path)).text)

/* Whether -json or -t was given; print_formatted then prints the answer that way. */
bool wants_format(const struct invocation *invocation);
int print_formatted(const struct invocation *invocation, const struct value *answer, struct error *err);
void print_json(const struct value *answer);
void print_json_line(const struct value *answer);
void print_json_of(const struct type *type, const void *value);

/* Asks on the terminal, and is false without one. */
bool confirm(const char *question);
