#include "lang/template/library.h"
#include "lang/template/pattern.h"

#include <string.h>

enum {
    STEPS_PER_COMPILATION = 150,
    STEPS_PER_PATTERN_BYTE = 10
};

struct regex *pattern_compile(struct render *r, const struct datum *pattern)
{
    if (!render_spend(r, STEPS_PER_COMPILATION + (size_t)pattern->len * STEPS_PER_PATTERN_BYTE))
        return NULL;
    struct error err;
    struct regex *regex = regex_compile(pattern->text, &err);
    return regex ? regex : render_fail(r, "%s", err.message);
}

/* After a search that gave `outcome`. */
static bool settle(struct render *r, const struct regex *regex, uint64_t work_before, int outcome,
                   const struct error *err)
{
    if (outcome < 0)
        render_fail(r, "%s", err->message);
    return render_spend(r, 4 + regex_work(regex) - work_before) && outcome > 0;
}

bool pattern_matches(struct render *r, struct regex *regex, const char *text, size_t len)
{
    struct error err;
    uint64_t before = regex_work(regex);
    return settle(r, regex, before, regex_find(regex, text, len, 0, &err), &err);
}

static bool next_match(struct render *r, struct regex *regex, const struct datum *text,
                       struct regex_cursor *cursor, size_t *start, size_t *end)
{
    struct error err;
    uint64_t before = regex_work(regex);
    return settle(r, regex, before, regex_next(regex, text->text, text->len, cursor, &err), &err) &&
           regex_group(regex, 0, start, end);
}

static const struct datum *run_match(struct render *r, struct args args)
{
    AUTO(free_regex) struct regex *regex = pattern_compile(r, args.at[0]);
    return datum_bool(regex && pattern_matches(r, regex, args.at[1]->text, args.at[1]->len));
}

enum replacing {
    TEXT_LAST,
    REPLACEMENT_LAST,
    LITERALLY
};

static const struct datum *run_replace_all(struct render *r, struct args args)
{
    AUTO(free_regex) struct regex *regex = pattern_compile(r, args.at[0]);
    if (!regex)
        return NULL;
    const struct datum *text = args.at[args.variant == TEXT_LAST ? 2 : 1];
    AUTO(buf_clear) struct buf replacement = {0};
    for (const char *at = args.at[args.variant == TEXT_LAST ? 1 : 2]->text; *at; at++)
        buf_add_repeated(&replacement, *at, *at == '$' && args.variant == LITERALLY ? 2 : 1);
    struct error err;
    AUTO(buf_clear) struct buf out = {0};
    int outcome = regex_replace_all(regex, text->text, text->len, buf_text(&replacement), TEMPLATE_TEXT_MAX,
                                    &out, &err);
    settle(r, regex, 0, outcome, &err);
    return render_string(r, &out);
}

static const struct datum *run_find(struct render *r, struct args args)
{
    AUTO(free_regex) struct regex *regex = pattern_compile(r, args.at[0]);
    const struct datum *text = args.at[1];
    struct datum *found = datum_new(r->arena, DATUM_LIST, &datum_strings);
    struct regex_cursor cursor = {0};
    uint64_t most = args.count == 3 ? args.at[2]->natural : 1;
    for (size_t start, end; regex && found->len < most && next_match(r, regex, text, &cursor, &start, &end);)
        datum_append(r->arena, found, datum_string(r->arena, text->text + start, end - start));
    return args.count == 3 ? found : found->len > 0 ? found->items[0] : &datum_empty_text;
}

static const struct datum *run_split(struct render *r, struct args args)
{
    AUTO(free_regex) struct regex *regex = pattern_compile(r, args.at[0]);
    const struct datum *text = args.at[1];
    uint64_t most = args.at[2]->natural;
    struct datum *parts = datum_new(r->arena, DATUM_LIST, &datum_strings);
    struct regex_cursor cursor = {0};
    size_t from = 0;
    size_t start = 0;
    for (size_t end; regex && parts->len + 1 < most && next_match(r, regex, text, &cursor, &start, &end);
         from = end)
        if (end > 0)
            datum_append(r->arena, parts, datum_string(r->arena, text->text + from, start - from));
    if (most > 0 && (start < text->len || (text->len == 0 && args.at[0]->len > 0)))
        datum_append(r->arena, parts, datum_string(r->arena, text->text + from, text->len - from));
    return parts;
}

static const struct datum *run_quote_meta(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    for (const char *at = args.at[0]->text; *at && render_spend(r, 1); at++) {
        buf_add_text(&out, strchr("\\.+*?()|[]{}^$", *at) ? "\\" : "");
        buf_add_char(&out, *at);
    }
    return render_string(r, &out);
}

const struct template_function template_pattern_functions[] = {
    {"regexMatch", "ss", run_match},
    {"regexReplaceAll", "sss", run_replace_all, TEXT_LAST, FUNCTION_IS_SLOW},
    {"sprig_regexMatch", "ss", run_match},
    {"sprig_regexReplaceAll", "sss", run_replace_all, REPLACEMENT_LAST, FUNCTION_IS_SLOW},
    {"sprig_regexReplaceAllLiteral", "sss", run_replace_all, LITERALLY, FUNCTION_IS_SLOW},
    {"sprig_regexFind", "ss", run_find},
    {"sprig_regexFindAll", "ssi", run_find},
    {"sprig_regexSplit", "ssi", run_split},
    {"sprig_regexQuoteMeta", "s", run_quote_meta},
    {0},
};
