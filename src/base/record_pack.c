/* Lays a record out in one block: the struct, then its lists and pointed-to values, then its strings. */
#include "base/record.h"

#include "base/slabs.h"
#include "base/value.h"

#include <assert.h>
#include <string.h>

struct extent {
    size_t values, text;
};

static size_t aligned(size_t size)
{
    return (size + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
}

/* Most fields own nothing, and this spares them a call. */
static bool may_own(const struct field *field)
{
    return field->type->kind >= TYPE_STRING && !(field->flags & FIELD_ALIAS);
}

static size_t items_size(const struct type *type, const struct any_vec *vec)
{
    return vec->len * (size_t)((char *)collection_item(type, vec, 1) - (char *)collection_item(type, vec, 0));
}

static const struct type *const content_types[] = {
    [VALUE_STRING] = &type_string,
    [VALUE_LIST] = LIST_OF(&type_value),
    [VALUE_OBJECT] = MAP_TO(&type_value),
};

/* The type of what a free-form value holds. */
static const struct type *content_type(const struct value *value)
{
    return content_types[value->kind] ? content_types[value->kind] : &type_int;
}

static void measure(const struct type *type, const void *value, struct extent *extent)
{
    switch (type->kind) {
    case TYPE_STRING:
        if (*(char *const *)value)
            extent->text += strlen(*(char *const *)value) + 1;
        break;
    case TYPE_STRUCT:
        fields_each (field, type)
            if (may_own(field))
                measure(field->type, field_in(value, field), extent);
        break;
    case TYPE_POINTER:
        if (pointer_target(value)) {
            extent->values += aligned(type->element->size);
            measure(type->element, pointer_target(value), extent);
        }
        break;
    case TYPE_LIST:
    case TYPE_MAP:
        if (collection_len(value) > 0)
            extent->values += aligned(items_size(type, value));
        for (size_t i = 0; i < collection_len(value); i++) {
            if (type->kind == TYPE_MAP)
                extent->text += strlen(collection_key(type, value, i)) + 1;
            measure(type->element, collection_item(type, value, i), extent);
        }
        break;
    case TYPE_VALUE:
        measure(content_type(value), &((const struct value *)value)->string, extent);
        break;
    default:
        assert(type->kind != TYPE_BYTES);
    }
}

/* Where the next of each goes. */
struct space {
    char *values, *text;
};

static void *move_value(struct space *space, const void *value, size_t size)
{
    void *moved = memcpy(space->values, value, size);
    space->values += aligned(size);
    return moved;
}

static void move_text(struct space *space, char **holder)
{
    if (!*holder)
        return;
    char *moved = space->text;
    space->text = stpcpy(moved, *holder) + 1;
    *holder = moved;
}

/* `value` is in the block already, and still points at what the original owns. */
static void move_owned(const struct type *type, void *value, struct space *space)
{
    struct any_vec *vec = value;
    switch (type->kind) {
    case TYPE_STRING:
        move_text(space, value);
        break;
    case TYPE_STRUCT:
        fields_each (field, type)
            if (may_own(field))
                move_owned(field->type, field_in(value, field), space);
        break;
    case TYPE_POINTER:
        if (pointer_target(value)) {
            void *target = move_value(space, pointer_target(value), type->element->size);
            memcpy(value, &target, sizeof target);
            move_owned(type->element, target, space);
        }
        break;
    case TYPE_LIST:
    case TYPE_MAP:
        vec->items = vec->len > 0 ? move_value(space, vec->items, items_size(type, vec)) : NULL;
        for (size_t i = 0; i < vec->len; i++) {
            void *item = collection_item(type, vec, i);
            if (type->kind == TYPE_MAP)
                move_text(space, (char **)item - 1);
            move_owned(type->element, item, space);
        }
        break;
    case TYPE_VALUE:
        move_owned(content_type(value), &((struct value *)value)->string, space);
        break;
    case TYPE_SHARED:
        record_ref(pointer_target(value));
        break;
    default:
        break;
    }
}

void *record_pack(const void *record)
{
    const struct type *type = ((const struct record *)record)->type;
    struct extent extent = {.values = aligned(type->size)};
    measure(type, record, &extent);
    char *block = slab_alloc(extent.values + extent.text);
    struct space space = {block, block + extent.values};
    struct record *packed = move_value(&space, record, type->size);
    packed->references = 1;
    packed->is_packed = true;
    move_owned(type, packed, &space);
    return packed;
}
