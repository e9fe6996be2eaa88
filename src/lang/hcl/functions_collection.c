#include "lang/hcl/functions.h"

#include <string.h>

enum {
    RANGE_MAX = 1024
};

static struct terms items_of(const struct term *collection, size_t start, size_t end)
{
    return (struct terms){(const struct term **)collection->items + start, end - start};
}

static struct terms arguments_of(const struct call *call)
{
    return (struct terms){(const struct term **)call->args, call->count};
}

/* For the functions that take a list of one type. */
static const struct term *as_list(const struct call *call, const struct term *sequence)
{
    struct terms items = items_of(sequence, 0, sequence->len);
    return call_unified(call, TERM_LIST, &items);
}

static enum term_kind ordered_kind(const struct term *sequence)
{
    return sequence->kind == TERM_TUPLE ? TERM_TUPLE : TERM_LIST;
}

static const struct term *run_chunklist(const struct call *call)
{
    const struct term *list = as_list(call, call->args[0]);
    if (call_int(call, 1) < 0)
        return call_fail(call, "the size must not be negative");
    if (!list)
        return NULL;
    size_t size = call_int(call, 1) == 0 ? list->len : (size_t)call_int(call, 1);
    AUTO(free_vec) struct terms chunks = {0};
    for (size_t at = 0; at < list->len; at += size) {
        struct terms chunk = items_of(list, at, MIN(at + size, list->len));
        vec_push(&chunks, term_sequence(call->arena, TERM_LIST, &chunk));
    }
    return term_sequence(call->arena, TERM_LIST, &chunks);
}

static const struct term *run_coalesce(const struct call *call)
{
    struct terms arguments = arguments_of(call);
    const struct term *list = call_unified(call, TERM_LIST, &arguments);
    for (size_t i = 0; list && i < list->len; i++)
        if (list->items[i]->kind != TERM_NULL)
            return list->items[i];
    return list ? call_fail(call, "every argument is null") : NULL;
}

static const struct term *run_coalescelist(const struct call *call)
{
    for (size_t i = 0; i < call->count; i++)
        if (call->args[i]->kind != TERM_NULL && call->args[i]->kind != TERM_LIST &&
            call->args[i]->kind != TERM_TUPLE)
            return call_fail(call, "argument %zu: expected a list, found %s", i + 1,
                             term_kind_name(call->args[i]));
    for (size_t i = 0; i < call->count; i++)
        if (call->args[i]->len > 0)
            return call->args[i];
    return call_fail(call, "every list is empty");
}

static const struct term *run_compact(const struct call *call)
{
    const struct term *type = type_collection(call->arena, TERM_LIST, type_primitive(TERM_STRING));
    const struct term *list = eval_convert(call->eval, call->args[0], type, call->expr->span, "compact()");
    if (!list)
        return NULL;
    AUTO(free_vec) struct terms kept = {0};
    for (size_t i = 0; i < list->len; i++)
        if (list->items[i]->len > 0)
            vec_push(&kept, list->items[i]);
    return term_sequence(call->arena, TERM_LIST, &kept);
}

static const struct term *run_concat(const struct call *call)
{
    AUTO(free_vec) struct terms items = {0};
    bool all_lists = true;
    for (size_t i = 0; i < call->count; i++) {
        if (call->args[i]->kind == TERM_SET)
            return call_fail(call, "argument %zu: expected a list, found a set", i + 1);
        all_lists = all_lists && call->args[i]->kind == TERM_LIST;
        terms_add_items(&items, call->args[i]);
    }
    if (all_lists && type_unify(call->arena, &items))
        return call_unified(call, TERM_LIST, &items);
    return term_sequence(call->arena, TERM_TUPLE, &items);
}

static const struct term *run_contains(const struct call *call)
{
    for (size_t i = 0; i < call->args[0]->len; i++)
        if (term_compare(call->args[0]->items[i], call->args[1]) == 0)
            return term_bool(true);
    return term_bool(false);
}

/* The item's index in the set, or -1. */
static ptrdiff_t set_find(const struct term *set, const struct term *item)
{
    const struct term *const *found = (const struct term *const *)bsearch(
        (const void *)&item, (const void *)set->items, set->len, sizeof *set->items, term_compare_items);
    return found ? found - set->items : -1;
}

static const struct term *run_distinct(const struct call *call)
{
    const struct term *list = as_list(call, call->args[0]);
    if (!list)
        return NULL;
    struct terms items = items_of(list, 0, list->len);
    const struct term *set = term_sequence(call->arena, TERM_SET, &items);
    AUTO(free_memory) bool *seen = mem_alloc(set->len, sizeof *seen);
    AUTO(free_vec) struct terms kept = {0};
    vec_each (item, &items) {
        ptrdiff_t at = set_find(set, *item);
        if (!seen[at])
            vec_push(&kept, *item);
        seen[at] = true;
    }
    return term_sequence(call->arena, TERM_LIST, &kept);
}

static const struct term *run_element(const struct call *call)
{
    const struct term *list = call->args[0];
    if (list->kind == TERM_SET || list->len == 0)
        return call_fail(call, "cannot take an item of %s",
                         list->kind == TERM_SET ? "a set" : "an empty list");
    if (call_int(call, 1) < 0)
        return call_fail(call, "the index must not be negative");
    return list->items[(size_t)call_int(call, 1) % list->len];
}

static void flatten(const struct term *sequence, struct terms *out)
{
    for (size_t i = 0; i < sequence->len; i++) {
        if (term_is_sequence(sequence->items[i]))
            flatten(sequence->items[i], out);
        else
            vec_push(out, sequence->items[i]);
    }
}

static const struct term *run_flatten(const struct call *call)
{
    AUTO(free_vec) struct terms items = {0};
    flatten(call->args[0], &items);
    return term_sequence(call->arena, TERM_TUPLE, &items);
}

/* NULL when the key is of the wrong type or names no item. */
static const struct term *item_at(const struct term *collection, const struct term *key)
{
    int64_t at;
    if (term_is_mapping(collection))
        return key->kind == TERM_STRING ? term_get(collection, key->text) : NULL;
    bool valid = term_is_sequence(collection) && key->kind == TERM_NUMBER &&
                 term_number_is_whole(key->number, &at) && at >= 0 && (size_t)at < collection->len;
    return valid ? collection->items[at] : NULL;
}

/* Nomad documents a search for a value, but looks up a key, and files that work rely on the latter. */
static const struct term *run_index(const struct call *call)
{
    const struct term *item = item_at(call->args[0], call->args[1]);
    return item ? item : call_fail(call, "the second argument is not an index of the first");
}

static const struct term *run_keys(const struct call *call)
{
    const struct term *mapping = call->args[0];
    AUTO(free_vec) struct terms keys = {0};
    for (size_t i = 0; i < mapping->len; i++)
        vec_push(&keys, term_text(call->arena, mapping->keys[i]));
    return term_sequence(call->arena, mapping->kind == TERM_MAP ? TERM_LIST : TERM_TUPLE, &keys);
}

static const struct term *run_values(const struct call *call)
{
    struct terms items = items_of(call->args[0], 0, call->args[0]->len);
    return term_sequence(call->arena, call->args[0]->kind == TERM_MAP ? TERM_LIST : TERM_TUPLE, &items);
}

static const struct term *run_length(const struct call *call)
{
    const struct term *term = call->args[0];
    if (term_is_collection(term))
        return term_number(call->arena, (long double)term->len);
    return call_fail(call, "expected a list, set or map, found %s%s", term_kind_name(term),
                     term->kind == TERM_STRING ? "; use strlen()" : "");
}

static const struct term *run_lookup(const struct call *call)
{
    const struct term *mapping = call->args[0];
    const struct term *found = term_get(mapping, call->args[1]->text);
    if (found || mapping->kind != TERM_MAP || mapping->len == 0 || term_is_collection(mapping->items[0]) ||
        call->args[2]->kind == TERM_NULL)
        return found ? found : call->args[2];
    return eval_convert(call->eval, call->args[2], type_primitive(mapping->items[0]->kind), call->expr->span,
                        "the default of lookup()");
}

static const struct term *run_merge(const struct call *call)
{
    AUTO(free_vec) struct term_pairs pairs = {0};
    bool all_maps = call->count > 0;
    for (size_t i = 0; i < call->count; i++) {
        const struct term *mapping = call->args[i];
        if (mapping->kind != TERM_NULL && !term_is_mapping(mapping))
            return call_fail(call, "argument %zu: expected a map, found %s", i + 1, term_kind_name(mapping));
        all_maps = all_maps && mapping->kind == TERM_MAP;
        for (size_t at = 0; at < mapping->len; at++)
            term_pairs_add(&pairs, mapping->keys[at], mapping->items[at]);
    }
    vec_each (pair, &pairs)
        all_maps = all_maps && pair->value->kind == pairs.items[0].value->kind;
    return term_mapping(call->arena, all_maps ? TERM_MAP : TERM_OBJECT, &pairs);
}

static const struct term *run_range(const struct call *call)
{
    if (call->count > 3)
        return call_fail(call, "takes 1 to 3 arguments, not %zu", call->count);
    long double start = call->count > 1 ? call->args[0]->number : 0;
    long double end = call->args[call->count > 1]->number;
    long double step = call->count == 3 ? call->args[2]->number : end < start ? -1 : 1;
    if (step == 0 || (step > 0 ? end < start : end > start))
        return call_fail(call, "the step must lead from the start toward the limit");
    AUTO(free_vec) struct terms items = {0};
    for (;;) {
        long double number = start + step * (long double)items.len;
        if (step > 0 ? number >= end : number <= end)
            return call_spend(call, items.len) ? term_sequence(call->arena, TERM_LIST, &items) : NULL;
        if (items.len == RANGE_MAX)
            return call_fail(call, "the range has more than the limit of %d numbers", RANGE_MAX);
        vec_push(&items, term_number(call->arena, number));
    }
}

/* Nomad documents this for lists, but reverses a string. Both work here. */
static const struct term *run_reverse(const struct call *call)
{
    if (!term_is_sequence(call->args[0]))
        return call_reverse_text(call);
    AUTO(free_vec) struct terms items = {0};
    for (size_t i = call->args[0]->len; i > 0; i--)
        vec_push(&items, call->args[0]->items[i - 1]);
    return term_sequence(call->arena, ordered_kind(call->args[0]), &items);
}

static const struct term *run_setunion(const struct call *call)
{
    AUTO(free_vec) struct terms items = {0};
    for (size_t i = 0; i < call->count; i++)
        terms_add_items(&items, call->args[i]);
    return call_unified(call, TERM_SET, &items);
}

static const struct term *run_setintersection(const struct call *call)
{
    const struct term *common = run_setunion(call);
    if (!common)
        return NULL;
    struct terms all = items_of(common, 0, common->len);
    const struct term *type = type_collection(call->arena, TERM_SET, type_unify(call->arena, &all));
    for (size_t i = 0; i < call->count; i++) {
        const struct term *set =
            eval_convert(call->eval, call->args[i], type, call->expr->span, "setintersection()");
        if (!set)
            return NULL;
        AUTO(free_vec) struct terms kept = {0};
        for (size_t at = 0; at < set->len; at++)
            if (set_find(common, set->items[at]) >= 0)
                vec_push(&kept, set->items[at]);
        common = term_sequence(call->arena, TERM_SET, &kept);
    }
    return common;
}

static const struct term *run_setproduct(const struct call *call)
{
    AUTO(free_vec) struct terms lists = {0};
    bool any_set = false;
    size_t total = 1;
    for (size_t i = 0; i < call->count; i++) {
        const struct term *list = as_list(call, call->args[i]);
        if (!list)
            return NULL;
        vec_push(&lists, list);
        any_set = any_set || call->args[i]->kind == TERM_SET;
        total = MIN(total * list->len, TERM_WEIGHT_MAX);
    }
    if (!call_allows(call, total * (call->count + 1) * sizeof(struct term)) ||
        !call_spend(call, total * call->count))
        return NULL;
    AUTO(free_vec) struct terms rows = {0};
    size_t weight = 0;
    for (size_t row = 0; row < total; row++) {
        AUTO(free_vec) struct terms items = {0};
        size_t stride = total;
        vec_each (list, &lists) {
            stride /= (*list)->len;
            vec_push(&items, (*list)->items[row / stride % (*list)->len]);
        }
        vec_push(&rows, term_sequence(call->arena, TERM_TUPLE, &items));
        weight += rows.items[row]->weight;
    }
    return call_allows(call, weight) ? term_sequence(call->arena, any_set ? TERM_SET : TERM_LIST, &rows)
                                     : NULL;
}

static const struct term *run_slice(const struct call *call)
{
    const struct term *list = call->args[0];
    int64_t start = call_int(call, 1);
    int64_t end = call_int(call, 2);
    if (list->kind == TERM_SET)
        return call_fail(call, "a set has no order to slice by");
    if (start < 0 || start > end || (size_t)end > list->len)
        return call_fail(call, "the indexes must be in order, and from 0 to the length, %zu", list->len);
    struct terms items = items_of(list, (size_t)start, (size_t)end);
    return call_spend(call, items.len) ? term_sequence(call->arena, list->kind, &items) : NULL;
}

static const struct term *run_sort(const struct call *call)
{
    AUTO(free_vec) struct terms items = {0};
    terms_add_items(&items, call->args[0]);
    vec_sort(&items, term_compare_items);
    return term_sequence(call->arena, TERM_LIST, &items);
}

static const struct term *run_zipmap(const struct call *call)
{
    const struct term *keys = call->args[0];
    const struct term *values = call->args[1];
    if (keys->len != values->len)
        return call_fail(call, "there are %zu keys but %zu values", keys->len, values->len);
    AUTO(free_vec) struct term_pairs pairs = {0};
    for (size_t i = 0; i < keys->len; i++)
        term_pairs_add(&pairs, keys->items[i]->text, values->items[i]);
    return term_mapping(call->arena, values->kind == TERM_LIST ? TERM_MAP : TERM_OBJECT, &pairs);
}

static const struct term *run_can(const struct call *call)
{
    return term_bool(eval_quietly(call->eval, call->expr->first));
}

/* When all fail, the last one's error is the one shown. */
static const struct term *run_try(const struct call *call)
{
    const struct expr *argument = call->expr->first;
    for (; argument->next; argument = argument->next) {
        const struct term *term = eval_quietly(call->eval, argument);
        if (term)
            return term;
    }
    return eval_expr(call->eval, argument);
}

static const struct term *run_convert(const struct call *call)
{
    const struct term *term = eval_expr(call->eval, call->expr->first);
    const struct term *type = eval_type(call->eval, call->expr->first->next);
    if (!term || !type)
        return NULL;
    return term->kind == TERM_NULL ? term
                                   : eval_convert(call->eval, term, type, call->expr->span, "convert()");
}

const struct function collection_functions[] = {
    {"can", "z", run_can, FUNCTION_LAZY},
    {"chunklist", "li", run_chunklist},
    {"coalesce", "zz*", run_coalesce},
    {"coalescelist", "zz*", run_coalescelist, FUNCTION_SHALLOW},
    {"compact", "l", run_compact},
    {"concat", "ll*", run_concat},
    {"contains", "la", run_contains},
    {"convert", "zz", run_convert, FUNCTION_LAZY},
    {"distinct", "l", run_distinct},
    {"element", "li", run_element, FUNCTION_SHALLOW},
    {"flatten", "l", run_flatten},
    {"index", "aa", run_index, FUNCTION_SHALLOW},
    {"keys", "m", run_keys},
    {"length", "a", run_length, FUNCTION_SHALLOW},
    {"lookup", "msz", run_lookup, FUNCTION_SHALLOW},
    {"merge", "z*", run_merge},
    {"range", "nn*", run_range},
    {"reverse", "a", run_reverse},
    {"setintersection", "ll*", run_setintersection},
    {"setproduct", "lll*", run_setproduct},
    {"setunion", "ll*", run_setunion},
    {"slice", "lii", run_slice, FUNCTION_SHALLOW},
    {"sort", "L", run_sort},
    {"try", "zz*", run_try, FUNCTION_LAZY},
    {"values", "m", run_values},
    {"zipmap", "Ll", run_zipmap},
    {0},
};
