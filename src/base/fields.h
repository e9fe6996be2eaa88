/* Field tables: a struct is described once, and JSON, HCL, defaults, copying, freeing and
 * comparing all walk that description.
 *
 *     #define AT(member) offsetof(struct service, member)
 *     static const struct field service_fields[] = {
 *         {"Name", "name", &type_string, AT(name), .flags = FIELD_INTERPOLATED},
 *         {"Provider", "provider", &type_string, AT(provider), .fallback = "consul"},
 *         {"Checks", "check", LIST_OF(&type_check), AT(checks), .flags = FIELD_BLOCK},
 *         {0},
 *     };
 *     #undef AT
 *     const struct type type_service = STRUCT_TYPE(struct service, service_fields);
 *
 * Zeroed memory is a valid, empty value of every type. A NULL string is the empty string. Members
 * that have no row are left alone by everything here. */
#pragma once

#include "base/buf.h"
#include "base/nanos.h"
#include "base/text.h"
#include "base/value.h"

enum type_kind {
    TYPE_BOOL,     /* bool */
    TYPE_INT,      /* int64_t */
    TYPE_UINT,     /* uint64_t */
    TYPE_FLOAT,    /* double */
    TYPE_DURATION, /* nanos. JSON has a number, or for type_duration_text "1m30s"; both are read. */
    TYPE_TIME,     /* nanos since 1970, as RFC 3339 */
    TYPE_STRING,   /* char * */
    TYPE_BYTES,    /* struct buf, as base64 */
    TYPE_ENUM,     /* a C enum, as one of `names` */
    TYPE_VALUE,    /* struct value */
    TYPE_STRUCT,   /* `fields`, in place */
    TYPE_POINTER,  /* an owned pointer to one `element`, or NULL */
    TYPE_SHARED,   /* a counted reference to a record (base/record.h) of type `element`, or NULL */
    TYPE_LIST,     /* VEC of `element` */
    TYPE_MAP,      /* MAP of `element` */
};

struct type {
    enum type_kind kind;
    size_t size;
    const struct field *fields;
    const struct type *element;
    const char *const *names; /* Ends with NULL. */
    bool tracks_unset;        /* The struct has `uint64_t unset`, at `unset_offset`. */
    size_t unset_offset;
};

enum field_flag {
    /* Leaving it out differs from giving 0, false or "". Decoders note its absence in the struct's
     * `unset` bits, and it encodes as null until it is given, inherited or defaulted. In a struct
     * that code built, `unset` is 0: every field counts as given. */
    FIELD_OPTIONAL = 1 << 0,

    FIELD_OMIT_EMPTY = 1 << 1,    /* JSON has no key for it while it is empty. */
    FIELD_NULL_IF_EMPTY = 1 << 2, /* JSON has null for an empty one. */
    FIELD_INLINE = 1 << 3,        /* A struct whose fields appear, in JSON, as its parent's. */
    FIELD_INTERNAL = 1 << 4, /* Stored, and sent between agents; the public API neither shows nor takes it. */
    FIELD_NOT_STORED = 1 << 5,   /* Shown by the public API only. */
    FIELD_NOT_COMPARED = 1 << 6, /* Bookkeeping, which type_equal ignores. */
    FIELD_ALIAS = 1 << 7, /* Another spelling of an earlier row's member: read, and otherwise skipped. */

    FIELD_BLOCK = 1 << 8,     /* HCL writes it as a block, or as several for a list or a map of structs. */
    FIELD_LABEL = 1 << 9,     /* HCL takes it from the label of the enclosing block. */
    FIELD_REQUIRED = 1 << 10, /* HCL must give it. */

    FIELD_INTERPOLATED = 1 << 11, /* The node expands ${...} in the strings under it. */
    FIELD_DESTRUCTIVE = 1 << 12,  /* A change to it replaces the allocation. */
};

struct field {
    const char *json_name; /* Required: the row without one ends the table. */
    const char *hcl_name;  /* NULL when HCL cannot set it. */
    const struct type *type;
    size_t offset;
    unsigned flags;
    /* The default, as a user would write it ("5s", "true", "consul"); JSON for anything but a scalar.
     * It applies to an optional field that is unset, and to any other that is empty. */
    const char *fallback;
};

#define STRUCT_TYPE(c_type, table)                                     \
    {                                                                  \
        .kind = TYPE_STRUCT, .size = sizeof(c_type), .fields = (table) \
    }
/* For a struct with FIELD_OPTIONAL rows, which must be among its first 64. */
#define STRUCT_TYPE_WITH_UNSET(c_type, table)                                                 \
    {                                                                                         \
        .kind = TYPE_STRUCT, .size = sizeof(c_type), .fields = (table), .tracks_unset = true, \
        .unset_offset = offsetof(c_type, unset)                                               \
    }
/* The names go in the order of the enum, which counts from 0. */
#define ENUM_TYPE(...)                                                         \
    {                                                                          \
        .kind = TYPE_ENUM, .size = sizeof(int), .names = (const char *const[]) \
        {                                                                      \
            __VA_ARGS__, NULL                                                  \
        }                                                                      \
    }
#define LIST_OF(item) \
    (&(const struct type){.kind = TYPE_LIST, .size = sizeof(struct any_vec), .element = (item)})
#define MAP_TO(item) \
    (&(const struct type){.kind = TYPE_MAP, .size = sizeof(struct any_vec), .element = (item)})
#define POINTER_TO(item) \
    (&(const struct type){.kind = TYPE_POINTER, .size = sizeof(void *), .element = (item)})
#define SHARED(item) (&(const struct type){.kind = TYPE_SHARED, .size = sizeof(void *), .element = (item)})

extern const struct type type_bool, type_int, type_uint, type_float, type_duration, type_duration_text,
    type_time, type_string, type_bytes, type_value, type_strlist, type_strmap;

/* Frees what the value owns, and zeroes it. */
void type_clear(const struct type *type, void *value);
/* The same, and then frees the value itself, which may be NULL. */
void type_free(const struct type *type, void *value);
/* A deep copy, over whatever `to` held. */
void type_copy(const struct type *type, void *to, const void *from);
/* A deep copy on the heap. NULL stays NULL. */
void *type_dup(const struct type *type, const void *from);
bool type_equal(const struct type *type, const void *a, const void *b);
/* 0, false, "", no items, NULL, or a struct of such. */
bool type_is_empty(const struct type *type, const void *value);

/* Defines `name`, for AUTO(name) on a struct held by value. */
#define DEFINE_CLEAR(name, c_type, type)               \
    static inline void name(__typeof__(c_type) *value) \
    {                                                  \
        type_clear(&(type), value);                    \
    }

/* Sets a scalar from the text that a user would write. False when the text does not fit the type. */
bool type_parse_text(const struct type *type, const char *text, void *value);
/* The reverse. Adds nothing for a type that is no scalar. */
void type_format_text(const struct type *type, const void *value, struct buf *out);
/* What to ask a user for: "a whole number", "one of \"a\", \"b\"". */
void type_describe(const struct type *type, struct buf *out);
const char *enum_name(const struct type *type, int value);

/* Calls `visit` on every string under the value that a row marks with `flag` (on every string, for 0). */
void type_visit_strings(const struct type *type, void *value, unsigned flag,
                        void (*visit)(char **text, void *context), void *context);

/* Gives every field under the value its fallback where that applies, and leaves nothing unset. */
void type_apply_defaults(const struct type *type, void *value);
/* Copies to `child` the optional fields that it leaves unset and `parent` gives. One level only. */
void fields_inherit(const struct type *type, void *child, const void *parent);

/* Declares `field`, each row of a struct type in turn. */
#define fields_each(field, type) for (const struct field *field = (type)->fields; field->json_name; field++)

static inline void *field_in(const void *object, const struct field *field)
{
    return (char *)object + field->offset;
}

/* Marks every optional field unset, as a decoder does before it starts on a struct. */
void fields_mark_unset(const struct type *type, void *object);
/* `member` points into `object`: field_is_unset(&type_group, group, &group->count). */
bool field_is_unset(const struct type *type, const void *object, const void *member);
void field_mark_given(const struct type *type, void *object, const void *member);

/* Lists and maps, for code that has only their type. Adding gives a zeroed item; for a map, it
 * gives the existing one if the key has one. */
size_t collection_len(const void *collection);
void *collection_item(const struct type *type, const void *collection, size_t at);
const char *collection_key(const struct type *type, const void *map, size_t at);
void *collection_add(const struct type *type, void *collection, const char *key);

/* The target of a TYPE_POINTER or TYPE_SHARED value, or NULL. */
void *pointer_target(const void *value);
/* Replaces it with a new, empty one. */
void *pointer_create(const struct type *type, void *value);
