#include "base/text.h"

#include "base/buf.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

char *text_dup(const char *text)
{
    return text ? mem_dup(text, strlen(text)) : NULL;
}

char *text_vformat(const char *format, va_list args)
{
    struct buf out = {0};
    buf_vprintf(&out, format, args);
    return buf_take(&out);
}

char *text_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    return text;
}

void text_replace(char **holder, char *text)
{
    mem_free(*holder);
    *holder = text;
}

void text_set(char **holder, const char *text)
{
    text_replace(holder, text_dup(text));
}

int text_compare(const char *a, const char *b)
{
    return strcmp(text_or_empty(a), text_or_empty(b));
}

bool text_equal(const char *a, const char *b)
{
    return text_compare(a, b) == 0;
}

bool text_equal_nocase(const char *a, const char *b)
{
    return strcasecmp(text_or_empty(a), text_or_empty(b)) == 0;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t len = strlen(text_or_empty(prefix));
    return strncmp(text_or_empty(text), text_or_empty(prefix), len) == 0 ? text_or_empty(text) + len : NULL;
}

bool path_is_within(const char *path, const char *top)
{
    const char *rest = text_after(path, top);
    return rest && (!*rest || *rest == '/');
}

bool text_starts_with(const char *text, const char *prefix)
{
    return text_after(text, prefix) != NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text_or_empty(text));
    size_t suffix_len = strlen(text_or_empty(suffix));
    return len >= suffix_len && text_equal(text_or_empty(text) + len - suffix_len, suffix);
}

char *text_lower(char *text)
{
    for (char *at = text; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

char *text_upper(char *text)
{
    for (char *at = text; at && *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return text;
}

char *text_trim(char *text)
{
    if (!text)
        return NULL;
    const char *start = text;
    while (isspace((unsigned char)*start))
        start++;
    size_t len = strlen(start);
    while (len > 0 && isspace((unsigned char)start[len - 1]))
        len--;
    memmove(text, start, len);
    text[len] = '\0';
    return text;
}

static bool has_only(const char *text, const char *allowed)
{
    return !text_is_empty(text) && text[strspn(text, allowed)] == '\0';
}

bool text_to_int(const char *text, int64_t *out)
{
    if (!has_only(text, "+-0123456789"))
        return false;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno != 0 || *end)
        return false;
    *out = number;
    return true;
}

bool text_to_uint(const char *text, uint64_t *out)
{
    if (!has_only(text, "0123456789"))
        return false;
    errno = 0;
    unsigned long long number = strtoull(text, NULL, 10);
    if (errno != 0)
        return false;
    *out = number;
    return true;
}

bool text_to_float(const char *text, double *out)
{
    if (!has_only(text, "+-.eE0123456789"))
        return false;
    char *end;
    double number = strtod(text, &end);
    if (*end || !isfinite(number))
        return false;
    *out = number;
    return true;
}

bool text_to_bool(const char *text, bool *out)
{
    static const char *const spellings[] = {"0", "1", "f", "t", "false", "true"};
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        if (text_equal_nocase(text, spellings[i])) {
            *out = i % 2 == 1;
            return true;
        }
    }
    return false;
}

enum {
    SUGGESTION_MAX_BYTES = 64
};

/* Edits between two short words, where swapping neighbours is one edit and case is free. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    uint8_t cost[SUGGESTION_MAX_BYTES + 1][SUGGESTION_MAX_BYTES + 1];
    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            int best = (int)(i + j);
            if (i > 0 && j > 0) {
                best = cost[i - 1][j - 1] + (strncasecmp(a + i - 1, b + j - 1, 1) != 0);
                best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_len][b_len];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    size_t word_len = strlen(text_or_empty(suggestion->word));
    size_t name_len = strlen(text_or_empty(name));
    if (word_len == 0 || name_len == 0 || MAX(word_len, name_len) > SUGGESTION_MAX_BYTES)
        return;
    size_t distance = edit_distance(suggestion->word, word_len, name, name_len);
    size_t tolerated = word_len <= 4 ? 1 : MIN(2 + word_len / 12, 3);
    if (distance <= tolerated && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

void strlist_add(struct strlist *list, const char *text)
{
    vec_push(list, text_dup(text_or_empty(text)));
}

bool strlist_has(const struct strlist *list, const char *text)
{
    vec_each (item, list)
        if (text_equal(*item, text))
            return true;
    return false;
}

bool strlist_equal(const struct strlist *a, const struct strlist *b)
{
    if (a->len != b->len)
        return false;
    for (size_t i = 0; i < a->len; i++)
        if (!text_equal(a->items[i], b->items[i]))
            return false;
    return true;
}

void strlist_add_all(struct strlist *list, const struct strlist *more)
{
    vec_each (item, more)
        strlist_add(list, *item);
}

static int compare_items(const void *a, const void *b)
{
    return text_compare(*(char *const *)a, *(char *const *)b);
}

void strlist_sort(struct strlist *list)
{
    vec_sort(list, compare_items);
}

void strlist_sort_unique(struct strlist *list)
{
    strlist_sort(list);
    size_t kept = 0;
    for (size_t i = 0; i < list->len; i++) {
        if (kept > 0 && text_equal(list->items[kept - 1], list->items[i]))
            mem_free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->len = kept;
}

void strlist_split(struct strlist *list, const char *text, char separator)
{
    if (text_is_empty(text))
        return;
    for (;;) {
        const char *end = strchrnul(text, separator);
        vec_push(list, mem_dup(text, (size_t)(end - text)));
        if (!*end)
            return;
        text = end + 1;
    }
}

char *strlist_join(const struct strlist *list, const char *separator)
{
    struct buf out = {0};
    vec_each (item, list) {
        if (item != list->items)
            buf_add_text(&out, separator);
        buf_add_text(&out, *item);
    }
    return buf_take(&out);
}

void strlist_clear(struct strlist *list)
{
    vec_each (item, list)
        mem_free(*item);
    vec_clear(list);
}

const char *strmap_get(const struct strmap *map, const char *key)
{
    char *const *value = map_find(map, key);
    return value ? text_or_empty(*value) : NULL;
}

void strmap_set(struct strmap *map, const char *key, const char *value)
{
    text_set(map_put(map, key), text_or_empty(value));
}

void strmap_setf(struct strmap *map, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *value = text_vformat(format, args);
    va_end(args);
    text_replace(map_put(map, key), value);
}

void strmap_set_all(struct strmap *map, const struct strmap *more)
{
    vec_each (entry, more)
        strmap_set(map, entry->key, entry->value);
}

void strmap_remove(struct strmap *map, const char *key)
{
    char **value = map_find(map, key);
    if (value)
        mem_free(*value);
    map_remove(map, key);
}

void strmap_clear(struct strmap *map)
{
    vec_each (entry, map)
        mem_free(entry->value);
    map_clear(map);
}

bool wildcard_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL, *retry_at = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry_at = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry_at;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}
