/* `alloc logs` and `alloc fs`. */
#include "cli/allocation_choice.h"
#include "cli/output.h"

#include <string.h>

enum {
    DEFAULT_TAIL_LINES = 10,
    FIRST_TAIL_BYTES = 4096,
    TAIL_MAX_BYTES = 64 << 20
};

/* How many bytes the last `lines` lines take; all of them, if there are no more lines than that. */
static size_t bytes_of_last_lines(const struct buf *text, uint64_t lines)
{
    size_t end = text->len - (text->len > 0 && text->data[text->len - 1] == '\n');
    for (const char *newline; end > 0 && lines > 0 && (newline = memrchr(text->data, '\n', end));) {
        end = (size_t)(newline - text->data);
        if (--lines == 0)
            return text->len - end - 1;
    }
    return lines == 0 ? 0 : text->len;
}

/* Adds where to start, by -tail, -n and -c, to a target that takes `origin` and `offset`. */
static int add_start(struct client *client, struct buf *target)
{
    const struct invocation *invocation = client->invocation;
    uint64_t lines = DEFAULT_TAIL_LINES;
    uint64_t bytes = 0;
    bool by_lines = flag_value(invocation, "n", &lines);
    bool by_bytes = flag_value(invocation, "c", &bytes);
    if (by_lines && by_bytes)
        return error_set(&client->err, "give -n or -c, not both");
    if (!by_lines && !by_bytes && !flag_is_on(invocation, "tail"))
        return 0;
    for (size_t asked = FIRST_TAIL_BYTES; !by_bytes && asked <= TAIL_MAX_BYTES; asked *= 8) {
        AUTO(free_text)
        char *probe = text_format("%s&origin=end&offset=%zu&follow=false", target->data, asked);
        AUTO(buf_clear) struct buf text = {0};
        if (client_call(client, "GET", probe, NULL, &text) < 0)
            return -1;
        bytes = bytes_of_last_lines(&text, lines);
        if (bytes < asked)
            break;
    }
    buf_printf(target, "&origin=end&offset=%s", int_text((int64_t)bytes).text);
    return 0;
}

/* `target` is freed. */
static char *complete_target(struct client *client, char *target)
{
    AUTO(buf_clear) struct buf whole = {0};
    buf_printf(&whole, "%s&plain=true", target);
    free(target);
    if (add_start(client, &whole) < 0)
        return NULL;
    buf_printf(&whole, "&follow=%s", bool_text(flag_is_on(client->invocation, "f")));
    return buf_take(&whole);
}

static char *log_target(struct client *client, const struct value *allocation, const char *task,
                        const char *stream)
{
    return complete_target(client, client_path("/v1/client/fs/logs/%s?task=%s&type=%s",
                                               text_at(allocation, "ID"), task, stream));
}

static int show_logs(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    bool errors = flag_is_on(invocation, "stderr");
    if (errors && flag_is_on(invocation, "stdout"))
        return error_set(&client->err, "give -stdout or -stderr; -f alone follows both");
    AUTO(value_clear) struct value allocation = {0};
    if (choose_allocation(client, &allocation) < 0)
        return -1;
    const char *task =
        choose_task(client, &allocation, text_or(flag_text(invocation, "task"), operand(invocation, 1)));
    if (!task)
        return -1;

    bool both = flag_is_on(invocation, "f") && !errors && !flag_is_on(invocation, "stdout") &&
                !flag_is_on(invocation, "tail");
    AUTO(free_text) char *first = log_target(client, &allocation, task, errors ? "stderr" : "stdout");
    AUTO(free_text) char *second = first && both ? log_target(client, &allocation, task, "stderr") : NULL;
    return !first || (both && !second) ? -1 : client_copy(client, first, second);
}

static void add_file_row(struct grid *grid, const struct invocation *invocation, const struct value *file)
{
    AUTO(free_text)
    char *name = text_format("%s%s", text_at(file, "Name"), bool_at(file, "IsDir") ? "/" : "");
    int64_t size = int_at(file, "Size");
    grid_row(grid, text_at(file, "FileMode"),
             (flag_is_on(invocation, "H") ? int_text(size) : bytes_text(size)).text,
             when_cell(file, "ModTime"));
    if (flag_is_on(invocation, "stat"))
        grid_cells(grid, text_at(file, "ContentType"));
    grid_cells(grid, name);
}

static int show_files(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    const char *path = text_or(operand(invocation, 1), "/");
    AUTO(value_clear) struct value allocation = {0};
    AUTO(value_clear) struct value found = {0};
    if (choose_allocation(client, &allocation) < 0)
        return -1;
    const char *id = text_at(&allocation, "ID");
    if (client_get(client, &found, "/v1/client/fs/stat/%s?path=%s", id, path) < 0)
        return -1;

    struct grid grid = {0};
    if (flag_is_on(invocation, "stat")) {
        grid_row(&grid, "Mode", "Size", "Modified Time", "Content Type", "Name");
        add_file_row(&grid, invocation, &found);
    } else if (!bool_at(&found, "IsDir")) {
        AUTO(free_text)
        char *target = complete_target(client, client_path("/v1/client/fs/stream/%s?path=%s", id, path));
        return target ? client_copy(client, target, NULL) : -1;
    } else if (client_get(client, &found, "/v1/client/fs/ls/%s?path=%s", id, path) < 0) {
        return -1;
    } else {
        grid_row(&grid, "Mode", "Size", "Modified Time", "Name");
        vec_each (file, items_at(&found, ""))
            add_file_row(&grid, invocation, file);
    }
    grid_print(&grid);
    return 0;
}

static const struct flag range_flags[] = {
    JOB_FLAG,
    {"f", NULL, "Go on printing what is added."},
    {"tail", NULL, "Start near the end: ten lines before it, or as -n or -c says."},
    {"n", "LINES", "Start this many lines before the end.", &type_uint},
    {"c", "BYTES", "Start this many bytes before the end.", &type_uint},
    {0},
};

static const struct flag log_flags[] = {
    TASK_FLAG,
    {"stdout", NULL, "Only standard output. This is the default, except that -f alone follows both."},
    {"stderr", NULL, "Standard error instead."},
    {0},
};

static const struct flag file_flags[] = {
    {"stat", NULL, "Describe the path instead of showing what is in it."},
    {"H", NULL, "Give sizes in bytes."},
    {0},
};

const struct command allocation_file_commands[] = {
    {
        .name = "alloc logs",
        .alias = "logs",
        .operands = "ALLOCATION [TASK]",
        .least = 1,
        .most = 2,
        .summary = "Print a task's output",
        .example = "muster alloc logs 9719da2b\nmuster alloc logs -f -tail -stderr -job web",
        .flags = {log_flags, range_flags, verbose_flags, client_flags},
        .ask = show_logs,
    },
    {
        .name = "alloc fs",
        .alias = "fs",
        .operands = "ALLOCATION [PATH]",
        .least = 1,
        .most = 2,
        .summary = "List a directory of an allocation, or print a file",
        .example = "muster alloc fs 9719da2b server/local",
        .flags = {file_flags, range_flags, verbose_flags, client_flags},
        .ask = show_files,
    },
    {0},
};
