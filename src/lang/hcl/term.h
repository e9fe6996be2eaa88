/* The values that HCL2 expressions compute. Terms are immutable, share their parts, and live in the
 * arena of one evaluation. They differ from base/value.h in telling lists, tuples and sets apart. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/json_reader.h"
#include "base/value.h"

enum {
    TERM_WEIGHT_MAX = 16 << 20
};

enum term_kind {
    TERM_NULL,
    TERM_BOOL,
    TERM_NUMBER,
    TERM_STRING,
    TERM_TUPLE,
    TERM_LIST,
    TERM_SET, /* Sorted, without repeats. */
    TERM_OBJECT,
    TERM_MAP,
};

struct term {
    enum term_kind kind;
    uint32_t depth;
    size_t len;              /* Bytes of a string, or items. */
    size_t weight;           /* About the bytes that it would take if no part were shared. */
    const struct term *type; /* Of a null or an empty collection that was converted to one; else NULL. */
    union {
        bool boolean;
        long double number; /* Holds every 64-bit integer exactly. */
        const char *text;   /* UTF-8 without a NUL, followed by one. */
        struct {
            const struct term *const *items;
            const char *const *keys; /* Of an object or a map; sorted. */
        };
    };
};

struct terms {
    VEC_OF(const struct term *);
};

struct term_pair {
    const char *key; /* Must last as long as the arena. */
    const struct term *value;
    size_t position;
};

struct term_pairs {
    VEC_OF(struct term_pair);
};

extern const struct term term_null;

const struct term *term_bool(bool value);
const struct term *term_number(struct arena *arena, long double number);
/* These copy the text, and the arrays. */
const struct term *term_string(struct arena *arena, const char *text, size_t len);
const struct term *term_text(struct arena *arena, const char *text);
const struct term *term_sequence(struct arena *arena, enum term_kind kind, const struct terms *items);
/* Sorts `pairs`. Of a repeated key, the last wins. */
const struct term *term_mapping(struct arena *arena, enum term_kind kind, struct term_pairs *pairs);

void term_pairs_add(struct term_pairs *pairs, const char *key, const struct term *value);
/* By key, and within a key in the order of adding. */
void term_pairs_sort(struct term_pairs *pairs);
void terms_add_items(struct terms *terms, const struct term *collection);

static inline bool term_is_sequence(const struct term *term)
{
    return term->kind >= TERM_TUPLE && term->kind <= TERM_SET;
}

static inline bool term_is_mapping(const struct term *term)
{
    return term->kind >= TERM_OBJECT;
}

static inline bool term_is_collection(const struct term *term)
{
    return term->kind >= TERM_TUPLE;
}

/* NULL when the mapping lacks the key. */
const struct term *term_get(const struct term *mapping, const char *key);
/* A total order, in which only terms of the same kind are equal. */
int term_compare(const struct term *a, const struct term *b);
/* The same, for sorting and searching arrays of pointers to terms. */
int term_compare_items(const void *a, const void *b);
/* "a string", "a list", "null". */
const char *term_kind_name(const struct term *term);
struct value term_to_value(const struct term *term);

/* As jsonencode() writes it. Stops early once `out` is longer than TERM_WEIGHT_MAX. */
void term_write_json(const struct term *term, struct buf *out);
/* The reader's next value, which is no array or object. On an error, the reader holds it. */
const struct term *term_read_json_scalar(struct arena *arena, struct json_reader *reader,
                                         struct buf *scratch);

/* Decimal notation, with an optional sign, fraction and exponent, in the range of a double. */
bool term_parse_number(const char *text, size_t len, long double *out);
/* In plain decimal notation, however large or small. */
void term_format_number(long double number, struct buf *out);
bool term_number_is_whole(long double number, int64_t *out);
