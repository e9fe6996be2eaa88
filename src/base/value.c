#include "base/value.h"

#include "base/text.h"

#include <assert.h>

struct value value_of_string(const char *text)
{
    return (struct value){.kind = VALUE_STRING, .string = text_dup(text_or_empty(text))};
}

const struct value *value_get(const struct value *object, const char *key)
{
    return object && object->kind == VALUE_OBJECT ? map_find(&object->object, key) : NULL;
}

const char *value_get_string(const struct value *object, const char *key)
{
    const struct value *member = value_get(object, key);
    return member && member->kind == VALUE_STRING ? member->string : NULL;
}

void value_set(struct value *object, const char *key, struct value item)
{
    if (object->kind == VALUE_NULL)
        *object = (struct value){.kind = VALUE_OBJECT, .object = {0}};
    assert(object->kind == VALUE_OBJECT);
    struct value *member = map_put(&object->object, key);
    value_clear(member);
    *member = item;
}

void value_append(struct value *list, struct value item)
{
    if (list->kind == VALUE_NULL)
        *list = (struct value){.kind = VALUE_LIST, .list = {0}};
    assert(list->kind == VALUE_LIST);
    vec_push(&list->list, item);
}

struct value value_copy(const struct value *value)
{
    struct value copy = {.kind = value->kind, .list = {0}};
    if (value->kind == VALUE_STRING) {
        copy.string = text_dup(value->string);
    } else if (value->kind == VALUE_LIST) {
        vec_each (item, &value->list)
            vec_push(&copy.list, value_copy(item));
    } else if (value->kind == VALUE_OBJECT) {
        vec_each (member, &value->object)
            vec_push(&copy.object, (struct value_member){text_dup(member->key), value_copy(&member->value)});
    } else {
        copy = *value;
    }
    return copy;
}

static bool lists_equal(const struct value *a, const struct value *b)
{
    if (a->list.len != b->list.len)
        return false;
    for (size_t i = 0; i < a->list.len; i++)
        if (!value_equal(&a->list.items[i], &b->list.items[i]))
            return false;
    return true;
}

static bool objects_equal(const struct value *a, const struct value *b)
{
    if (a->object.len != b->object.len)
        return false;
    for (size_t i = 0; i < a->object.len; i++)
        if (!text_equal(a->object.items[i].key, b->object.items[i].key) ||
            !value_equal(&a->object.items[i].value, &b->object.items[i].value))
            return false;
    return true;
}

bool value_equal(const struct value *a, const struct value *b)
{
    if (a->kind == VALUE_FLOAT && b->kind == VALUE_INT)
        return a->number == (double)b->integer;
    if (a->kind == VALUE_INT && b->kind == VALUE_FLOAT)
        return (double)a->integer == b->number;
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case VALUE_NULL:
        return true;
    case VALUE_BOOL:
        return a->boolean == b->boolean;
    case VALUE_INT:
        return a->integer == b->integer;
    case VALUE_FLOAT:
        return a->number == b->number;
    case VALUE_STRING:
        return text_equal(a->string, b->string);
    case VALUE_LIST:
        return lists_equal(a, b);
    case VALUE_OBJECT:
        return objects_equal(a, b);
    }
    abort();
}

void value_clear(struct value *value)
{
    if (value->kind == VALUE_STRING) {
        mem_free(value->string);
    } else if (value->kind == VALUE_LIST) {
        vec_each (item, &value->list)
            value_clear(item);
        vec_clear(&value->list);
    } else if (value->kind == VALUE_OBJECT) {
        vec_each (member, &value->object)
            value_clear(&member->value);
        map_clear(&value->object);
    }
    *value = (struct value){.list = {0}};
}
