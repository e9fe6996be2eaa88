/* A hash table from strings to pointers, for sets too large or too busy for a MAP. Zeroed, it is
 * empty. It copies its keys and does not own its values, which are never NULL. The hash is seeded,
 * so the order of a walk differs between runs: never let a decision depend on it. */
#pragma once

#include "base/mem.h"

struct dict {
    struct dict_slot *slots;
    size_t capacity;
    size_t len;
    size_t used; /* Slots that hold a key or once did. */
};

void *dict_get(const struct dict *dict, const char *key);
/* Both return the value that the key had, or NULL. */
void *dict_put(struct dict *dict, const char *key, void *value);
void *dict_remove(struct dict *dict, const char *key);
void dict_clear(struct dict *dict);

/* Walks the values: start with `*position` 0, and stop at NULL. `key` may be NULL. Removing
 * during a walk is safe; adding is not. */
void *dict_next(const struct dict *dict, size_t *position, const char **key);

/* Declares `item`, a `type *`. */
#define dict_each(item, dict, type)                                                           \
    for (size_t position_##item = 0; position_##item != SIZE_MAX; position_##item = SIZE_MAX) \
        for (__typeof__(type) *item; (item = dict_next(dict, &position_##item, NULL));)
