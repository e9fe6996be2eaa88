/* The task's environment and files, random values, and templates inside templates. */
#include "base/random.h"
#include "lang/template/library.h"
#include "lang/template/lookup.h"

#include <ctype.h>
#include <string.h>

static const char *variable(struct render *r, const char *name)
{
    if (!r->host->env)
        return render_fail(r, "is available only in a task's template");
    return render_spend(r, 10) ? r->host->env(r->host->context, name) : NULL;
}

/* A second argument stands in for a variable that is not set. */
static const struct datum *run_env(struct render *r, struct args args)
{
    const char *value = variable(r, args.at[0]->text);
    return !value && args.count == 2 ? args.at[1] : datum_text(r->arena, value);
}

static const struct datum *run_must_env(struct render *r, struct args args)
{
    const char *value = variable(r, args.at[0]->text);
    if (text_is_empty(value))
        return render_fail(r, "the environment variable %.100s is empty", args.at[0]->text);
    return datum_text(r->arena, value);
}

static const struct datum *run_expand_env(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    for (const char *at = args.at[0]->text; *at && render_spend(r, 1) && render_allows(r, out.len);) {
        bool is_braced = at[0] == '$' && at[1] == '{';
        const char *start = at + 1 + is_braced;
        size_t len = 0;
        while (*at == '$' &&
               (isalnum((uint8_t)start[len]) || start[len] == '_' || (is_braced && start[len] == '.')))
            len++;
        if (len == 0 || (is_braced && start[len] != '}')) {
            buf_add_char(&out, *at++);
            continue;
        }
        buf_add_text(&out, text_or_empty(variable(r, arena_text(r->arena, start, len))));
        at = start + len + is_braced;
    }
    return render_string(r, &out);
}

static const struct datum *run_file(struct render *r, struct args args)
{
    char *path = text_trim(arena_text(r->arena, args.at[0]->text, args.at[0]->len));
    struct template_query query = {QUERY_FILE, path, .label = lookup_label(r, "file", path)};
    const struct datum *answer = *path ? lookup_ask(r, query) : &datum_nothing;
    if (answer && answer->kind == DATUM_NIL)
        lookup_await(r, query.label);
    return answer && datum_is_nil(answer) ? &datum_empty_text : answer;
}

static const struct datum *run_execute_template(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    render_definition(r, r->template, args.at[0]->text, args.count == 2 ? args.at[1] : &datum_nothing, &out);
    return render_string(r, &out);
}

/* Its arguments are one action of go-sockaddr's dialect. */
static const struct datum *run_sockaddr(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf source = {0};
    for (size_t i = 0; i < args.count && render_allows(r, source.len); i++)
        buf_printf(&source, "%s %s%s", i == 0 ? "{{" : "", args.at[i]->text,
                   i + 1 == args.count ? " }}" : "");
    if (!render_spend(r, 200 + source.len * 10))
        return NULL;
    struct error err;
    struct template_syntax syntax = {TEMPLATE_FOR_ADDRESSES};
    AUTO(free_template) struct template *template = template_parse(source.data, source.len, &syntax, &err);
    if (!template)
        return render_fail(r, "%s", err.message);
    AUTO(buf_clear) struct buf out = {0};
    if (render_definition(r, template, "", &datum_nothing, &out))
        return render_string(r, &out);
    r->failed = false;
    return render_fail(r, "%s", r->err ? r->err->message : "");
}

enum characters {
    DIGITS,
    LETTERS,
    LETTERS_AND_DIGITS
};

static const struct datum *run_random_text(struct render *r, struct args args)
{
    static const char all[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t first = args.variant == LETTERS ? 10 : 0;
    size_t count = (args.variant == DIGITS ? 10 : sizeof all - 1) - first;
    AUTO(buf_clear) struct buf out = {0};
    for (uint64_t drawn;
         (int64_t)out.len < args.at[0]->integer && render_fill_random(r, &drawn, sizeof drawn);)
        buf_add_char(&out, all[first + drawn % count]);
    return render_string(r, &out);
}

static const struct datum *run_random_int(struct render *r, struct args args)
{
    uint64_t drawn = 0;
    if (args.at[1]->integer <= args.at[0]->integer)
        return render_fail(r, "the second argument must be greater than the first");
    render_fill_random(r, &drawn, sizeof drawn);
    return datum_int(
        r->arena, (int64_t)(args.at[0]->natural + drawn % (args.at[1]->natural - args.at[0]->natural)), NULL);
}

static const struct datum *run_uuid(struct render *r, UNUSED struct args args)
{
    uint8_t bytes[16] = {0};
    render_fill_random(r, bytes, sizeof bytes);
    struct uuid uuid = uuid_from_bytes(bytes);
    uuid.text[14] = '4';
    uuid.text[19] = "89ab"[bytes[8] >> 6];
    return datum_text(r->arena, uuid.text);
}

/* These have rows so that a template which names them parses, and is refused by name. */
static const struct datum *run_as_root(struct render *r, UNUSED struct args args)
{
    return render_fail(r, "muster does not support it, since it would act on the host as root");
}

const struct template_function template_host_functions[] = {
    {"env", "s", run_env},
    {"envOrDefault", "ss", run_env},
    {"mustEnv", "s", run_must_env},
    {"file", "s", run_file},
    {"executeTemplate", "s?a", run_execute_template, .flags = FUNCTION_IS_QUICK},
    {"sockaddr", "ss*", run_sockaddr},
    {"plugin", "a*", run_as_root},
    {"writeToFile", "a*", run_as_root},
    {"sprig_env", "s", run_env},
    {"sprig_expandenv", "s", run_expand_env},
    {"sprig_randNumeric", "i", run_random_text, DIGITS},
    {"sprig_randAlpha", "i", run_random_text, LETTERS},
    {"sprig_randAlphaNum", "i", run_random_text, LETTERS_AND_DIGITS},
    {"sprig_randInt", "ii", run_random_int},
    {"sprig_uuidv4", "", run_uuid},
    {0},
};
