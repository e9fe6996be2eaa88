/* write-manual FOLDER DATE: writes muster(1), and a page for each of its first words, from the tables of
 * commands. `make install` runs it. */
#include "base/file.h"
#include "cli/help.h"

enum {
    /* Flags that this many commands share are described once, in muster(1). */
    COMMON_FROM = 20
};

static const char introduction[] =
    ".SH DESCRIPTION\n"
    "muster runs Nomad job files, answers Nomad's API and command line, and keeps services registered in\n"
    "Consul or in a catalog of its own.\n"
    "\\fBmuster agent\\fR does the work; most other commands call an agent over HTTP.\n"
    "Every command explains itself when given \\fB\\-h\\fR.\n"
    ".PP\n"
    "Under systemd, \\fBmuster.service\\fR runs the agent and \\fBmuster\\-tasks.service\\fR holds its "
    "tasks,\n"
    "which keep running while the agent is stopped, restarted or upgraded.\n";

/* Never starts a line with a request, whatever the text. */
static void add_text(struct buf *page, const char *text)
{
    for (const char *at = text; *at; at++) {
        bool starts_line = page->data[page->len - 1] == '\n';
        if (starts_line && (*at == '.' || *at == '\''))
            buf_printf(page, "\\&");
        if (*at == '\\' || *at == '-')
            buf_add_char(page, '\\');
        if (*at == '\'' || *at == '`')
            buf_printf(page, "\\(%s", *at == '`' ? "ga" : "aq");
        else
            buf_add_char(page, *at == '\\' ? 'e' : *at);
    }
}

static void add_between(struct buf *page, const char *before, const char *text, const char *after)
{
    buf_printf(page, "%s", before);
    add_text(page, text);
    buf_printf(page, "%s", after);
}

static bool is_common(const struct flag *table)
{
    size_t users = 0;
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++)
        for (size_t j = 0; j < COMMAND_MAX_FLAG_TABLES; j++)
            users += command->flags[j] == table;
    return users >= COMMON_FROM;
}

static void add_flags(struct buf *page, const struct flag *table)
{
    for (const struct flag *flag = table; flag->name; flag++) {
        add_between(page, ".TP\n\\fB\\-", flag->name, "\\fR");
        if (flag->argument)
            add_between(page, "=\\fI", flag->argument, "\\fR");
        add_between(page, "\n", flag->help, "\n");
    }
}

static void add_options(struct buf *page, const struct command *command)
{
    AUTO(strlist_clear) struct strlist common = {0};
    for (size_t i = 0; i < COMMAND_MAX_FLAG_TABLES && command->flags[i]; i++) {
        if (!is_common(command->flags[i]))
            add_flags(page, command->flags[i]);
        else
            for (const struct flag *flag = command->flags[i]; flag->name; flag++)
                vec_push(&common, text_format("-%s", flag->name));
    }
    AUTO(free_text) char *names = strlist_join(&common, ", ");
    if (common.len > 0)
        add_between(page, ".PP\nAs in \\fBmuster\\fR(1): ", names, ".\n");
}

static void add_command(struct buf *page, const struct command *command)
{
    add_between(page, ".SS muster ", command->name, command->flags[0] ? " \\fR[options]" : "\\fR");
    add_between(page, " \\fI", text_or_empty(command->operands), "\\fR\n");
    add_between(page, "", command->summary, ".\n");
    if (command->alias)
        add_between(page, "Also \\fBmuster ", command->alias, "\\fR.\n");
    AUTO(strlist_clear) struct strlist paragraphs = {0};
    strlist_split(&paragraphs, text_or_empty(command->details), '\n');
    vec_each (paragraph, &paragraphs)
        if (**paragraph)
            add_between(page, ".PP\n", *paragraph, "\n");
    add_options(page, command);
    add_between(page, ".PP\nFor example:\n.RS\n.EX\n", command->example, "\n.EE\n.RE\n");
}

static bool is_under(const struct command *command, const char *word)
{
    const char *rest = text_after(command->name, word);
    return rest && (!*rest || *rest == ' ');
}

/* NULL for a word that is only an alias. */
static char *summarize(const char *word)
{
    const struct command *command = command_named(word);
    if (command)
        return is_under(command, word) ? text_dup(command->summary) : NULL;
    AUTO(strlist_clear) struct strlist following = {0};
    group_words(word, &following);
    return strlist_join(&following, ", ");
}

static void add_head(struct buf *page, const char *name, const char *summary, const char *date)
{
    buf_printf(page, ".TH %s 1 %s \"muster " MUSTER_VERSION "\" \"muster manual\"\n.nh\n.ad l\n", name, date);
    add_between(page, ".SH NAME\n", name, " \\- ");
    add_between(page, "", summary, "\n");
}

static int save(const struct buf *page, const char *folder, const char *name)
{
    AUTO(free_text) char *path = text_format("%s/%s.1", folder, name);
    struct error err;
    return file_replace(path, page->data, page->len, 0644, &err) < 0 ? fail_with(&err) : 0;
}

static int write_group(const char *word, const char *summary, const char *folder, const char *date)
{
    AUTO(buf_clear) struct buf page = {0};
    AUTO(free_text) char *name = text_format("muster-%s", word);
    add_head(&page, name, summary, date);
    buf_printf(&page, ".SH COMMANDS\n");
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++)
        if (is_under(command, word))
            add_command(&page, command);
    buf_printf(&page, ".SH SEE ALSO\n.BR muster (1)\n");
    return save(&page, folder, name);
}

static void add_common_options(struct buf *page)
{
    buf_printf(page, ".SH COMMON OPTIONS\nEach command's page says which of these it takes.\n");
    AUTO(strlist_clear) struct strlist added = {0};
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        for (size_t j = 0; j < COMMAND_MAX_FLAG_TABLES; j++) {
            const struct flag *table = command->flags[j];
            if (!table || !is_common(table) || strlist_has(&added, table->name))
                continue;
            strlist_add(&added, table->name);
            add_flags(page, table);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return fail("usage: write-manual FOLDER DATE");
    const char *folder = argv[1], *date = argv[2];
    AUTO(buf_clear) struct buf page = {0};
    add_head(&page, "muster", "run Nomad jobs and keep their services findable", date);
    buf_printf(&page, ".SH SYNOPSIS\n\\fBmuster\\fR \\fICOMMAND\\fR [options] [arguments]\n%s.SH COMMANDS\n",
               introduction);

    AUTO(strlist_clear) struct strlist words = {0};
    group_words("", &words);
    vec_each (word, &words) {
        AUTO(free_text) char *summary = summarize(*word);
        if (!summary) {
            add_between(&page, ".TP\n\\fBmuster ", *word, "\\fR\n");
            add_between(&page, "Short for \\fBmuster ", command_named(*word)->name, "\\fR\n");
            continue;
        }
        add_between(&page, ".TP\n\\fBmuster\\-", *word, "\\fR(1)\n");
        add_between(&page, "", summary, "\n");
        if (write_group(*word, summary, folder, date) != 0)
            return 1;
    }
    add_common_options(&page);
    buf_printf(&page, ".SH SEE ALSO\n.BR muster.hcl (5)\n");
    return save(&page, folder, "muster");
}
