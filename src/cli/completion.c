/* Shell completion, from the tables of commands. The shell calls back with the words typed so far. */
#include "cli/help.h"

static const char bash_script[] =
    "_muster() { COMPREPLY=($(\"$1\" completion -words -- \"${COMP_WORDS[@]:1:COMP_CWORD}\")); }\n"
    "complete -o default -F _muster muster\n";
/* It works both when sourced and as the file _muster on $fpath. */
static const char zsh_script[] =
    "#compdef muster\n"
    "_muster() { compadd -- ${(f)\"$($words[1] completion -words -- \"${(@)words[2,CURRENT]}\")\"} || _files "
    "}\n"
    "if [[ $funcstack[1] == _muster ]]; then _muster; else compdef _muster muster; fi\n";
static const char fish_script[] = "complete -c muster -a '(muster completion -words -- (commandline "
                                  "-opc)[2..-1] (commandline -ct | string collect -a))'\n";

static void add_flag_names(const struct command *command, struct strlist *choices)
{
    for (size_t i = 0; command && i < COMMAND_MAX_FLAG_TABLES; i++)
        for (const struct flag *flag = command->flags[i]; flag && flag->name; flag++)
            vec_push(choices, text_format("-%s", flag->name));
}

static int print_choices(const struct invocation *invocation)
{
    size_t count = invocation->operands.len;
    const char *typed = count ? operand(invocation, count - 1) : "";
    AUTO(free_text) char *group = text_dup("");
    AUTO(strlist_clear) struct strlist choices = {0};
    group_words(group, &choices);
    for (size_t i = 0; i + 1 < count && choices.len > 0; i++) {
        bool goes_on = strlist_has(&choices, operand(invocation, i));
        strlist_clear(&choices);
        if (goes_on) {
            text_replace(&group, text_trim(text_format("%s %s", group, operand(invocation, i))));
            group_words(group, &choices);
        }
    }
    if (*typed == '-')
        add_flag_names(command_named(group), &choices);
    vec_each (choice, &choices)
        if (text_starts_with(*choice, typed))
            puts(*choice);
    return 0;
}

static int run_completion(const struct invocation *invocation)
{
    if (flag_is_on(invocation, "words"))
        return print_choices(invocation);
    const char *shell = operand(invocation, 0);
    if (text_equal(shell, "fish"))
        fputs(fish_script, stdout);
    else if (text_equal(shell, "bash"))
        fputs(bash_script, stdout);
    else if (text_equal(shell, "zsh"))
        fputs(zsh_script, stdout);
    else
        return fail("name the shell: bash, zsh or fish");
    return 0;
}

static const struct flag completion_flags[] = {
    {"words", NULL, "List what may finish the last of these words. The script calls this."},
    {0},
};

const struct command completion_commands[] = {
    {
        .name = "completion",
        .operands = "SHELL",
        .most = ANY_NUMBER,
        .summary = "Print the script that completes muster's commands in bash, zsh or fish",
        .example = "source <(muster completion bash)",
        .flags = {completion_flags},
        .run = run_completion,
    },
    {0},
};
