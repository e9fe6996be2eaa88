/* Reading an agent's JSON by paths such as "JobSummary.Children.Dead". Whatever is missing, or of another
 * kind, reads as empty, so a command also works against an agent of another release. */
#pragma once

#include "base/nanos.h"
#include "base/value.h"

/* Never NULL: a missing value is a null one. The path "" is the value itself. */
const struct value *value_at(const struct value *value, const char *path);
const char *text_at(const struct value *value, const char *path);
int64_t int_at(const struct value *value, const char *path);
double float_at(const struct value *value, const char *path);
bool bool_at(const struct value *value, const char *path);
/* From nanoseconds or RFC 3339; 0 for none. */
nanos time_at(const struct value *value, const char *path);

struct value_items {
    VEC_OF(const struct value);
} __attribute__((may_alias));
struct value_members {
    VEC_OF(const struct value_member);
} __attribute__((may_alias));

/* For vec_each. Borrowed. */
const struct value_items *items_at(const struct value *value, const char *path);
const struct value_members *members_at(const struct value *value, const char *path);

/* The strings of a list, as one that the caller frees. */
char *joined_at(const struct value *value, const char *path, const char *separator);

/* The item of a list whose member `key` is that text, or a null value. */
const struct value *item_with(const struct value *list, const char *key, const char *text);
/* Puts the newest first, by CreateIndex. */
void sort_newest_first(struct value *list);

/* Returned by value, to be passed on at once: int_text(n).text */
struct short_text {
    char text[48];
};

struct short_text int_text(int64_t number);
