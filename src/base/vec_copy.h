/* Copies a long VEC in one step. */
#pragma once

#include "base/vec.h"

#include <string.h>

/* Into an empty one. The items are copied as they are, with nothing that they own. */
#define vec_copy(to, from) \
    ((to)->items = vec_items_copy((from)->items, (to)->len = (from)->len, sizeof *(to)->items))

/* With the capacity that a VEC of that length has. */
static inline void *vec_items_copy(const void *items, size_t len, size_t item_size)
{
    size_t capacity = 1;
    while (capacity < len)
        capacity *= 2;
    return len ? memcpy(mem_resize(NULL, capacity, item_size), items, len * item_size) : NULL;
}
