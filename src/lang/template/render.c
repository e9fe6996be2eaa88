#include "lang/template/render.h"

#include <fnmatch.h>
#include <string.h>

enum {
    /* Blocks, parentheses and calls of templates together. It bounds the stack. */
    DEPTH_MAX = 8 * NESTING_MAX,
    SLOW_STEPS_PER_BYTE = 4,
    MEMBERS_MOVED_PER_STEP = 16,
};

void *render_fail(struct render *r, const char *format, ...)
{
    if (r->failed)
        return NULL;
    r->failed = true;
    AUTO(buf_clear) struct buf message = {0};
    if (r->function)
        buf_printf(&message, "%s: ", r->function);
    va_list args;
    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    template_error_at(r->template, r->at, message.data, r->err);
    return NULL;
}

bool render_spend(struct render *r, size_t steps)
{
    r->steps += MIN(steps, TEMPLATE_STEPS_MAX + 1);
    if (r->steps > TEMPLATE_STEPS_MAX)
        render_fail(r, "the template takes more than the limit of %d steps", TEMPLATE_STEPS_MAX);
    else if (r->arena->size > TEMPLATE_MEMORY_MAX)
        render_fail(r, "the template takes more than the limit of %d MiB of memory",
                    TEMPLATE_MEMORY_MAX >> 20);
    return !r->failed;
}

bool render_allows(struct render *r, size_t bytes)
{
    if (bytes > TEMPLATE_TEXT_MAX)
        render_fail(r, "the text is longer than the limit of %d MiB", TEMPLATE_TEXT_MAX >> 20);
    return !r->failed;
}

bool render_visits(struct render *r, unsigned depth)
{
    if (depth > NESTING_MAX)
        render_fail(r, "the value holds itself, or is nested deeper than the limit of %d", NESTING_MAX);
    return render_spend(r, 2);
}

bool render_descend(struct render *r)
{
    if (++r->depth > DEPTH_MAX)
        render_fail(r, "actions and templates are nested deeper than the limit of %d", DEPTH_MAX);
    return !r->failed;
}

const struct datum *render_string(struct render *r, const struct buf *text)
{
    if (!render_allows(r, text->len) || !render_spend(r, text->len / BYTES_PER_STEP))
        return NULL;
    return datum_string(r->arena, text->data, text->len);
}

bool render_put(struct render *r, struct datum *map, const char *key, const struct datum *value)
{
    return render_spend(r, 4 + strlen(key) / BYTES_PER_STEP +
                               datum_put(r->arena, map, key, value) / MEMBERS_MOVED_PER_STEP);
}

bool render_fill_random(struct render *r, void *out, size_t len)
{
    if (!r->host->fill_random)
        return render_fail(r, "random numbers are not available here");
    r->result->is_volatile = true;
    r->host->fill_random(out, len);
    return render_spend(r, 50 + len);
}

nanos render_now(struct render *r)
{
    r->result->is_volatile = true;
    return r->host->now;
}

/* ---- Calling a function ---- */

static bool holds_only_strings(const struct datum *list)
{
    for (size_t i = 0; i < list->len; i++)
        if (list->items[i]->kind != DATUM_STRING)
            return false;
    return true;
}

/* NULL when it fits, and otherwise what was wanted. */
static const char *fit(struct render *r, char letter, const struct datum **argument)
{
    const struct datum *given = *argument;
    switch (letter) {
    case 's':
        return given->kind == DATUM_STRING ? NULL : "a string";
    case 'b':
        return given->kind == DATUM_BOOL ? NULL : "a boolean";
    case 'n':
        return datum_is_number(given) ? NULL : "a number";
    case 'i':
        if (given->kind == DATUM_FLOAT && given->number > -0x1p62 && given->number < 0x1p62 &&
            given->number == (double)(int64_t)given->number)
            *argument = datum_int(r->arena, (int64_t)given->number, NULL);
        return datum_is_integer(*argument) ? NULL : "an integer";
    case 'm':
        *argument = datum_is_nil(given) ? datum_new(r->arena, DATUM_MAP, NULL) : given;
        return (*argument)->kind == DATUM_MAP ? NULL : "a map";
    case 'l':
    case 'L':
        *argument = datum_is_nil(given) ? datum_new(r->arena, DATUM_LIST, NULL) : given;
        if ((*argument)->kind != DATUM_LIST)
            return "a list";
        return letter == 'l' || holds_only_strings(*argument) ? NULL : "a list that holds only strings";
    default:
        return NULL;
    }
}

static bool check_count(struct render *r, const char *signature, size_t count)
{
    size_t letters = strlen(signature);
    bool repeats = strchr(signature, '*');
    bool has_options = strchr(signature, '?');
    size_t least = has_options ? strcspn(signature, "?") : letters - (repeats ? 2 : 0);
    size_t most = repeats ? SIZE_MAX : letters - has_options;
    if (count >= least && count <= most)
        return true;
    size_t wanted = count < least ? least : most;
    const char *bound = count < least ? "at least " : "at most ";
    return render_fail(r, "takes %s%zu argument%s, not %zu", least == most ? "" : bound, wanted,
                       wanted == 1 ? "" : "s", count);
}

static bool check_arguments(struct render *r, const struct template_function *function, struct args args)
{
    if (!check_count(r, function->signature, args.count))
        return false;
    const char *letter = function->signature;
    size_t steps = 2 + args.count;
    for (size_t i = 0; i < args.count; i++) {
        letter += *letter == '?';
        const char *wanted = fit(r, *letter, &args.at[i]);
        if (wanted)
            return render_fail(r, "argument %zu must be %s, not %s", i + 1, wanted,
                               datum_kind_name(args.at[i]));
        letter += letter[1] != '*';
        if (function->flags & FUNCTION_IS_SLOW)
            steps += (size_t)args.at[i]->len * SLOW_STEPS_PER_BYTE;
        else if (!(function->flags & FUNCTION_IS_QUICK))
            steps += args.at[i]->len / (args.at[i]->kind == DATUM_STRING ? BYTES_PER_STEP : 1);
    }
    return render_spend(r, steps);
}

static bool is_denied(const struct render *r, const char *name)
{
    if (!r->host->denylist)
        return false;
    vec_each (pattern, r->host->denylist)
        if (strchr(*pattern, '*') ? fnmatch(*pattern, name, 0) == 0 : text_equal(*pattern, name))
            return true;
    return false;
}

const struct datum *render_call(struct render *r, const struct template_function *function, struct args args)
{
    const char *outer = r->function;
    r->function = function->name;
    args.variant = function->variant;
    if (is_denied(r, function->name))
        render_fail(r, "the function is disabled by this node's function_denylist");
    const struct datum *result =
        !r->failed && check_arguments(r, function, args) ? function->run(r, args) : NULL;
    render_spend(r, 0);
    r->function = outer;
    return r->failed ? NULL : result;
}
