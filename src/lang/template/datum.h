/* The values of a template. They live in an arena, and share their parts. Only maps ever change.
 * A map can come to hold itself, so whatever walks a datum counts its depth and its steps. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/value.h"

enum datum_kind {
    DATUM_NOTHING, /* What a missing key gives: "<no value>". */
    DATUM_NIL,     /* A null inside a collection. It differs in that its fields are errors. */
    DATUM_BOOL,
    DATUM_INT,
    DATUM_UINT,
    DATUM_FLOAT,
    DATUM_COMPLEX,
    DATUM_STRING,
    DATUM_LIST,
    DATUM_MAP,    /* Members sorted by key. */
    DATUM_RECORD, /* A Go struct: members in their declared order. */
};

struct datum;
struct template_function;

/* What a Go type adds to a kind. */
struct datum_type {
    const char *name;
    const struct template_function *methods; /* The receiver is their first argument. Ends with {0}. */
    void (*describe)(const struct datum *datum, struct buf *out); /* Its String method. */
    void (*marshal)(const struct datum *datum, struct buf *out);  /* JSON has this string instead. */
    const struct datum *zero; /* What a map gives for a key that it lacks. */
    bool is_absent;           /* A nil map or slice: empty, and null in JSON. */
    bool is_always_true;
};

struct datum_member {
    const char *key;
    const struct datum *value;
};

struct datum {
    enum datum_kind kind;
    uint32_t len;                  /* Bytes, items or members. */
    const struct datum_type *type; /* NULL for the kind's usual one. */
    const struct datum *owner;     /* For its methods: what it is a part of. */
    union {
        bool boolean;
        int64_t integer;
        uint64_t natural;
        struct {
            double number, imaginary;
        };
        const char *text; /* Any bytes, followed by a NUL. */
        struct {
            union {
                const struct datum **items;
                struct datum_member *members;
            };
            size_t capacity;
        };
    };
};

extern const struct datum datum_nothing, datum_nil, datum_empty_text;
extern const struct datum_type datum_int64, datum_uint8, datum_strings, datum_string_map;

const struct datum *datum_bool(bool value);
/* With `type` NULL, Go's int. */
struct datum *datum_int(struct arena *arena, int64_t value, const struct datum_type *type);
struct datum *datum_uint(struct arena *arena, uint64_t value, const struct datum_type *type);
struct datum *datum_float(struct arena *arena, double value);
/* Both copy. */
struct datum *datum_string(struct arena *arena, const char *text, size_t len);
struct datum *datum_text(struct arena *arena, const char *text);
/* An empty list, map or record. */
struct datum *datum_new(struct arena *arena, enum datum_kind kind, const struct datum_type *type);
/* A collection's copy has its own items, or members. */
struct datum *datum_copy(struct arena *arena, const struct datum *datum);
const struct datum *datum_of_value(struct arena *arena, const struct value *value);

void datum_append(struct arena *arena, struct datum *list, const struct datum *item);
/* Adds a member at the end. Keys must last as long as the arena. A map then needs datum_sort_members. */
void datum_add(struct arena *arena, struct datum *map, const char *key, const struct datum *value);
/* Of a repeated key, the last wins. */
void datum_sort_members(struct datum *map);
/* Both return how many members they moved. */
size_t datum_put(struct arena *arena, struct datum *map, const char *key, const struct datum *value);
size_t datum_remove(struct datum *map, const char *key);
/* NULL when it lacks the member, or has none. */
const struct datum *datum_get(const struct datum *datum, const char *key);
/* Empty unless the member is a string. */
const char *datum_get_text(const struct datum *datum, const char *key);

static inline bool datum_is_nil(const struct datum *datum)
{
    return datum->kind <= DATUM_NIL;
}

static inline bool datum_is_integer(const struct datum *datum)
{
    return datum->kind == DATUM_INT || datum->kind == DATUM_UINT;
}

static inline bool datum_is_number(const struct datum *datum)
{
    return datum_is_integer(datum) || datum->kind == DATUM_FLOAT;
}

static inline bool datum_has_members(const struct datum *datum)
{
    return datum->kind >= DATUM_MAP;
}

/* Of a list, a map or a record. */
static inline const struct datum *datum_at(const struct datum *datum, size_t at)
{
    return datum->kind == DATUM_LIST ? datum->items[at] : datum->members[at].value;
}

bool datum_is_true(const struct datum *datum);
double datum_as_float(const struct datum *number);
/* Of two strings, or of two integers. */
int datum_compare(const struct datum *a, const struct datum *b);
/* As Go names it. */
const char *datum_type_name(const struct datum *datum);
/* "a string", "a list". */
const char *datum_kind_name(const struct datum *datum);
