#include "base/json.h"

static void write_value(struct json_writer *writer, const struct value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
        json_null(writer);
        break;
    case VALUE_BOOL:
        json_bool(writer, value->boolean);
        break;
    case VALUE_INT:
        json_int(writer, value->integer);
        break;
    case VALUE_FLOAT:
        json_float(writer, value->number);
        break;
    case VALUE_STRING:
        json_string(writer, value->string);
        break;
    case VALUE_LIST:
        json_begin_array(writer);
        vec_each (item, &value->list)
            write_value(writer, item);
        json_end_array(writer);
        break;
    case VALUE_OBJECT:
        json_begin_object(writer);
        vec_each (member, &value->object)
            write_value(json_key(writer, member->key), &member->value);
        json_end_object(writer);
        break;
    }
}

static void write_member(struct json_writer *writer, const struct type *type, const void *object,
                         const struct field *field)
{
    bool internal = writer->flags & JSON_INTERNAL;
    const void *member = field_in(object, field);
    if (field->flags & (FIELD_ALIAS | (internal ? FIELD_NOT_STORED : FIELD_INTERNAL)))
        return;
    if (field->flags & FIELD_INLINE) {
        json_write_members(writer, field->type, member);
        return;
    }
    bool minds_empty = internal || field->flags & (FIELD_OMIT_EMPTY | FIELD_NULL_IF_EMPTY);
    bool empty = minds_empty && type_is_empty(field->type, member);
    if (empty && (internal || field->flags & FIELD_OMIT_EMPTY))
        return;
    json_key(writer, field->json_name);
    if (empty || (field->flags & FIELD_OPTIONAL && field_is_unset(type, object, member)))
        json_null(writer);
    else
        json_write(writer, field->type, member);
}

void json_write_members(struct json_writer *writer, const struct type *type, const void *object)
{
    fields_each (field, type)
        write_member(writer, type, object, field);
}

void json_write_chosen(struct json_writer *writer, const struct type *type, const void *object, bool keep,
                       const char *const *names)
{
    fields_each (field, type) {
        const char *const *name = names;
        while (*name && !text_equal(*name, field->json_name))
            name++;
        if ((*name != NULL) == keep)
            write_member(writer, type, object, field);
    }
}

static void write_collection(struct json_writer *writer, const struct type *type, const void *collection)
{
    bool is_map = type->kind == TYPE_MAP;
    (is_map ? json_begin_object : json_begin_array)(writer);
    for (size_t i = 0; i < collection_len(collection); i++) {
        if (is_map)
            json_key(writer, collection_key(type, collection, i));
        json_write(writer, type->element, collection_item(type, collection, i));
    }
    (is_map ? json_end_object : json_end_array)(writer);
}

void json_write(struct json_writer *writer, const struct type *type, const void *value)
{
    if (!value) {
        json_null(writer);
        return;
    }
    switch (type->kind) {
    case TYPE_BOOL:
        json_bool(writer, *(const bool *)value);
        break;
    case TYPE_INT:
    case TYPE_DURATION:
        if (type == &type_duration_text)
            json_string(writer, duration_text(*(const nanos *)value).text);
        else
            json_int(writer, *(const int64_t *)value);
        break;
    case TYPE_UINT:
        json_uint(writer, *(const uint64_t *)value);
        break;
    case TYPE_FLOAT:
        json_float(writer, *(const double *)value);
        break;
    case TYPE_TIME:
        json_string(writer, time_text(*(const nanos *)value).text);
        break;
    case TYPE_STRING:
        json_string(writer, *(char *const *)value);
        break;
    case TYPE_BYTES:
        json_base64(writer, ((const struct buf *)value)->data, ((const struct buf *)value)->len);
        break;
    case TYPE_ENUM:
        json_string(writer, enum_name(type, *(const int *)value));
        break;
    case TYPE_VALUE:
        write_value(writer, value);
        break;
    case TYPE_STRUCT:
        json_begin_object(writer);
        json_write_members(writer, type, value);
        json_end_object(writer);
        break;
    case TYPE_POINTER:
    case TYPE_SHARED:
        json_write(writer, type->element, pointer_target(value));
        break;
    case TYPE_LIST:
    case TYPE_MAP:
        write_collection(writer, type, value);
        break;
    }
}

void json_encode(const struct type *type, const void *value, unsigned flags, struct buf *out)
{
    json_write(&(struct json_writer){.out = out, .flags = flags}, type, value);
}

char *json_encode_text(const struct type *type, const void *value, unsigned flags)
{
    struct buf out = {0};
    json_encode(type, value, flags, &out);
    return buf_take(&out);
}
