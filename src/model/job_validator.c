#include "model/job_validator.h"

#include "model/job_origin.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void add_context(struct buf *message, const char *block, const char *name)
{
    buf_printf(message, "%s%s \"%.*s\"", message->len ? ", " : "", block, JOB_NAME_MAX, text_or_empty(name));
}

PRINTF(4, 0)
static void report(const struct validator *v, enum severity severity, const void *part, const char *format,
                   va_list args)
{
    AUTO(buf_clear) struct buf message = {0};
    if (v->group)
        add_context(&message, "group", v->group->name);
    if (v->task)
        add_context(&message, "task", v->task->name);
    if (v->service)
        add_context(&message, "service", v->service->name);
    if (v->check && !check_name_is_default(v->check->name))
        add_context(&message, "check", v->check->name);
    if (message.len)
        buf_add_text(&message, ": ");
    buf_vprintf(&message, format, args);

    size_t count = severity == SEVERITY_ERROR ? v->diagnostics->errors : v->diagnostics->warnings;
    struct span where = job_origin_find(count < DIAGNOSTICS_MAX ? v->origin : NULL, v->job, part);
    if (severity == SEVERITY_ERROR)
        diagnostics_error(v->diagnostics, where, "%s", message.data);
    else
        diagnostics_warn(v->diagnostics, where, "%s", message.data);
}

void validator_refuse(const struct validator *v, const void *part, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    report(v, SEVERITY_ERROR, part, format, args);
    va_end(args);
}

void validator_warn(const struct validator *v, const void *part, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    report(v, SEVERITY_WARNING, part, format, args);
    va_end(args);
}

void require_range(const struct validator *v, const int64_t *member, const char *name, int64_t min,
                   int64_t max)
{
    if (*member < min || *member > max)
        validator_refuse(v, member, "%s must be at %s %" PRId64 ", not %" PRId64, name,
                         *member < min ? "least" : "most", *member < min ? min : max, *member);
}

void require_duration(const struct validator *v, const nanos *member, const char *name, nanos min)
{
    if (*member >= min)
        return;
    if (min == 0)
        validator_refuse(v, member, "%s cannot be negative", name);
    else if (min == 1)
        validator_refuse(v, member, "%s must be more than 0", name);
    else
        validator_refuse(v, member, "%s must be at least %s, not %s%s", name, duration_text(min).text,
                         duration_text(*member).text,
                         *member > 0 && *member < MILLISECOND ? "; a number without a unit counts nanoseconds"
                                                              : "");
}

void require_text(const struct validator *v, char *const *member, const char *name)
{
    if (text_is_empty(*member))
        validator_refuse(v, member, "%s is missing", name);
}

void require_choice(const struct validator *v, char *const *member, const char *name,
                    const char *const *choices)
{
    const struct type as_enum = {TYPE_ENUM, sizeof(int), .names = choices};
    int chosen;
    if (text_is_empty(*member) || type_parse_text(&as_enum, *member, &chosen))
        return;
    AUTO(buf_clear) struct buf expected = {0};
    type_describe(&as_enum, &expected);
    validator_refuse(v, member, "%s must be %s, not \"%s\"", name, expected.data, *member);
}

void require_name(const struct validator *v, char *const *member, const char *name)
{
    require_text(v, member, name);
    const char *text = text_or_empty(*member);
    if (strlen(text) > JOB_NAME_MAX)
        validator_refuse(v, member, "%s is longer than the limit of %d bytes", name, JOB_NAME_MAX);
    while (*text && (unsigned char)*text >= ' ' && *text != 0x7f)
        text++;
    if (*text)
        validator_refuse(v, member, "%s holds a control character", name);
}

void require_task(const struct validator *v, char *const *member)
{
    if (group_find_task(v->group, *member))
        return;
    struct suggestion suggestion = {.word = text_or_empty(*member)};
    vec_each (task, &v->group->tasks)
        suggestion_offer(&suggestion, text_or_empty(task->name));
    validator_refuse(v, member, "the group has no task \"%s\"%s", suggestion.word,
                     hint_for(suggestion.best).text);
}

struct hint hint_for(const char *suggested)
{
    struct hint hint = {""};
    if (suggested && strlen(suggested) <= 64)
        snprintf(hint.text, sizeof hint.text, "; did you mean \"%.64s\"?", suggested);
    return hint;
}

bool has_interpolation(const char *text)
{
    return text && strstr(text, "${");
}
