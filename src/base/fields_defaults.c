/* Which optional fields were given, and what the others become. */
#include "base/fields.h"

#include "base/json.h"

#include <assert.h>
#include <string.h>

static uint64_t *unset_bits(const struct type *type, const void *object)
{
    return (uint64_t *)(void *)((char *)object + type->unset_offset);
}

/* The bit of the first row that describes the member, or 0 when that row is not optional. */
static uint64_t bit_of(const struct type *type, const void *object, const void *member)
{
    if (!type->tracks_unset)
        return 0;
    fields_each (field, type)
        if (field_in(object, field) == member)
            return field->flags & FIELD_OPTIONAL ? UINT64_C(1) << (field - type->fields) : 0;
    return 0;
}

void fields_mark_unset(const struct type *type, void *object)
{
    fields_each (field, type) {
        if (field->flags & FIELD_ALIAS)
            continue;
        if (field->flags & FIELD_OPTIONAL) {
            assert(type->tracks_unset && field - type->fields < 64);
            *unset_bits(type, object) |= UINT64_C(1) << (field - type->fields);
        }
        if (field->type->kind == TYPE_STRUCT)
            fields_mark_unset(field->type, field_in(object, field));
    }
}

bool field_is_unset(const struct type *type, const void *object, const void *member)
{
    return type->tracks_unset && *unset_bits(type, object) != 0 &&
           (*unset_bits(type, object) & bit_of(type, object, member)) != 0;
}

void field_mark_given(const struct type *type, void *object, const void *member)
{
    if (type->tracks_unset)
        *unset_bits(type, object) &= ~bit_of(type, object, member);
}

void fields_inherit(const struct type *type, void *child, const void *parent)
{
    if (!parent)
        return;
    fields_each (field, type) {
        void *member = field_in(child, field);
        if (field_is_unset(type, child, member) && !field_is_unset(type, parent, field_in(parent, field))) {
            type_copy(field->type, member, field_in(parent, field));
            field_mark_given(type, child, member);
        }
    }
}

static void apply_fallback(const struct field *field, void *member)
{
    if (!type_parse_text(field->type, field->fallback, member) &&
        json_decode(field->type, field->fallback, strlen(field->fallback), 0, member, NULL) < 0)
        abort(); /* The table itself is wrong. */
}

static void apply_struct_defaults(const struct type *type, void *object)
{
    fields_each (field, type) {
        if (field->flags & FIELD_ALIAS)
            continue;
        void *member = field_in(object, field);
        if (field->fallback && (field->flags & FIELD_OPTIONAL ? field_is_unset(type, object, member)
                                                              : type_is_empty(field->type, member)))
            apply_fallback(field, member);
        type_apply_defaults(field->type, member);
    }
    if (type->tracks_unset)
        *unset_bits(type, object) = 0;
}

void type_apply_defaults(const struct type *type, void *value)
{
    if (type->kind == TYPE_STRUCT) {
        apply_struct_defaults(type, value);
    } else if (type->kind == TYPE_POINTER && pointer_target(value)) {
        type_apply_defaults(type->element, pointer_target(value));
    } else if (type->kind == TYPE_LIST || type->kind == TYPE_MAP) {
        for (size_t i = 0; i < collection_len(value); i++)
            type_apply_defaults(type->element, collection_item(type, value, i));
    }
}
