/* The functions that Go gives every template. */
#include "base/encoding.h"
#include "base/utf8.h"
#include "lang/template/library.h"
#include "lang/template/literal.h"
#include "lang/template/print.h"

#include <math.h>
#include <string.h>

/* The evaluator has already stopped at an argument that decides. */
static const struct datum *run_last(UNUSED struct render *r, struct args args)
{
    return args.at[args.count - 1];
}

static const struct datum *run_not(UNUSED struct render *r, struct args args)
{
    return datum_bool(!datum_is_true(args.at[0]));
}

static const struct datum *run_call(struct render *r, struct args args)
{
    return render_fail(r, "cannot call %s", datum_kind_name(args.at[0]));
}

static const struct datum *run_len(struct render *r, struct args args)
{
    const struct datum *of = args.at[0];
    if (of->kind < DATUM_STRING || of->kind == DATUM_RECORD)
        return render_fail(r, "cannot take the length of %s", datum_kind_name(of));
    return datum_int(r->arena, of->len, NULL);
}

/* From 0 to `limit` - 1. */
static bool check_index(struct render *r, const struct datum *index, size_t limit)
{
    if (!datum_is_integer(index))
        return render_fail(r, "an index must be an integer, not %s", datum_kind_name(index));
    return index->natural < limit || render_fail(r, "index out of range: %jd", (intmax_t)index->integer);
}

static const struct datum *index_once(struct render *r, const struct datum *of, const struct datum *index)
{
    if (of->kind == DATUM_MAP) {
        if (index->kind != DATUM_STRING)
            return render_fail(r, "a map's key must be a string, not %s", datum_kind_name(index));
        const struct datum *member = datum_get(of, index->text);
        render_spend(r, index->len / BYTES_PER_STEP);
        return member ? member : of->type && of->type->zero ? of->type->zero : &datum_nil;
    }
    if (of->kind != DATUM_LIST && of->kind != DATUM_STRING)
        return render_fail(r, "cannot index %s", datum_kind_name(of));
    if (!check_index(r, index, of->len))
        return NULL;
    return of->kind == DATUM_LIST ? of->items[index->natural]
                                  : datum_uint(r->arena, (uint8_t)of->text[index->natural], &datum_uint8);
}

static const struct datum *run_index(struct render *r, struct args args)
{
    const struct datum *value = args.at[0];
    if (datum_is_nil(value))
        return render_fail(r, "cannot index %s", datum_kind_name(value));
    for (size_t i = 1; value && i < args.count; i++)
        value = index_once(r, value, args.at[i]);
    return value;
}

const struct datum *library_slice(struct render *r, struct args args)
{
    const struct datum *of = args.at[0];
    if (of->kind != DATUM_LIST && (of->kind != DATUM_STRING || args.count == 4))
        return render_fail(r, "cannot slice %s with %zu indexes", datum_kind_name(of), args.count - 1);
    size_t bounds[] = {0, of->len, of->len};
    for (size_t i = 1; i < args.count; i++) {
        if (!check_index(r, args.at[i], (size_t)of->len + 1))
            return NULL;
        bounds[i - 1] = args.at[i]->natural;
    }
    if (bounds[0] > bounds[1] || bounds[1] > bounds[2])
        return render_fail(r, "the indexes are out of order");
    size_t len = bounds[1] - bounds[0];
    if (of->kind == DATUM_STRING)
        return render_spend(r, len / BYTES_PER_STEP) ? datum_string(r->arena, of->text + bounds[0], len)
                                                     : NULL;
    struct datum *part = datum_new(r->arena, DATUM_LIST, of->type);
    part->items = len > 0 ? of->items + bounds[0] : NULL;
    part->len = (uint32_t)len;
    return part;
}

/* Bits, so that a comparison is the set of outcomes that satisfy it. */
enum outcome {
    LESS = 1,
    SAME = 2,
    MORE = 4
};

static bool are_alike(const struct datum *a, const struct datum *b)
{
    return a->kind == b->kind || (datum_is_integer(a) && datum_is_integer(b));
}

static void *fail_to_compare(struct render *r, const struct datum *a, const struct datum *b)
{
    return render_fail(r, "cannot compare %s with %s", datum_kind_name(a), datum_kind_name(b));
}

static enum outcome order_of(const struct datum *a, const struct datum *b)
{
    if (a->kind == DATUM_FLOAT)
        return a->number < b->number ? LESS : a->number == b->number ? SAME : MORE;
    int order = datum_compare(a, b);
    return order < 0 ? LESS : order == 0 ? SAME : MORE;
}

static bool are_equal(struct render *r, const struct datum *a, const struct datum *b)
{
    if (datum_is_nil(a) || datum_is_nil(b)) {
        const struct datum *other = datum_is_nil(a) ? b : a;
        return datum_is_nil(other) || (other->type && other->type->is_absent);
    }
    if (!are_alike(a, b) || a->kind == DATUM_LIST || a->kind == DATUM_MAP)
        return fail_to_compare(r, a, b);
    if (a->kind == DATUM_RECORD)
        return a == b;
    if (a->kind == DATUM_BOOL)
        return a->boolean == b->boolean;
    if (a->kind == DATUM_COMPLEX)
        return a->number == b->number && a->imaginary == b->imaginary;
    return order_of(a, b) == SAME;
}

static const struct datum *run_equal(struct render *r, struct args args)
{
    bool found = false;
    for (size_t i = 1; i < args.count && !found && !r->failed; i++)
        found = are_equal(r, args.at[0], args.at[i]);
    return datum_bool(found == (args.variant == SAME));
}

static const struct datum *run_order(struct render *r, struct args args)
{
    const struct datum *a = args.at[0];
    const struct datum *b = args.at[1];
    if (!are_alike(a, b) || (!datum_is_number(a) && a->kind != DATUM_STRING))
        return fail_to_compare(r, a, b);
    return datum_bool(order_of(a, b) & args.variant);
}

static const struct datum *run_print(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    return print_all(r, args, &out) ? render_string(r, &out) : NULL;
}

static const struct datum *run_println(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    for (size_t i = 0; i < args.count && !r->failed; i++) {
        buf_add_text(&out, i > 0 ? " " : "");
        print_datum(r, args.at[i], &out);
    }
    buf_add_char(&out, '\n');
    return render_string(r, &out);
}

static const struct datum *run_printf(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    print_format(r, args.at[0], (struct args){args.at + 1, args.count - 1}, &out);
    return render_string(r, &out);
}

/* Each escapes one character, of `size` bytes, or one byte that is not UTF-8. */
static void escape_html(const char *text, size_t size, UNUSED uint32_t code, struct buf *out)
{
    static const char special[] = "\"'&<>";
    static const char *const entities[] = {"&#34;", "&#39;", "&amp;", "&lt;", "&gt;", "\xef\xbf\xbd"};
    const char *found = strchr(special, *text);
    if (found)
        buf_add_text(out, entities[found - special]);
    else
        buf_add(out, text, size);
}

static void escape_js(const char *text, size_t size, uint32_t code, struct buf *out)
{
    if (code == '\\' || code == '\'' || code == '"')
        buf_add_char(out, '\\');
    if (code < ' ' || strchr("<>&=", *text) || (code >= 0x80 && !literal_is_printable(code)))
        buf_printf(out, "\\u%04X", code);
    else
        buf_add(out, text, size);
}

static void escape_query(const char *text, size_t size, UNUSED uint32_t code, struct buf *out)
{
    char character[5] = {0};
    memcpy(character, text, size);
    if (*text == ' ' || !*text)
        buf_add_text(out, *text ? "+" : "%00");
    else
        buf_add_url_escaped(out, character);
}

static const struct datum *run_escape(struct render *r, struct args args)
{
    static const struct datum no_value = {DATUM_STRING, sizeof "<no value>" - 1, .text = "<no value>"};
    static void (*const escapes[])(const char *, size_t, uint32_t, struct buf *) = {escape_html, escape_js,
                                                                                    escape_query};
    for (size_t i = 0; i < args.count; i++)
        args.at[i] = datum_is_nil(args.at[i]) ? &no_value : args.at[i];
    AUTO(buf_clear) struct buf text = {0};
    AUTO(buf_clear) struct buf out = {0};
    print_all(r, args, &text);
    for (size_t at = 0, size; at < text.len && render_spend(r, 2) && render_allows(r, out.len); at += size) {
        uint32_t code = 0;
        size = utf8_decode(text.data + at, text.len - at, &code);
        code = size > 0 ? code : UTF8_REPLACEMENT;
        size = MAX(size, 1);
        escapes[args.variant](text.data + at, size, code, &out);
    }
    return render_string(r, &out);
}

const struct template_function template_builtins[] = {
    {"and", "aa*", run_last, false, FUNCTION_IS_LAZY | FUNCTION_IS_QUICK},
    {"or", "aa*", run_last, true, FUNCTION_IS_LAZY | FUNCTION_IS_QUICK},
    {"not", "a", run_not, .flags = FUNCTION_IS_QUICK},
    {"call", "aa*", run_call},
    {"len", "a", run_len, .flags = FUNCTION_IS_QUICK},
    {"index", "aa*", run_index, .flags = FUNCTION_IS_QUICK},
    {"slice", "a?aaa", library_slice, .flags = FUNCTION_IS_QUICK},
    {"eq", "aaa*", run_equal, SAME},
    {"ne", "aa", run_equal, LESS | MORE},
    {"lt", "aa", run_order, LESS},
    {"le", "aa", run_order, LESS | SAME},
    {"gt", "aa", run_order, MORE},
    {"ge", "aa", run_order, MORE | SAME},
    {"print", "a*", run_print},
    {"println", "a*", run_println},
    {"printf", "sa*", run_printf},
    {"html", "a*", run_escape, 0},
    {"js", "a*", run_escape, 1},
    {"urlquery", "a*", run_escape, 2},
    {0},
};
