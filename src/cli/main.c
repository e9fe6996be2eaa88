/* Finds the command that the arguments name, and runs it. */
#include "cli/client.h"
#include "cli/help.h"
#include "cli/output.h"

static bool is_one_of(const char *argument, const char *letter, const char *word)
{
    const char *name = text_after(argument, text_starts_with(argument, "--") ? "--" : "-");
    return name && (text_equal(name, letter) || text_equal(name, word));
}

static int run(const struct command *command, char **arguments, bool wants_help)
{
    AUTO(invocation_clear) struct invocation invocation = {0};
    struct error err;
    int parsed = invocation_parse(command, arguments, &invocation, &err);
    if (wants_help || invocation.wants_help) {
        help_for_command(command, stdout);
        return 0;
    }
    if (parsed < 0) {
        fail("%s\nFor help: muster %s -h", err.message, command->name);
        return MAX(command->usage_status, 1);
    }
    output_configure(&invocation);
    int status = command->ask ? client_run(&invocation) : command->run(&invocation);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0)
        return fail("the output could not be written");
    return status;
}

static int refuse_word(const char *group, const char *word, const struct strlist *known)
{
    struct suggestion suggestion = {word};
    vec_each (name, known)
        suggestion_offer(&suggestion, *name);
    const char *space = *group ? " " : "";
    if (suggestion.best)
        fail("unknown command \"%s%s%s\"; did you mean \"%s%s%s\"?", group, space, word, group, space,
             suggestion.best);
    else
        fail("unknown command \"%s%s%s\"\nFor a list: muster %s%s-h", group, space, word, group, space);
    return *group ? 1 : 127;
}

static int dispatch(const char *group, char **arguments, bool wants_help)
{
    AUTO(strlist_clear) struct strlist words = {0};
    group_words(group, &words);
    if (*arguments && strlist_has(&words, *arguments)) {
        AUTO(free_text) char *longer = text_trim(text_format("%s %s", group, *arguments));
        return dispatch(longer, arguments + 1, wants_help);
    }
    const struct command *command = command_named(group);
    if (command)
        return run(command, arguments, wants_help);

    wants_help |= is_one_of(*arguments, "h", "help");
    if (*arguments && !wants_help)
        return refuse_word(group, *arguments, &words);
    help_for_group(group, wants_help ? stdout : stderr);
    return wants_help ? 0 : 1;
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return 1;
    if (is_one_of(argv[1], "v", "version"))
        return dispatch("version", argv + 2, false);
    bool wants_help = text_equal(argv[1], "help");
    return dispatch("", argv + 1 + wants_help, wants_help);
}
