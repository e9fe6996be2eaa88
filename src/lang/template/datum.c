#include "lang/template/datum.h"

#include "base/text.h"

#include <string.h>

const struct datum datum_nothing = {DATUM_NOTHING};
const struct datum datum_nil = {DATUM_NIL};
const struct datum datum_empty_text = {DATUM_STRING, .text = ""};

const struct datum_type datum_int64 = {"int64"};
const struct datum_type datum_uint8 = {"uint8"};
const struct datum_type datum_strings = {"[]string"};
const struct datum_type datum_string_map = {"map[string]string", .zero = &datum_empty_text};

const struct datum *datum_bool(bool value)
{
    static const struct datum both[] = {{DATUM_BOOL}, {DATUM_BOOL, .boolean = true}};
    return &both[value];
}

struct datum *datum_new(struct arena *arena, enum datum_kind kind, const struct datum_type *type)
{
    struct datum *datum = ARENA_NEW(arena, struct datum);
    datum->kind = kind;
    datum->type = type;
    return datum;
}

struct datum *datum_int(struct arena *arena, int64_t value, const struct datum_type *type)
{
    struct datum *datum = datum_new(arena, DATUM_INT, type);
    datum->integer = value;
    return datum;
}

struct datum *datum_uint(struct arena *arena, uint64_t value, const struct datum_type *type)
{
    struct datum *datum = datum_new(arena, DATUM_UINT, type);
    datum->natural = value;
    return datum;
}

struct datum *datum_float(struct arena *arena, double value)
{
    struct datum *datum = datum_new(arena, DATUM_FLOAT, NULL);
    datum->number = value;
    return datum;
}

struct datum *datum_string(struct arena *arena, const char *text, size_t len)
{
    struct datum *datum = datum_new(arena, DATUM_STRING, NULL);
    datum->text = len > 0 ? arena_text(arena, text, len) : "";
    datum->len = (uint32_t)len;
    return datum;
}

struct datum *datum_text(struct arena *arena, const char *text)
{
    return datum_string(arena, text, text ? strlen(text) : 0);
}

static void move_parts(struct arena *arena, struct datum *datum, size_t capacity)
{
    size_t size = datum->kind == DATUM_LIST ? sizeof(void *) : sizeof(struct datum_member);
    void *parts = arena_alloc(arena, capacity, size);
    if (datum->len > 0)
        memcpy(parts, datum->members, datum->len * size);
    datum->members = parts;
    datum->capacity = capacity;
}

static void make_room(struct arena *arena, struct datum *datum)
{
    if (datum->len >= datum->capacity)
        move_parts(arena, datum, MAX(4, (size_t)datum->len * 2));
}

struct datum *datum_copy(struct arena *arena, const struct datum *datum)
{
    struct datum *copy = ARENA_NEW(arena, struct datum);
    *copy = *datum;
    if (copy->kind >= DATUM_LIST)
        move_parts(arena, copy, copy->len + 1);
    return copy;
}

void datum_append(struct arena *arena, struct datum *list, const struct datum *item)
{
    make_room(arena, list);
    list->items[list->len++] = item->kind == DATUM_NOTHING ? &datum_nil : item;
}

void datum_add(struct arena *arena, struct datum *map, const char *key, const struct datum *value)
{
    make_room(arena, map);
    map->members[map->len++] = (struct datum_member){key, value->kind == DATUM_NOTHING ? &datum_nil : value};
}

struct numbered_member {
    struct datum_member member;
    size_t position;
};

static int by_key_then_position(const void *left, const void *right)
{
    const struct numbered_member *a = left;
    const struct numbered_member *b = right;
    int order = strcmp(a->member.key, b->member.key);
    return order != 0 ? order : COMPARE(a->position, b->position);
}

void datum_sort_members(struct datum *map)
{
    size_t count = map->len;
    if (count < 2)
        return;
    AUTO(free_memory) struct numbered_member *all = mem_alloc(count, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = (struct numbered_member){map->members[i], i};
    qsort(all, count, sizeof *all, by_key_then_position);
    map->len = 0;
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || strcmp(all[i].member.key, all[i + 1].member.key) != 0)
            map->members[map->len++] = all[i].member;
}

/* Whether the key is there; and where it is, or would go. */
static bool locate(const struct datum *map, const char *key, size_t *at)
{
    size_t low = 0;
    for (size_t high = map->len; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(map->members[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *at = low;
    return low < map->len && strcmp(map->members[low].key, key) == 0;
}

size_t datum_put(struct arena *arena, struct datum *map, const char *key, const struct datum *value)
{
    size_t at;
    size_t moved = 0;
    if (!locate(map, key, &at)) {
        make_room(arena, map);
        moved = map->len++ - at;
        memmove(&map->members[at + 1], &map->members[at], moved * sizeof *map->members);
    }
    map->members[at] = (struct datum_member){key, value->kind == DATUM_NOTHING ? &datum_nil : value};
    return moved;
}

size_t datum_remove(struct datum *map, const char *key)
{
    size_t at;
    if (!locate(map, key, &at))
        return 0;
    size_t moved = --map->len - at;
    memmove(&map->members[at], &map->members[at + 1], moved * sizeof *map->members);
    return moved;
}

const struct datum *datum_get(const struct datum *datum, const char *key)
{
    size_t at;
    if (datum->kind == DATUM_MAP)
        return locate(datum, key, &at) ? datum->members[at].value : NULL;
    for (at = 0; datum->kind == DATUM_RECORD && at < datum->len; at++)
        if (strcmp(datum->members[at].key, key) == 0)
            return datum->members[at].value;
    return NULL;
}

const char *datum_get_text(const struct datum *datum, const char *key)
{
    const struct datum *member = datum_get(datum, key);
    return member && member->kind == DATUM_STRING ? member->text : "";
}

static const struct datum *collection_of_value(struct arena *arena, const struct value *value)
{
    struct datum *datum = datum_new(arena, value->kind == VALUE_LIST ? DATUM_LIST : DATUM_MAP, NULL);
    if (value->kind == VALUE_LIST)
        vec_each (item, &value->list)
            datum_append(arena, datum, datum_of_value(arena, item));
    else
        vec_each (member, &value->object)
            datum_add(arena, datum, member->key, datum_of_value(arena, &member->value));
    return datum;
}

const struct datum *datum_of_value(struct arena *arena, const struct value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
        return &datum_nothing;
    case VALUE_BOOL:
        return datum_bool(value->boolean);
    case VALUE_INT:
        return datum_int(arena, value->integer, NULL);
    case VALUE_FLOAT:
        return datum_float(arena, value->number);
    case VALUE_STRING:
        return datum_text(arena, value->string);
    case VALUE_LIST:
    case VALUE_OBJECT:
        return collection_of_value(arena, value);
    }
    abort();
}

bool datum_is_true(const struct datum *datum)
{
    if (datum->kind == DATUM_RECORD || (datum->type && datum->type->is_always_true))
        return true;
    if (datum->kind == DATUM_BOOL)
        return datum->boolean;
    if (datum->kind == DATUM_FLOAT || datum->kind == DATUM_COMPLEX)
        return datum->number != 0 || datum->imaginary != 0;
    return datum_is_integer(datum) ? datum->integer != 0 : datum->len > 0;
}

double datum_as_float(const struct datum *number)
{
    if (number->kind == DATUM_INT)
        return (double)number->integer;
    return number->kind == DATUM_UINT ? (double)number->natural : number->number;
}

int datum_compare(const struct datum *a, const struct datum *b)
{
    if (a->kind == DATUM_STRING) {
        int order = memcmp(a->text, b->text, MIN(a->len, b->len));
        return order != 0 ? COMPARE(order, 0) : COMPARE(a->len, b->len);
    }
    bool a_is_negative = a->kind == DATUM_INT && a->integer < 0;
    bool b_is_negative = b->kind == DATUM_INT && b->integer < 0;
    return a_is_negative != b_is_negative ? b_is_negative - a_is_negative : COMPARE(a->natural, b->natural);
}

static const struct {
    const char *in_go, *in_words;
} kind_names[] = {
    [DATUM_NOTHING] = {"<nil>", "no value"},
    [DATUM_NIL] = {"<nil>", "nil"},
    [DATUM_BOOL] = {"bool", "a boolean"},
    [DATUM_INT] = {"int", "an integer"},
    [DATUM_UINT] = {"uint64", "an integer"},
    [DATUM_FLOAT] = {"float64", "a float"},
    [DATUM_COMPLEX] = {"complex128", "a complex number"},
    [DATUM_STRING] = {"string", "a string"},
    [DATUM_LIST] = {"[]interface {}", "a list"},
    [DATUM_MAP] = {"map[string]interface {}", "a map"},
    [DATUM_RECORD] = {"struct", "a record"},
};

const char *datum_type_name(const struct datum *datum)
{
    return datum->type && datum->type->name ? datum->type->name : kind_names[datum->kind].in_go;
}

const char *datum_kind_name(const struct datum *datum)
{
    return kind_names[datum->kind].in_words;
}
