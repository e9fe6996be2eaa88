#include "cli/command.h"

#include "base/utf8.h"

#include <stdio.h>
#include <string.h>

static const struct flag *find_flag(const struct command *command, const char *name, struct error *err)
{
    struct suggestion suggestion = {name};
    for (size_t i = 0; i < COMMAND_MAX_FLAG_TABLES; i++) {
        for (const struct flag *flag = command->flags[i]; flag && flag->name; flag++) {
            if (text_equal(flag->name, name))
                return flag;
            suggestion_offer(&suggestion, flag->name);
        }
    }
    if (suggestion.best)
        error_set(err, "unknown flag -%s; did you mean -%s?", name, suggestion.best);
    else
        error_set(err, "unknown flag -%s", name);
    return NULL;
}

static const struct type *type_of_flag(const struct flag *flag)
{
    if (!flag->argument)
        return &type_bool;
    return flag->type ? flag->type : &type_string;
}

static int check_value(const struct flag *flag, const char *value, struct error *err)
{
    if (!value)
        return error_set(err, "-%s needs a value: -%s=%s", flag->name, flag->name, flag->argument);
    const struct type *type = type_of_flag(flag);
    void *scratch = mem_alloc(1, type->size);
    bool fits = type_parse_text(type, value, scratch);
    type_free(type, scratch);
    if (fits)
        return 0;
    AUTO(buf_clear) struct buf wanted = {0};
    type_describe(type, &wanted);
    return error_set(err, "-%s takes %s, not \"%s\"", flag->name, wanted.data, value);
}

/* Returns how many arguments the flag took. */
static int take_flag(struct invocation *invocation, char *const *arguments, struct error *err)
{
    const char *start = arguments[0] + (arguments[0][1] == '-' ? 2 : 1);
    const char *equals = strchrnul(start, '=');
    AUTO(free_text) char *name = mem_dup(start, (size_t)(equals - start));
    const struct flag *flag = find_flag(invocation->command, name, err);
    if (!flag) {
        invocation->wants_help = text_equal(name, "h") || text_equal(name, "help");
        return -1;
    }
    bool takes_next = !*equals && flag->argument;
    const char *value = *equals ? equals + 1 : "true";
    if (takes_next)
        value = arguments[1];
    if (check_value(flag, value, err) < 0)
        return -1;
    vec_push(&invocation->flags, (struct given_flag){flag, value});
    return takes_next ? 2 : 1;
}

int invocation_parse(const struct command *command, char *const *arguments, struct invocation *out,
                     struct error *err)
{
    *out = (struct invocation){.command = command};
    for (bool flags_ended = false; *arguments;) {
        int taken = 1;
        if (!flags_ended && text_equal(*arguments, "--")) {
            flags_ended = true;
        } else if (!flags_ended && (*arguments)[0] == '-' && (*arguments)[1]) {
            taken = take_flag(out, arguments, err);
        } else {
            vec_push(&out->operands, *arguments);
            flags_ended |= command->flags_first;
        }
        if (taken < 0)
            return -1;
        arguments += taken;
    }
    if (out->operands.len < command->least)
        return error_set(err, "\"%s\" needs %s", command->name, command->operands);
    if (out->operands.len > command->most)
        return error_set(err, "\"%s\" is one argument too many", operand(out, command->most));
    return 0;
}

void invocation_clear(struct invocation *invocation)
{
    vec_clear(&invocation->flags);
    vec_clear(&invocation->operands);
}

static const struct given_flag *last_given(const struct invocation *invocation, const char *name)
{
    for (size_t i = invocation->flags.len; i-- > 0;)
        if (text_equal(invocation->flags.items[i].flag->name, name))
            return &invocation->flags.items[i];
    return NULL;
}

const char *flag_text(const struct invocation *invocation, const char *name)
{
    const struct given_flag *given = last_given(invocation, name);
    return given ? given->value : NULL;
}

bool flag_value(const struct invocation *invocation, const char *name, void *value)
{
    const struct given_flag *given = last_given(invocation, name);
    return given && type_parse_text(type_of_flag(given->flag), given->value, value);
}

bool flag_is_on(const struct invocation *invocation, const char *name)
{
    bool on = false;
    return text_to_bool(flag_text(invocation, name), &on) && on;
}

void flag_all(const struct invocation *invocation, const char *name, struct strlist *values)
{
    vec_each (given, &invocation->flags)
        if (text_equal(given->flag->name, name))
            strlist_add(values, given->value);
}

int flag_pairs(const struct invocation *invocation, const char *name, struct strmap *pairs, struct error *err)
{
    AUTO(strlist_clear) struct strlist values = {0};
    flag_all(invocation, name, &values);
    vec_each (pair, &values) {
        char *equals = strchr(*pair, '=');
        if (!equals || equals == *pair)
            return error_of_kind(err, ERROR_INVALID, "-%s takes name=value, not \"%s\"", name, *pair);
        *equals = '\0';
        strmap_set(pairs, *pair, equals + 1);
    }
    return 0;
}

const char *operand(const struct invocation *invocation, size_t at)
{
    return at < invocation->operands.len ? invocation->operands.items[at] : NULL;
}

int fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);

    AUTO(buf_clear) struct buf out = {0};
    buf_add_printable_lines(&out, text_trim(message));
    fflush(stdout);
    fprintf(stderr, "Error: %s\n", buf_text(&out));
    return 1;
}

int fail_with(const struct error *err)
{
    return fail("%s", err->message);
}
