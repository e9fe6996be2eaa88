#include "cli/help.h"

#include <string.h>

enum {
    HELP_WIDTH = 80,
    FLAG_COLUMN = 28
};

/* Goes on from `column`, and starts further lines at `indent`. */
static void print_wrapped(const char *text, size_t column, size_t indent, FILE *out)
{
    while (*text) {
        size_t len = strcspn(text, " \n");
        if (column > indent && column + 1 + len > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        size_t gap = column < indent ? indent - column : column > indent;
        if (len > 0)
            column += (size_t)fprintf(out, "%*s%.*s", (int)gap, "", (int)len, text);
        text += len;
        if (*text == '\n') {
            fputc('\n', out);
            column = 0;
        }
        text += *text != '\0';
    }
    fputc('\n', out);
}

static void print_flag(const struct flag *flag, FILE *out)
{
    int column =
        fprintf(out, "  -%s%s%s", flag->name, flag->argument ? "=" : "", text_or_empty(flag->argument));
    if (column + 2 > FLAG_COLUMN) {
        fputc('\n', out);
        column = 0;
    }
    print_wrapped(flag->help, (size_t)column, FLAG_COLUMN, out);
}

void help_for_command(const struct command *command, FILE *out)
{
    fprintf(out, "Usage: muster %s%s%s%s\n", command->name, command->flags[0] ? " [options]" : "",
            command->operands ? " " : "", text_or_empty(command->operands));
    if (command->alias)
        fprintf(out, "Alias: muster %s\n", command->alias);
    fprintf(out, "\n  %s.\n", command->summary);
    if (command->details) {
        fputc('\n', out);
        print_wrapped(command->details, 0, 2, out);
    }
    if (command->flags[0])
        fputs("\nOptions:\n", out);
    for (size_t i = 0; i < COMMAND_MAX_FLAG_TABLES; i++)
        for (const struct flag *flag = command->flags[i]; flag && flag->name; flag++)
            print_flag(flag, out);

    fputs("\nExample:\n", out);
    AUTO(strlist_clear) struct strlist lines = {0};
    strlist_split(&lines, command->example, '\n');
    vec_each (line, &lines)
        fprintf(out, "  %s\n", *line);
}

static void add_next_word(const char *name, const char *group, struct strlist *words)
{
    const char *rest = text_is_empty(group) ? name : text_after(text_after(name, group), " ");
    if (!text_is_empty(rest))
        vec_push(words, mem_dup(rest, strcspn(rest, " ")));
}

void group_words(const char *group, struct strlist *words)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        add_next_word(command->name, group, words);
        add_next_word(command->alias, group, words);
    }
    strlist_sort_unique(words);
}

const struct command *command_named(const char *name)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++)
        if (text_equal(command->name, name) || (command->alias && text_equal(command->alias, name)))
            break;
    return command;
}

static void print_entry(const char *group, const char *word, FILE *out)
{
    enum {
        SUMMARY_COLUMN = 17
    };
    AUTO(free_text) char *name = text_trim(text_format("%s %s", group, word));
    const struct command *command = command_named(name);
    AUTO(strlist_clear) struct strlist following = {0};
    group_words(name, &following);
    AUTO(free_text) char *listed = strlist_join(&following, ", ");
    size_t column = (size_t)fprintf(out, "  %s ", word);
    print_wrapped(command ? command->summary : listed, column, SUMMARY_COLUMN, out);
}

void help_for_group(const char *group, FILE *out)
{
    const char *space = *group ? " " : "";
    fprintf(out, "Usage: muster %s%sCOMMAND [options] [arguments]\n\nCommands:\n", group, space);
    AUTO(strlist_clear) struct strlist words = {0};
    group_words(group, &words);
    vec_each (word, &words)
        print_entry(group, *word, out);
    fprintf(out, "\nFor one command's options and an example: muster %s%sCOMMAND -h\n", group, space);
}
