#include "lang/hcl/term.h"

#include "base/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Fewer than a long double holds, so that 0.1 + 0.2 prints as 0.3. */
enum {
    SIGNIFICANT_DIGITS = 18
};

const struct term term_null = {.kind = TERM_NULL, .weight = sizeof(struct term)};

const struct term *term_bool(bool value)
{
    static const struct term no = {.kind = TERM_BOOL, .weight = sizeof(struct term), .boolean = false};
    static const struct term yes = {.kind = TERM_BOOL, .weight = sizeof(struct term), .boolean = true};
    return value ? &yes : &no;
}

static struct term *term_new(struct arena *arena, enum term_kind kind, size_t len)
{
    struct term *term = ARENA_NEW(arena, struct term);
    term->kind = kind;
    term->len = len;
    term->weight = sizeof *term;
    return term;
}

const struct term *term_number(struct arena *arena, long double number)
{
    struct term *term = term_new(arena, TERM_NUMBER, 0);
    term->number = number;
    return term;
}

const struct term *term_string(struct arena *arena, const char *text, size_t len)
{
    struct term *term = term_new(arena, TERM_STRING, len);
    term->text = arena_text(arena, text, len);
    term->weight += len;
    return term;
}

const struct term *term_text(struct arena *arena, const char *text)
{
    return term_string(arena, text, strlen(text_or_empty(text)));
}

static void weigh(struct term *collection)
{
    collection->depth = 1;
    for (size_t i = 0; i < collection->len; i++) {
        collection->depth = MAX(collection->depth, collection->items[i]->depth + 1);
        collection->weight += collection->items[i]->weight;
        if (collection->keys)
            collection->weight += strlen(collection->keys[i]);
    }
}

int term_compare_items(const void *a, const void *b)
{
    return term_compare(*(const struct term *const *)a, *(const struct term *const *)b);
}

const struct term *term_sequence(struct arena *arena, enum term_kind kind, const struct terms *items)
{
    struct term *term = term_new(arena, kind, items->len);
    const struct term **copy = (const struct term **)arena_alloc(arena, items->len, sizeof *copy);
    for (size_t i = 0; i < items->len; i++)
        copy[i] = items->items[i];
    if (kind == TERM_SET) {
        qsort((void *)copy, items->len, sizeof *copy, term_compare_items);
        term->len = 0;
        for (size_t i = 0; i < items->len; i++)
            if (i == 0 || term_compare(copy[term->len - 1], copy[i]) != 0)
                copy[term->len++] = copy[i];
    }
    term->items = copy;
    weigh(term);
    return term;
}

void term_pairs_add(struct term_pairs *pairs, const char *key, const struct term *value)
{
    vec_push(pairs, (struct term_pair){key, value, pairs->len});
}

static int compare_pairs(const void *a, const void *b)
{
    const struct term_pair *first = a;
    const struct term_pair *second = b;
    int order = strcmp(first->key, second->key);
    return order != 0 ? order : COMPARE(first->position, second->position);
}

void term_pairs_sort(struct term_pairs *pairs)
{
    vec_sort(pairs, compare_pairs);
}

const struct term *term_mapping(struct arena *arena, enum term_kind kind, struct term_pairs *pairs)
{
    term_pairs_sort(pairs);
    struct term *term = term_new(arena, kind, 0);
    const struct term **items = (const struct term **)arena_alloc(arena, pairs->len, sizeof *items);
    const char **keys = (const char **)arena_alloc(arena, pairs->len, sizeof *keys);
    vec_each (pair, pairs) {
        if (term->len == 0 || strcmp(keys[term->len - 1], pair->key) != 0)
            keys[term->len++] = pair->key;
        items[term->len - 1] = pair->value;
    }
    term->items = items;
    term->keys = keys;
    weigh(term);
    return term;
}

void terms_add_items(struct terms *terms, const struct term *collection)
{
    for (size_t i = 0; i < collection->len; i++)
        vec_push(terms, collection->items[i]);
}

static int compare_key(const void *key, const void *item)
{
    return strcmp(key, *(const char *const *)item);
}

const struct term *term_get(const struct term *mapping, const char *key)
{
    const char *const *found = (const char *const *)bsearch(key, (const void *)mapping->keys, mapping->len,
                                                            sizeof *mapping->keys, compare_key);
    return found ? mapping->items[found - mapping->keys] : NULL;
}

int term_compare(const struct term *a, const struct term *b)
{
    if (a->kind != b->kind || a->kind == TERM_NULL)
        return COMPARE(b->kind, a->kind);
    if (a->kind == TERM_BOOL)
        return COMPARE(a->boolean, b->boolean);
    if (a->kind == TERM_NUMBER)
        return COMPARE(a->number, b->number);
    if (a->kind == TERM_STRING)
        return strcmp(a->text, b->text);
    for (size_t i = 0; i < a->len && i < b->len; i++) {
        int order = a->keys ? strcmp(a->keys[i], b->keys[i]) : 0;
        if (order == 0)
            order = term_compare(a->items[i], b->items[i]);
        if (order != 0)
            return order;
    }
    return COMPARE(a->len, b->len);
}

const char *term_kind_name(const struct term *term)
{
    static const char *const names[] = {
        [TERM_NULL] = "null",       [TERM_BOOL] = "a bool",      [TERM_NUMBER] = "a number",
        [TERM_STRING] = "a string", [TERM_TUPLE] = "a list",     [TERM_LIST] = "a list",
        [TERM_SET] = "a set",       [TERM_OBJECT] = "an object", [TERM_MAP] = "a map",
    };
    return names[term->kind];
}

bool term_number_is_whole(long double number, int64_t *out)
{
    if (!(number >= -0x1p63L && number < 0x1p63L))
        return false;
    *out = (int64_t)number;
    return (long double)*out == number;
}

struct value term_to_value(const struct term *term)
{
    struct value value = {0};
    int64_t whole;
    if (term->kind == TERM_BOOL) {
        value = (struct value){.kind = VALUE_BOOL, .boolean = term->boolean};
    } else if (term->kind == TERM_NUMBER && term_number_is_whole(term->number, &whole)) {
        value = (struct value){.kind = VALUE_INT, .integer = whole};
    } else if (term->kind == TERM_NUMBER) {
        value = (struct value){.kind = VALUE_FLOAT, .number = (double)term->number};
    } else if (term->kind == TERM_STRING) {
        value = value_of_string(term->text);
    } else if (term_is_sequence(term)) {
        value = (struct value){.kind = VALUE_LIST, .list = {0}};
        for (size_t i = 0; i < term->len; i++)
            value_append(&value, term_to_value(term->items[i]));
    } else if (term_is_mapping(term)) {
        value = (struct value){.kind = VALUE_OBJECT, .object = {0}};
        for (size_t i = 0; i < term->len; i++)
            value_set(&value, term->keys[i], term_to_value(term->items[i]));
    }
    return value;
}

bool term_parse_number(const char *text, size_t len, long double *out)
{
    AUTO(free_text) char *copy = mem_dup(text, len);
    if (len == 0 || strspn(copy, "0123456789+-.eE") != len)
        return false;
    char *end;
    long double number = strtold(copy, &end);
    if (*end || !(fabsl(number) <= DBL_MAX))
        return false;
    *out = number;
    return true;
}

/* Writes "d.ddde+x" with the digits that are worth showing. */
static void format_scientific(long double number, char *text, size_t size)
{
    if ((long double)(double)number != number) {
        snprintf(text, size, "%.*Le", SIGNIFICANT_DIGITS - 1, number);
        return;
    }
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, size, "%.*e", digits - 1, (double)number);
        if (strtod(text, NULL) == (double)number)
            return;
    }
}

void term_format_number(long double number, struct buf *out)
{
    int64_t whole;
    if (term_number_is_whole(number, &whole)) {
        buf_add_int(out, whole);
        return;
    }
    if (number < 0)
        buf_add_char(out, '-');
    number = fabsl(number);
    if (number < 0x1p64L && number == floorl(number)) {
        buf_add_uint(out, (uint64_t)number);
        return;
    }
    char text[SIGNIFICANT_DIGITS + 16];
    format_scientific(number, text, sizeof text);
    char *exponent = strchr(text, 'e');
    long before_point = strtol(exponent + 1, NULL, 10) + 1;
    text[1] = text[0];
    const char *digits = text + 1;
    long count = exponent - digits;
    while (count > 1 && digits[count - 1] == '0')
        count--;

    if (before_point <= 0) {
        buf_add_text(out, "0.");
        buf_add_repeated(out, '0', (size_t)-before_point);
        buf_add(out, digits, (size_t)count);
    } else if (before_point >= count) {
        buf_add(out, digits, (size_t)count);
        buf_add_repeated(out, '0', (size_t)(before_point - count));
    } else {
        buf_printf(out, "%.*s.%.*s", (int)before_point, digits, (int)(count - before_point),
                   digits + before_point);
    }
}
