/* The walks that every type shares: freeing, copying and comparing. */
#include "base/fields.h"

#include "base/record.h"

#include <string.h>

const struct type type_bool = {TYPE_BOOL, sizeof(bool)};
const struct type type_int = {TYPE_INT, sizeof(int64_t)};
const struct type type_uint = {TYPE_UINT, sizeof(uint64_t)};
const struct type type_float = {TYPE_FLOAT, sizeof(double)};
const struct type type_duration = {TYPE_DURATION, sizeof(nanos)};
const struct type type_duration_text = {TYPE_DURATION, sizeof(nanos)};
const struct type type_time = {TYPE_TIME, sizeof(nanos)};
const struct type type_string = {TYPE_STRING, sizeof(char *)};
const struct type type_bytes = {TYPE_BYTES, sizeof(struct buf)};
const struct type type_value = {TYPE_VALUE, sizeof(struct value)};
const struct type type_strlist = {TYPE_LIST, sizeof(struct strlist), .element = &type_string};
const struct type type_strmap = {TYPE_MAP, sizeof(struct strmap), .element = &type_string};

static size_t item_size(const struct type *type)
{
    size_t size = type->element->size;
    size_t word = sizeof(char *);
    return type->kind == TYPE_MAP ? word + (size + word - 1) / word * word : size;
}

size_t collection_len(const void *collection)
{
    return ((const struct any_vec *)collection)->len;
}

void *collection_item(const struct type *type, const void *collection, size_t at)
{
    const struct any_vec *vec = collection;
    return vec->items + at * item_size(type) + (type->kind == TYPE_MAP ? sizeof(char *) : 0);
}

const char *collection_key(const struct type *type, const void *map, size_t at)
{
    return type->kind == TYPE_MAP ? ((char **)collection_item(type, map, at))[-1] : NULL;
}

void *collection_add(const struct type *type, void *collection, const char *key)
{
    struct any_vec *vec = collection;
    if (type->kind == TYPE_MAP)
        return map_put_value(&vec->items, &vec->len, item_size(type), key);
    return vec_open_slot(&vec->items, &vec->len, item_size(type), vec->len);
}

void *pointer_target(const void *value)
{
    void *target;
    memcpy(&target, value, sizeof target);
    return target;
}

void *pointer_create(const struct type *type, void *value)
{
    type_clear(type, value);
    void *target = type->kind == TYPE_SHARED ? record_new(type->element) : mem_alloc(1, type->element->size);
    memcpy(value, &target, sizeof target);
    return target;
}

static void clear_collection(const struct type *type, struct any_vec *vec)
{
    for (size_t i = 0; i < vec->len; i++)
        type_clear(type->element, collection_item(type, vec, i));
    if (type->kind == TYPE_MAP)
        map_free_keys(vec->items, vec->len, item_size(type));
    mem_free(vec->items);
}

void type_clear(const struct type *type, void *value)
{
    switch (type->kind) {
    case TYPE_STRUCT:
        fields_each (field, type)
            type_clear(field->type, field_in(value, field));
        if (type->tracks_unset)
            memset((char *)value + type->unset_offset, 0, sizeof(uint64_t));
        return;
    case TYPE_STRING:
        mem_free(*(char **)value);
        break;
    case TYPE_BYTES:
        buf_clear(value);
        break;
    case TYPE_VALUE:
        value_clear(value);
        break;
    case TYPE_POINTER:
        type_free(type->element, pointer_target(value));
        break;
    case TYPE_SHARED:
        record_unref(pointer_target(value));
        break;
    case TYPE_LIST:
    case TYPE_MAP:
        clear_collection(type, value);
        break;
    default:
        break;
    }
    memset(value, 0, type->size);
}

void type_free(const struct type *type, void *value)
{
    if (value)
        type_clear(type, value);
    mem_free(value);
}

static void copy_into_empty(const struct type *type, void *to, const void *from)
{
    switch (type->kind) {
    case TYPE_STRING:
        *(char **)to = text_dup(*(char *const *)from);
        break;
    case TYPE_BYTES:
        buf_add(to, ((const struct buf *)from)->data, ((const struct buf *)from)->len);
        break;
    case TYPE_VALUE:
        *(struct value *)to = value_copy(from);
        break;
    case TYPE_STRUCT:
        fields_each (field, type)
            if (!(field->flags & FIELD_ALIAS))
                copy_into_empty(field->type, field_in(to, field), field_in(from, field));
        if (type->tracks_unset)
            memcpy((char *)to + type->unset_offset, (const char *)from + type->unset_offset,
                   sizeof(uint64_t));
        break;
    case TYPE_POINTER:
        if (pointer_target(from))
            copy_into_empty(type->element, pointer_create(type, to), pointer_target(from));
        break;
    case TYPE_SHARED:
        record_assign(to, pointer_target(from));
        break;
    case TYPE_LIST:
    case TYPE_MAP:
        for (size_t i = 0; i < collection_len(from); i++)
            copy_into_empty(type->element, collection_add(type, to, collection_key(type, from, i)),
                            collection_item(type, from, i));
        break;
    default:
        memcpy(to, from, type->size);
    }
}

void type_copy(const struct type *type, void *to, const void *from)
{
    if (to == from)
        return;
    type_clear(type, to);
    copy_into_empty(type, to, from);
}

void *type_dup(const struct type *type, const void *from)
{
    if (!from)
        return NULL;
    void *copy = mem_alloc(1, type->size);
    copy_into_empty(type, copy, from);
    return copy;
}

static bool structs_equal(const struct type *type, const void *a, const void *b)
{
    fields_each (field, type)
        if (!(field->flags & (FIELD_NOT_COMPARED | FIELD_ALIAS)) &&
            !type_equal(field->type, field_in(a, field), field_in(b, field)))
            return false;
    return true;
}

static bool collections_equal(const struct type *type, const void *a, const void *b)
{
    if (collection_len(a) != collection_len(b))
        return false;
    for (size_t i = 0; i < collection_len(a); i++)
        if (!text_equal(collection_key(type, a, i), collection_key(type, b, i)) ||
            !type_equal(type->element, collection_item(type, a, i), collection_item(type, b, i)))
            return false;
    return true;
}

bool type_equal(const struct type *type, const void *a, const void *b)
{
    if (a == b || !a || !b)
        return a == b;
    switch (type->kind) {
    case TYPE_STRING:
        return text_equal(*(char *const *)a, *(char *const *)b);
    case TYPE_BYTES:
        return buf_equal(a, b);
    case TYPE_VALUE:
        return value_equal(a, b);
    case TYPE_STRUCT:
        return structs_equal(type, a, b);
    case TYPE_POINTER:
    case TYPE_SHARED:
        return type_equal(type->element, pointer_target(a), pointer_target(b));
    case TYPE_LIST:
    case TYPE_MAP:
        return collections_equal(type, a, b);
    default:
        return memcmp(a, b, type->size) == 0;
    }
}

bool type_is_empty(const struct type *type, const void *value)
{
    static const char zeroes[sizeof(uint64_t)];
    switch (type->kind) {
    case TYPE_STRING:
        return text_is_empty(*(char *const *)value);
    case TYPE_BYTES:
        return ((const struct buf *)value)->len == 0;
    case TYPE_VALUE:
        return ((const struct value *)value)->kind == VALUE_NULL;
    case TYPE_STRUCT:
        fields_each (field, type)
            if (!type_is_empty(field->type, field_in(value, field)))
                return false;
        return true;
    case TYPE_LIST:
    case TYPE_MAP:
        return collection_len(value) == 0;
    default: /* With a constant size there is no call. */
        return (type->size == sizeof zeroes ? memcmp(value, zeroes, sizeof zeroes)
                                            : memcmp(value, zeroes, type->size)) == 0;
    }
}

static void visit_value_strings(struct value *value, void (*visit)(char **text, void *context), void *context)
{
    if (value->kind == VALUE_STRING) {
        visit(&value->string, context);
    } else if (value->kind == VALUE_LIST) {
        vec_each (item, &value->list)
            visit_value_strings(item, visit, context);
    } else if (value->kind == VALUE_OBJECT) {
        vec_each (member, &value->object)
            visit_value_strings(&member->value, visit, context);
    }
}

void type_visit_strings(const struct type *type, void *value, unsigned flag,
                        void (*visit)(char **text, void *context), void *context)
{
    switch (type->kind) {
    case TYPE_STRING:
        if (flag == 0 && *(char **)value)
            visit(value, context);
        break;
    case TYPE_VALUE:
        if (flag == 0)
            visit_value_strings(value, visit, context);
        break;
    case TYPE_STRUCT:
        fields_each (field, type)
            if (!(field->flags & FIELD_ALIAS))
                type_visit_strings(field->type, field_in(value, field), field->flags & flag ? 0 : flag, visit,
                                   context);
        break;
    case TYPE_POINTER:
        if (pointer_target(value))
            type_visit_strings(type->element, pointer_target(value), flag, visit, context);
        break;
    case TYPE_LIST:
    case TYPE_MAP:
        for (size_t i = 0; i < collection_len(value); i++)
            type_visit_strings(type->element, collection_item(type, value, i), flag, visit, context);
        break;
    default:
        break;
    }
}
