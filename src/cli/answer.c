#include "cli/answer.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct value nothing = {.list = {0}};

const struct value *value_at(const struct value *value, const char *path)
{
    while (value && *path) {
        size_t len = strcspn(path, ".");
        AUTO(free_text) char *key = mem_dup(path, len);
        value = value_get(value, key);
        path += len + (path[len] == '.');
    }
    return value ? value : &nothing;
}

const char *text_at(const struct value *value, const char *path)
{
    value = value_at(value, path);
    return value->kind == VALUE_STRING ? value->string : "";
}

double float_at(const struct value *value, const char *path)
{
    value = value_at(value, path);
    if (value->kind == VALUE_INT)
        return (double)value->integer;
    return value->kind == VALUE_FLOAT ? value->number : 0;
}

int64_t int_at(const struct value *value, const char *path)
{
    value = value_at(value, path);
    if (value->kind == VALUE_FLOAT && value->number > -9e18 && value->number < 9e18)
        return (int64_t)value->number;
    return value->kind == VALUE_INT ? value->integer : 0;
}

bool bool_at(const struct value *value, const char *path)
{
    value = value_at(value, path);
    return value->kind == VALUE_BOOL && value->boolean;
}

nanos time_at(const struct value *value, const char *path)
{
    nanos time = int_at(value, path);
    time_parse(text_at(value, path), &time);
    return time;
}

static const void *collection_at(const struct value *value, const char *path, enum value_kind kind)
{
    value = value_at(value, path);
    return &(value->kind == kind ? value : &nothing)->list;
}

const struct value_items *items_at(const struct value *value, const char *path)
{
    return collection_at(value, path, VALUE_LIST);
}

const struct value_members *members_at(const struct value *value, const char *path)
{
    return collection_at(value, path, VALUE_OBJECT);
}

char *joined_at(const struct value *value, const char *path, const char *separator)
{
    AUTO(strlist_clear) struct strlist texts = {0};
    vec_each (item, items_at(value, path))
        strlist_add(&texts, text_at(item, ""));
    return strlist_join(&texts, separator);
}

const struct value *item_with(const struct value *list, const char *key, const char *text)
{
    vec_each (item, items_at(list, ""))
        if (text_equal(text_at(item, key), text))
            return item;
    return &nothing;
}

static int compare_newest_first(const void *a, const void *b)
{
    int order = COMPARE(int_at(b, "CreateIndex"), int_at(a, "CreateIndex"));
    return order ? order : strcmp(text_at(a, "ID"), text_at(b, "ID"));
}

void sort_newest_first(struct value *list)
{
    if (list->kind == VALUE_LIST)
        vec_sort(&list->list, compare_newest_first);
}

struct short_text int_text(int64_t number)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64, number);
    return out;
}
