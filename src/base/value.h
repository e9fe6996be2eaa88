/* Data of no fixed shape, as JSON has it: a driver's `config`, for one. Zeroed, a value is null.
 * A value owns all that is in it. Copy, compare, encode and decode it through `type_value`. */
#pragma once

#include "base/vec.h"

enum value_kind {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_OBJECT
};

struct value_member;

struct value {
    enum value_kind kind;
    union {
        bool boolean;
        int64_t integer;
        double number;
        char *string;
        VEC(struct value) list;
        VEC(struct value_member) object; /* Sorted by key, so the map_ macros work on it. */
    };
};

struct value_member {
    char *key;
    struct value value;
};

/* Copies the text. */
struct value value_of_string(const char *text);

/* NULL when the member is missing, or `object` is NULL or no object. */
const struct value *value_get(const struct value *object, const char *key);
/* NULL unless the member is a string. */
const char *value_get_string(const struct value *object, const char *key);

/* Both take `item`, and turn a null into an object or a list first. */
void value_set(struct value *object, const char *key, struct value item);
void value_append(struct value *list, struct value item);

struct value value_copy(const struct value *value);
/* 1 and 1.0 are equal. */
bool value_equal(const struct value *a, const struct value *b);
void value_clear(struct value *value);
