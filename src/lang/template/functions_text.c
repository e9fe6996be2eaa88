#include "base/unicode.h"
#include "base/utf8.h"
#include "lang/template/library.h"
#include "lang/template/literal.h"
#include "lang/template/print.h"

#include <ctype.h>
#include <string.h>

/* Reads a character, or a byte that is not UTF-8. */
static size_t next_character(const struct datum *text, size_t at, uint32_t *code)
{
    size_t size = utf8_decode(text->text + at, text->len - at, code);
    *code = size > 0 ? *code : UTF8_REPLACEMENT;
    return MAX(size, 1);
}

static const struct datum *part_of(struct render *r, const struct datum *text, size_t start, size_t end)
{
    return datum_string(r->arena, text->text + start, end - start);
}

enum recasing {
    TO_LOWER,
    TO_UPPER,
    TO_TITLE,
    TO_PROSE_TITLE, /* In which "it's" and "a.b" are one word each. */
    WITHOUT_SPACES
};

static bool ends_word(uint32_t code)
{
    return code < 0x80 ? !isalnum((int)code) && code != '_' : unicode_is_space(code);
}

static const struct datum *run_recase(struct render *r, struct args args)
{
    const struct datum *text = args.at[0];
    AUTO(buf_clear) struct buf out = {0};
    bool starts_word = true;
    for (size_t at = 0; at < text->len && render_spend(r, 1);) {
        uint32_t code;
        at += next_character(text, at, &code);
        if (args.variant == TO_LOWER)
            code = unicode_to_lower(code);
        else if (args.variant == TO_UPPER || (args.variant != WITHOUT_SPACES && starts_word))
            code = unicode_to_upper(code);
        if (args.variant != WITHOUT_SPACES || !unicode_is_space(code))
            buf_add_utf8(&out, code);
        if (args.variant != TO_PROSE_TITLE || (code != '\'' && code != '.' && code != ':'))
            starts_word = ends_word(code);
    }
    return render_string(r, &out);
}

/* The variant is what goes between words. */
static const struct datum *run_separate_words(struct render *r, struct args args)
{
    const char *text = args.at[0]->text;
    AUTO(buf_clear) struct buf out = {0};
    for (const char *at = text; *at && render_spend(r, 1); at++) {
        int before = at > text ? (uint8_t)at[-1] : ' ';
        if (isupper((uint8_t)*at) && isalnum(before) && (!isupper(before) || islower((uint8_t)at[1])))
            buf_add_char(&out, (char)args.variant);
        buf_add_char(&out, (char)(strchr(" _-", *at) ? args.variant : tolower((uint8_t)*at)));
    }
    return render_string(r, &out);
}

static const struct datum *run_camel_case(struct render *r, struct args args)
{
    const char *text = args.at[0]->text;
    AUTO(buf_clear) struct buf out = {0};
    for (const char *at = text; *at && render_spend(r, 1); at++) {
        bool starts_word = at == text || strchr(" _-", at[-1]);
        if (!strchr(" _-", *at))
            buf_add_char(&out, (char)(starts_word ? toupper((uint8_t)*at) : tolower((uint8_t)*at)));
    }
    return render_string(r, &out);
}

static const struct datum *trimmed(struct render *r, const struct datum *text)
{
    size_t start = unicode_leading_space(text->text, text->len);
    return part_of(r, text, start, text->len - unicode_trailing_space(text->text + start, text->len - start));
}

static const struct datum *run_trim_space(struct render *r, struct args args)
{
    return trimmed(r, args.at[0]);
}

static const struct datum *run_trim_set(struct render *r, struct args args)
{
    const struct datum *set = args.at[0];
    const struct datum *text = args.at[1];
    size_t start = SIZE_MAX;
    size_t end = 0;
    for (size_t at = 0, size; at < text->len && render_spend(r, 1 + set->len / BYTES_PER_STEP); at += size) {
        uint32_t code;
        size = next_character(text, at, &code);
        if (!memmem(set->text, set->len, text->text + at, size)) {
            start = MIN(start, at);
            end = at + size;
        }
    }
    return part_of(r, text, MIN(start, end), end);
}

enum place {
    AT_START,
    AT_END,
    ANYWHERE
};

static bool holds(const struct datum *text, const struct datum *part, enum place place)
{
    if (place == ANYWHERE)
        return memmem(text->text, text->len, part->text, part->len);
    return part->len <= text->len &&
           memcmp(text->text + (place == AT_END ? text->len - part->len : 0), part->text, part->len) == 0;
}

static const struct datum *run_holds(UNUSED struct render *r, struct args args)
{
    return datum_bool(holds(args.at[1], args.at[0], args.variant));
}

static const struct datum *run_trim_affix(struct render *r, struct args args)
{
    const struct datum *text = args.at[1];
    size_t cut = holds(text, args.at[0], args.variant) ? args.at[0]->len : 0;
    return args.variant == AT_START ? part_of(r, text, cut, text->len) : part_of(r, text, 0, text->len - cut);
}

static const struct datum *run_replace(struct render *r, struct args args)
{
    const struct datum *old = args.at[0];
    const struct datum *new = args.at[1];
    const struct datum *text = args.at[2];
    AUTO(buf_clear) struct buf out = {0};
    size_t at = 0;
    for (const char *found; (found = memmem(text->text + at, text->len - at, old->text, old->len));) {
        if (!render_spend(r, 2) || !render_allows(r, out.len))
            return NULL;
        buf_add(&out, text->text + at, (size_t)(found - text->text) - at);
        buf_add(&out, new->text, new->len);
        at = (size_t)(found - text->text) + old->len;
        if (old->len > 0)
            continue;
        if (at == text->len)
            break;
        uint32_t code;
        size_t size = next_character(text, at, &code);
        buf_add(&out, text->text + at, size);
        at += size;
    }
    buf_add(&out, text->text + at, text->len - at);
    return render_string(r, &out);
}

struct datum *library_split(struct render *r, const struct datum *text, const struct datum *separator,
                            int64_t most)
{
    struct datum *parts = datum_new(r->arena, DATUM_LIST, &datum_strings);
    for (size_t at = 0; most != 0 && (separator->len > 0 || at < text->len) && render_spend(r, 4);
         most -= most > 0) {
        uint32_t code;
        const char *start = text->text + at;
        const char *end = separator->len > 0 ? memmem(start, text->len - at, separator->text, separator->len)
                                             : start + next_character(text, at, &code);
        size_t len = end && most != 1 ? (size_t)(end - start) : text->len - at;
        datum_append(r->arena, parts, datum_string(r->arena, start, len));
        if (!end)
            break;
        at += len + separator->len;
    }
    return parts;
}

static const struct datum *run_split(struct render *r, struct args args)
{
    const struct datum *text = trimmed(r, args.at[1]);
    return library_split(r, text, args.at[0], text->len > 0 ? -1 : 0);
}

static const struct datum *run_split_list(struct render *r, struct args args)
{
    return library_split(r, args.at[1], args.at[0], -1);
}

/* Into a map with the keys _0, _1 and so on. */
static const struct datum *run_split_numbered(struct render *r, struct args args)
{
    const struct datum *parts =
        library_split(r, args.at[args.count - 1], args.at[0], args.count == 3 ? args.at[1]->integer : -1);
    struct datum *map = datum_new(r->arena, DATUM_MAP, &datum_string_map);
    for (size_t i = 0; i < parts->len && render_spend(r, 20); i++) {
        AUTO(free_text) char *key = text_format("_%zu", i);
        datum_add(r->arena, map, arena_text(r->arena, key, strlen(key)), parts->items[i]);
    }
    datum_sort_members(map);
    return map;
}

static const struct datum *run_split_to_map(struct render *r, struct args args)
{
    const struct datum *pairs = library_split(r, trimmed(r, args.at[2]), args.at[0], -1);
    struct datum *map = datum_new(r->arena, DATUM_MAP, &datum_string_map);
    for (size_t i = 0; i < pairs->len && render_spend(r, 10); i++) {
        const struct datum *pair = library_split(r, pairs->items[i], args.at[1], 2);
        if (pair->len == 2)
            datum_add(r->arena, map, pair->items[0]->text, pair->items[1]);
    }
    datum_sort_members(map);
    return map;
}

/* Leaves out what is nil. With a `quote`, each stands between two of it. */
static const struct datum *joined(struct render *r, struct args parts, const struct datum *separator,
                                  char quote)
{
    AUTO(buf_clear) struct buf out = {0};
    for (size_t i = 0, count = 0; i < parts.count; i++) {
        if (datum_is_nil(parts.at[i]))
            continue;
        const struct datum *text = print_to_string(r, parts.at[i]);
        if (!text || !render_allows(r, out.len) || !render_spend(r, quote == '"' ? text->len : 1))
            return NULL;
        if (count++ > 0)
            buf_add(&out, separator->text, separator->len);
        if (quote == '"') {
            literal_write_string(text->text, text->len, quote, false, &out);
            continue;
        }
        buf_add(&out, &quote, quote != 0);
        buf_add(&out, text->text, text->len);
        buf_add(&out, &quote, quote != 0);
    }
    return render_string(r, &out);
}

static const struct datum *run_join(struct render *r, struct args args)
{
    const struct datum *list = args.at[1];
    struct args parts =
        list->kind == DATUM_LIST ? (struct args){list->items, list->len} : (struct args){&list, 1};
    return joined(r, parts, args.at[0], 0);
}

static const struct datum *run_quote(struct render *r, struct args args)
{
    return joined(r, args, &(struct datum){DATUM_STRING, 1, .text = " "}, (char)args.variant);
}

static const struct datum *run_to_string(struct render *r, struct args args)
{
    return print_to_string(r, args.at[0]);
}

enum indentation {
    LINES_WITH_TEXT,
    ALL_LINES,
    ON_A_NEW_LINE
};

static const struct datum *run_indent(struct render *r, struct args args)
{
    const struct datum *text = args.at[1];
    if (args.at[0]->integer < 0)
        return render_fail(r, "the width cannot be negative");
    AUTO(buf_clear) struct buf out = {0};
    buf_add_text(&out, args.variant == ON_A_NEW_LINE ? "\n" : "");
    for (size_t at = 0; at <= text->len && render_spend(r, 2);) {
        const char *end = memchr(text->text + at, '\n', text->len - at);
        size_t len = end ? (size_t)(end - text->text) - at : text->len - at;
        if ((len > 0 || args.variant != LINES_WITH_TEXT) && render_allows(r, out.len + args.at[0]->natural))
            buf_add_repeated(&out, ' ', args.at[0]->natural);
        buf_add(&out, text->text + at, len + (end != NULL));
        at += len + 1;
    }
    return render_string(r, &out);
}

static const struct datum *run_repeat(struct render *r, struct args args)
{
    if (args.at[0]->integer < 0)
        return render_fail(r, "the count cannot be negative");
    AUTO(buf_clear) struct buf out = {0};
    for (int64_t i = 0; i < args.at[0]->integer && render_spend(r, 1) && render_allows(r, out.len); i++)
        buf_add(&out, args.at[1]->text, args.at[1]->len);
    return render_string(r, &out);
}

static const struct datum *run_substring(struct render *r, struct args args)
{
    const struct datum *text = args.at[2];
    int64_t start = MAX(args.at[0]->integer, 0);
    int64_t end = args.at[1]->natural > text->len ? text->len : args.at[1]->integer;
    return start <= end ? part_of(r, text, (size_t)start, (size_t)end) : render_fail(r, "index out of range");
}

/* A negative length keeps the end. */
static const struct datum *run_truncate(struct render *r, struct args args)
{
    const struct datum *text = args.at[1];
    int64_t len = args.at[0]->integer;
    return len < 0 ? part_of(r, text, (size_t)MAX(text->len + len, 0), text->len)
                   : part_of(r, text, 0, (size_t)MIN(len, text->len));
}

static const struct datum *run_abbreviate(struct render *r, struct args args)
{
    int64_t width = args.at[0]->integer;
    if (width < 4 || width >= args.at[1]->len)
        return args.at[1];
    AUTO(buf_clear) struct buf out = {0};
    buf_add(&out, args.at[1]->text, (size_t)width - 3);
    buf_add_text(&out, "...");
    return render_string(r, &out);
}

static const struct datum *run_plural(UNUSED struct render *r, struct args args)
{
    return args.at[args.at[2]->integer == 1 ? 0 : 1];
}

static const struct datum *run_path_base(struct render *r, struct args args)
{
    const struct datum *path = args.at[0];
    size_t end = path->len;
    while (end > 1 && path->text[end - 1] == '/')
        end--;
    const char *slash = end > 1 ? memrchr(path->text, '/', end) : NULL;
    return end > 0 ? part_of(r, path, slash ? (size_t)(slash - path->text) + 1 : 0, end)
                   : datum_text(r->arena, ".");
}

static const struct datum *run_path_directory(struct render *r, struct args args)
{
    const struct datum *path = args.at[0];
    const char *slash = memrchr(path->text, '/', path->len);
    while (slash && slash > path->text && slash[-1] == '/')
        slash--;
    return slash ? part_of(r, path, 0, (size_t)MAX(slash - path->text, 1)) : datum_text(r->arena, ".");
}

static const struct datum *run_path_extension(struct render *r, struct args args)
{
    const char *dot = strrchr(args.at[0]->text, '.');
    return datum_text(r->arena, dot && !strchr(dot, '/') ? dot : "");
}

const struct template_function template_text_functions[] = {
    {"toLower", "s", run_recase, TO_LOWER},
    {"toUpper", "s", run_recase, TO_UPPER},
    {"toTitle", "s", run_recase, TO_PROSE_TITLE},
    {"trimSpace", "s", run_trim_space},
    {"trim", "ss", run_trim_set},
    {"trimPrefix", "ss", run_trim_affix, AT_START},
    {"trimSuffix", "ss", run_trim_affix, AT_END},
    {"replaceAll", "sss", run_replace},
    {"split", "ss", run_split},
    {"splitToMap", "sss", run_split_to_map},
    {"join", "sl", run_join},
    {"indent", "is", run_indent, LINES_WITH_TEXT},
    {"sprig_lower", "s", run_recase, TO_LOWER},
    {"sprig_upper", "s", run_recase, TO_UPPER},
    {"sprig_title", "s", run_recase, TO_TITLE},
    {"sprig_nospace", "s", run_recase, WITHOUT_SPACES},
    {"sprig_snakecase", "s", run_separate_words, '_'},
    {"sprig_kebabcase", "s", run_separate_words, '-'},
    {"sprig_camelcase", "s", run_camel_case},
    {"sprig_trim", "s", run_trim_space},
    {"sprig_trimAll", "ss", run_trim_set},
    {"sprig_trimPrefix", "ss", run_trim_affix, AT_START},
    {"sprig_trimSuffix", "ss", run_trim_affix, AT_END},
    {"sprig_hasPrefix", "ss", run_holds, AT_START},
    {"sprig_hasSuffix", "ss", run_holds, AT_END},
    {"sprig_contains", "ss", run_holds, ANYWHERE},
    {"sprig_replace", "sss", run_replace},
    {"sprig_splitList", "ss", run_split_list},
    {"sprig_split", "ss", run_split_numbered},
    {"sprig_splitn", "sis", run_split_numbered},
    {"sprig_join", "sa", run_join},
    {"sprig_cat", "a*", run_quote},
    {"sprig_quote", "a*", run_quote, '"'},
    {"sprig_squote", "a*", run_quote, '\''},
    {"sprig_toString", "a", run_to_string},
    {"sprig_indent", "is", run_indent, ALL_LINES},
    {"sprig_nindent", "is", run_indent, ON_A_NEW_LINE},
    {"sprig_repeat", "is", run_repeat},
    {"sprig_substr", "iis", run_substring},
    {"sprig_trunc", "is", run_truncate},
    {"sprig_abbrev", "is", run_abbreviate},
    {"sprig_plural", "ssi", run_plural},
    {"sprig_base", "s", run_path_base},
    {"sprig_dir", "s", run_path_directory},
    {"sprig_ext", "s", run_path_extension},
    {0},
};
