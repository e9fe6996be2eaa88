/* Lists, and choosing between values. */
#include "lang/template/library.h"
#include "lang/template/print.h"

#include <string.h>

static bool equal_at_depth(struct render *r, const struct datum *a, const struct datum *b, unsigned depth)
{
    if (!render_visits(r, depth))
        return false;
    if (datum_is_integer(a) && datum_is_integer(b))
        return datum_compare(a, b) == 0;
    if (datum_is_nil(a) || a->kind != b->kind || a->len != b->len)
        return datum_is_nil(a) && datum_is_nil(b);
    if (a->kind == DATUM_BOOL)
        return a->boolean == b->boolean;
    if (a->kind == DATUM_STRING)
        return render_spend(r, a->len / BYTES_PER_STEP) && datum_compare(a, b) == 0;
    if (a->kind < DATUM_STRING)
        return a->number == b->number && a->imaginary == b->imaginary;
    for (size_t i = 0; i < a->len; i++) {
        const char *key = datum_has_members(a) ? a->members[i].key : NULL;
        if (key && (!render_spend(r, strlen(key) / BYTES_PER_STEP) || strcmp(key, b->members[i].key) != 0))
            return false;
        if (!equal_at_depth(r, datum_at(a, i), datum_at(b, i), depth + 1))
            return false;
    }
    return true;
}

/* Integers of any type are equal if their values are. */
static bool library_deep_equal(struct render *r, const struct datum *a, const struct datum *b)
{
    return equal_at_depth(r, a, b, 0);
}

static bool is_among(struct render *r, const struct datum *needle, const struct datum **items, size_t count)
{
    for (size_t i = 0; i < count && !r->failed; i++)
        if (library_deep_equal(r, items[i], needle))
            return true;
    return false;
}

static bool is_in(struct render *r, const struct datum *needle, const struct datum *whole)
{
    if (whole->kind == DATUM_STRING)
        return needle->kind == DATUM_STRING && render_spend(r, whole->len / BYTES_PER_STEP) &&
               memmem(whole->text, whole->len, needle->text, needle->len);
    return whole->kind == DATUM_LIST && is_among(r, needle, whole->items, whole->len);
}

/* The variant is the needle's place among the arguments. */
static const struct datum *run_contains(struct render *r, struct args args)
{
    return datum_bool(is_in(r, args.at[args.variant], args.at[1 - args.variant]));
}

enum quantity {
    ALL,
    NOT_ALL,
    NONE,
    ANY
};

static bool satisfies(enum quantity quantity, size_t found, size_t count)
{
    return quantity <= NOT_ALL ? (found == count) == (quantity == ALL) : (found == 0) == (quantity == NONE);
}

static const struct datum *run_contains_several(struct render *r, struct args args)
{
    size_t found = 0;
    for (size_t i = 0; i < args.at[0]->len && !r->failed; i++)
        found += is_in(r, args.at[0]->items[i], args.at[1]);
    return datum_bool(satisfies(args.variant, found, args.at[0]->len));
}

static const struct datum *run_count_true(UNUSED struct render *r, struct args args)
{
    size_t found = 0;
    for (size_t i = 0; i < args.count; i++)
        found += datum_is_true(args.at[i]);
    return datum_bool(satisfies(args.variant, found, args.count));
}

static const struct datum *run_default(UNUSED struct render *r, struct args args)
{
    return args.at[args.count > 1 && datum_is_true(args.at[1])];
}

static const struct datum *run_coalesce(UNUSED struct render *r, struct args args)
{
    for (size_t i = 0; i < args.count; i++)
        if (datum_is_true(args.at[i]))
            return args.at[i];
    return &datum_nil;
}

static const struct datum *run_ternary(UNUSED struct render *r, struct args args)
{
    return args.at[!args.at[2]->boolean];
}

static const struct datum *run_fail(struct render *r, struct args args)
{
    return render_fail(r, "%.200s", args.at[0]->text);
}

static const struct datum *run_deep_equal(struct render *r, struct args args)
{
    return datum_bool(library_deep_equal(r, args.at[0], args.at[1]));
}

/* With a name before the value, whether that is its kind. */
static const struct datum *run_kind(struct render *r, struct args args)
{
    const struct datum *datum = args.at[args.count - 1];
    const char *name = datum_type_name(datum);
    if (args.variant && (datum_is_nil(datum) || datum->kind >= DATUM_LIST))
        name = datum_is_nil(datum)         ? "invalid"
               : datum->kind == DATUM_LIST ? "slice"
               : datum->kind == DATUM_MAP  ? "map"
                                           : "struct";
    return args.count == 2 ? datum_bool(text_equal(name, args.at[0]->text)) : datum_text(r->arena, name);
}

static struct datum *with_items(struct render *r, struct datum *list, const struct datum **items,
                                size_t count)
{
    list = list ? list : datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; i < count && render_spend(r, 1); i++)
        datum_append(r->arena, list, items[i]);
    return list;
}

static const struct datum *run_list(struct render *r, struct args args)
{
    return with_items(r, NULL, args.at, args.count);
}

static const struct datum *run_concat(struct render *r, struct args args)
{
    struct datum *list = with_items(r, NULL, NULL, 0);
    for (size_t i = 0; i < args.count; i++)
        with_items(r, list, args.at[i]->items, args.at[i]->len);
    return list;
}

enum end {
    FRONT,
    BACK
};

static const struct datum *run_add_item(struct render *r, struct args args)
{
    struct datum *list = with_items(r, NULL, &args.at[1], args.variant == FRONT);
    with_items(r, list, args.at[0]->items, args.at[0]->len);
    return with_items(r, list, &args.at[1], args.variant == BACK);
}

static const struct datum *run_end_item(UNUSED struct render *r, struct args args)
{
    const struct datum *list = args.at[0];
    return list->len == 0 ? &datum_nil : list->items[args.variant == FRONT ? 0 : list->len - 1];
}

static const struct datum *run_drop_item(struct render *r, struct args args)
{
    const struct datum *list = args.at[0];
    return list->len == 0 ? list : with_items(r, NULL, list->items + (args.variant == FRONT), list->len - 1);
}

static const struct datum *run_reverse(struct render *r, struct args args)
{
    struct datum *list = with_items(r, NULL, NULL, 0);
    for (size_t i = args.at[0]->len; i-- > 0;)
        datum_append(r->arena, list, args.at[0]->items[i]);
    return list;
}

enum filter {
    REPEATS,
    EMPTY_ONES,
    NAMED_ONES
};

static const struct datum *run_filter(struct render *r, struct args args)
{
    struct datum *kept = with_items(r, NULL, NULL, 0);
    for (size_t i = 0; i < args.at[0]->len && !r->failed; i++) {
        const struct datum *item = args.at[0]->items[i];
        bool drops = args.variant == REPEATS      ? is_in(r, item, kept)
                     : args.variant == EMPTY_ONES ? !datum_is_true(item)
                                                  : is_among(r, item, args.at + 1, args.count - 1);
        if (!drops)
            datum_append(r->arena, kept, item);
    }
    return kept;
}

static int by_text(const void *a, const void *b)
{
    return datum_compare(*(const struct datum *const *)a, *(const struct datum *const *)b);
}

bool library_sort(struct render *r, struct datum *strings)
{
    size_t steps = 0;
    for (size_t i = 0; i < strings->len; i++)
        steps += 10 + strings->items[i]->len / BYTES_PER_STEP;
    if (strings->len > 1 && render_spend(r, steps))
        qsort(strings->items, strings->len, sizeof(void *), by_text);
    return !r->failed;
}

/* The variant says whether to sort them. */
static const struct datum *run_to_strings(struct render *r, struct args args)
{
    struct datum *strings = datum_new(r->arena, DATUM_LIST, &datum_strings);
    for (size_t i = 0; i < args.at[0]->len; i++) {
        const struct datum *text = print_to_string(r, args.at[0]->items[i]);
        if (!text)
            return NULL;
        if (!datum_is_nil(args.at[0]->items[i]))
            datum_append(r->arena, strings, text);
    }
    return !args.variant || library_sort(r, strings) ? strings : NULL;
}

const struct template_function template_list_functions[] = {
    {"contains", "aa", run_contains, 0},
    {"in", "aa", run_contains, 1},
    {"containsAll", "la", run_contains_several, ALL},
    {"containsNotAll", "la", run_contains_several, NOT_ALL},
    {"containsNone", "la", run_contains_several, NONE},
    {"containsAny", "la", run_contains_several, ANY},
    {"sprig_all", "a*", run_count_true, ALL, FUNCTION_IS_QUICK},
    {"sprig_any", "a*", run_count_true, ANY, FUNCTION_IS_QUICK},
    {"sprig_empty", "a", run_count_true, NONE, FUNCTION_IS_QUICK},
    {"sprig_default", "aa*", run_default, .flags = FUNCTION_IS_QUICK},
    {"sprig_coalesce", "a*", run_coalesce, .flags = FUNCTION_IS_QUICK},
    {"sprig_ternary", "aab", run_ternary, .flags = FUNCTION_IS_QUICK},
    {"sprig_fail", "s", run_fail},
    {"sprig_deepEqual", "aa", run_deep_equal},
    {"sprig_typeOf", "a", run_kind, false, FUNCTION_IS_QUICK},
    {"sprig_typeIs", "sa", run_kind, false, FUNCTION_IS_QUICK},
    {"sprig_kindOf", "a", run_kind, true, FUNCTION_IS_QUICK},
    {"sprig_kindIs", "sa", run_kind, true, FUNCTION_IS_QUICK},
    {"sprig_list", "a*", run_list, .flags = FUNCTION_IS_QUICK},
    {"sprig_tuple", "a*", run_list, .flags = FUNCTION_IS_QUICK},
    {"sprig_concat", "l*", run_concat},
    {"sprig_append", "la", run_add_item, BACK, FUNCTION_IS_QUICK},
    {"sprig_push", "la", run_add_item, BACK, FUNCTION_IS_QUICK},
    {"sprig_prepend", "la", run_add_item, FRONT, FUNCTION_IS_QUICK},
    {"sprig_first", "l", run_end_item, FRONT, FUNCTION_IS_QUICK},
    {"sprig_last", "l", run_end_item, BACK, FUNCTION_IS_QUICK},
    {"sprig_rest", "l", run_drop_item, FRONT},
    {"sprig_initial", "l", run_drop_item, BACK},
    {"sprig_reverse", "l", run_reverse},
    {"sprig_slice", "l?ii", library_slice, .flags = FUNCTION_IS_QUICK},
    {"sprig_has", "al", run_contains, 0},
    {"sprig_uniq", "l", run_filter, REPEATS},
    {"sprig_compact", "l", run_filter, EMPTY_ONES},
    {"sprig_without", "la*", run_filter, NAMED_ONES},
    {"sprig_toStrings", "l", run_to_strings, false},
    {"sprig_sortAlpha", "l", run_to_strings, true},
    {0},
};
