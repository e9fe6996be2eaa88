/* A job's diff, laid out as Nomad's. */
#include "cli/views.h"

#include "base/json_writer.h"

#include <string.h>

struct mark {
    const char *text;
    enum colour colour;
};

static struct mark mark_of(const struct value *diff)
{
    const char *type = text_at(diff, "Type");
    if (text_equal(type, "Added"))
        return (struct mark){"+ ", GREEN};
    if (text_equal(type, "Deleted"))
        return (struct mark){"- ", RED};
    return text_equal(type, "Edited") ? (struct mark){"+/- ", YELLOW} : (struct mark){"", PLAIN};
}

static int widest_mark(const struct value *parent, const char *const *lists)
{
    size_t widest = 0;
    for (; *lists; lists++)
        vec_each (diff, items_at(parent, *lists))
            widest = MAX(widest, strlen(mark_of(diff).text));
    return (int)widest;
}

/* Pads the mark to the widest among its siblings. */
static void start_line(const struct value *diff, int indent, int mark_width)
{
    struct mark mark = mark_of(diff);
    say("%*s", indent, "");
    say_in(mark.colour, "%-*s", mark_width, mark.text);
}

/* Where the members of an entry start: two columns past its own mark. */
static int inner_indent(const struct value *diff, int indent, int mark_width)
{
    return indent + mark_width - (int)strlen(mark_of(diff).text) + 2;
}

static void end_line(const struct value *diff)
{
    const struct value_items *notes = items_at(diff, "Annotations");
    vec_each (note, notes)
        say("%s%s", note == notes->items ? " (" : ", ", text_at(note, ""));
    say("%s\n", notes->len ? ")" : "");
}

static void say_quoted(const char *text)
{
    AUTO(buf_clear) struct buf quoted = {0};
    json_string(&(struct json_writer){.out = &quoted}, text);
    say("%s", quoted.data);
}

static void print_field(const struct value *field, int indent, int mark_width, int name_width)
{
    const char *type = text_at(field, "Type");
    const char *name = text_at(field, "Name");
    start_line(field, indent, mark_width);
    say("%s: %*s", name, name_width - (int)strlen(name), "");
    say_quoted(text_at(field, text_equal(type, "Deleted") || text_equal(type, "Edited") ? "Old" : "New"));
    if (text_equal(type, "Edited")) {
        say(" => ");
        say_quoted(text_at(field, "New"));
    }
    end_line(field);
}

static int width_within(const struct value *parent)
{
    return widest_mark(parent, (const char *[]){"Fields", "Objects", "Tasks", "TaskGroups", NULL});
}

static void print_members(const struct value *parent, int indent)
{
    int mark_width = width_within(parent);
    size_t name_width = 0;
    vec_each (field, items_at(parent, "Fields"))
        name_width = MAX(name_width, strlen(text_at(field, "Name")));
    vec_each (field, items_at(parent, "Fields"))
        print_field(field, indent, mark_width, (int)name_width);
    vec_each (object, items_at(parent, "Objects")) {
        start_line(object, indent, mark_width);
        say("%s {\n", text_at(object, "Name"));
        print_members(object, inner_indent(object, indent, mark_width));
        say("%*s}\n", indent + mark_width, "");
    }
}

static bool shows_members(const struct value *diff, bool all)
{
    return all || text_equal(text_at(diff, "Type"), "Edited");
}

static void print_group(const struct value *group, int mark_width, bool all)
{
    start_line(group, 0, mark_width);
    say_in(BOLD, "Task Group: \"%s\"", text_at(group, "Name"));
    const struct value_members *updates = members_at(group, "Updates");
    vec_each (update, updates)
        say("%s%s %s", update == updates->items ? " (" : ", ", int_cell(&update->value, ""), update->key);
    say("%s\n", updates->len ? ")" : "");

    int indent = inner_indent(group, 0, mark_width), task_mark_width = width_within(group);
    if (shows_members(group, all))
        print_members(group, indent);
    vec_each (task, items_at(group, "Tasks")) {
        start_line(task, indent, task_mark_width);
        say_in(BOLD, "Task: \"%s\"", text_at(task, "Name"));
        end_line(task);
        if (shows_members(task, all))
            print_members(task, inner_indent(task, indent, task_mark_width));
    }
    say("\n");
}

void print_job_diff(const struct value *diff, bool all)
{
    start_line(diff, 0, 0);
    say_in(BOLD, "Job: \"%s\"\n", text_at(diff, "ID"));
    if (shows_members(diff, all))
        print_members(diff, 0);
    int mark_width = width_within(diff);
    vec_each (group, items_at(diff, "TaskGroups"))
        print_group(group, mark_width, all);
}
