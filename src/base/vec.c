#include "base/vec.h"

#include <assert.h>
#include <string.h>

void free_vec(void *vec)
{
    struct any_vec *any = vec;
    mem_free(any->items);
    *any = (struct any_vec){0};
}

void *vec_open_slot(void *items_holder, size_t *len, size_t item_size, size_t at)
{
    assert(at <= *len);
    char *items;
    memcpy(&items, items_holder, sizeof items);
    if ((*len & (*len - 1)) == 0) {
        items = mem_resize(items, *len ? *len * 2 : 1, item_size);
        memcpy(items_holder, &items, sizeof items);
    }
    char *slot = items + at * item_size;
    memmove(slot + item_size, slot, (*len - at) * item_size);
    ++*len;
    return memset(slot, 0, item_size);
}

void vec_close_slot(void *items, size_t *len, size_t item_size, size_t at)
{
    assert(at < *len);
    char *slot = (char *)items + at * item_size;
    --*len;
    memmove(slot, slot + item_size, (*len - at) * item_size);
}

static char **key_at(const void *items, size_t item_size, size_t at)
{
    return (char **)(void *)((char *)items + at * item_size);
}

/* Sets `at` to where the key is, or would be. */
static bool map_search(const void *items, size_t len, size_t item_size, const char *key, size_t *at)
{
    size_t low = 0;
    size_t high = len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(*key_at(items, item_size, middle), key ? key : "");
        if (order == 0) {
            *at = middle;
            return true;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *at = low;
    return false;
}

void *map_find_value(const void *items, size_t len, size_t item_size, const char *key)
{
    size_t at;
    return map_search(items, len, item_size, key, &at) ? key_at(items, item_size, at) + 1 : NULL;
}

void *map_put_value(void *items_holder, size_t *len, size_t item_size, const char *key)
{
    void *items;
    memcpy(&items, items_holder, sizeof items);
    size_t at;
    if (map_search(items, *len, item_size, key, &at))
        return key_at(items, item_size, at) + 1;

    char **slot = vec_open_slot(items_holder, len, item_size, at);
    *slot = mem_dup(key, key ? strlen(key) : 0);
    return slot + 1;
}

void map_remove_key(void *items, size_t *len, size_t item_size, const char *key)
{
    size_t at;
    if (!map_search(items, *len, item_size, key, &at))
        return;
    mem_free(*key_at(items, item_size, at));
    vec_close_slot(items, len, item_size, at);
}

void map_free_keys(void *items, size_t len, size_t item_size)
{
    for (size_t i = 0; i < len; i++)
        mem_free(*key_at(items, item_size, i));
}
