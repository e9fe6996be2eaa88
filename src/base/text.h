/* Strings, and lists and maps of them. Everywhere here, NULL reads as the empty string. */
#pragma once

#include "base/vec.h"

#include <stdarg.h>

static inline const char *text_or(const char *text, const char *fallback)
{
    return text && *text ? text : fallback;
}

static inline const char *text_or_empty(const char *text)
{
    return text ? text : "";
}

static inline bool text_is_empty(const char *text)
{
    return !text || !*text;
}

/* NULL stays NULL. */
char *text_dup(const char *text);
char *text_format(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *text_vformat(const char *format, va_list args) PRINTF(1, 0) __attribute__((returns_nonnull));
/* Both free what `holder` held. The first copies `text`; the second takes it. */
void text_set(char **holder, const char *text);
void text_replace(char **holder, char *text);

int text_compare(const char *a, const char *b);
bool text_equal(const char *a, const char *b);
bool text_equal_nocase(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* What follows `prefix`, or NULL when the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
/* Whether `path` is `top`, or goes on from it with a "/". Neither is normalized. */
bool path_is_within(const char *path, const char *top);

/* A "*" in the pattern stands for any text, even none. Neither may be NULL. */
bool wildcard_matches(const char *pattern, const char *text);

/* These change ASCII in place and return `text`. */
char *text_lower(char *text);
char *text_upper(char *text);
char *text_trim(char *text);

/* The whole text must be a decimal number in range. `out` is written only on success. */
bool text_to_int(const char *text, int64_t *out);
bool text_to_uint(const char *text, uint64_t *out);
bool text_to_float(const char *text, double *out);
/* 1, t, true, 0, f or false, in any case. */
bool text_to_bool(const char *text, bool *out);

/* Finds the closest of several names to a misspelt one: set `word`, offer each, read `best`.
 * `best` stays NULL when none is close. It points at the name that was offered. */
struct suggestion {
    const char *word;
    const char *best;
    size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *name);

struct strlist {
    VEC_OF(char *);
};

void strlist_add(struct strlist *list, const char *text);
bool strlist_has(const struct strlist *list, const char *text);
bool strlist_equal(const struct strlist *a, const struct strlist *b);
void strlist_add_all(struct strlist *list, const struct strlist *more);
void strlist_sort(struct strlist *list);
/* Sorts, and drops repeats. */
void strlist_sort_unique(struct strlist *list);
/* Adds each piece, empty ones too. An empty text has no pieces. */
void strlist_split(struct strlist *list, const char *text, char separator);
char *strlist_join(const struct strlist *list, const char *separator);
void strlist_clear(struct strlist *list);

struct strmap {
    MAP_OF(char *);
};

/* NULL only when the key is absent. */
const char *strmap_get(const struct strmap *map, const char *key);
void strmap_set(struct strmap *map, const char *key, const char *value);
void strmap_setf(struct strmap *map, const char *key, const char *format, ...) PRINTF(3, 4);
void strmap_set_all(struct strmap *map, const struct strmap *more);
void strmap_remove(struct strmap *map, const char *key);
void strmap_clear(struct strmap *map);
