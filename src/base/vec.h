/* Growable arrays, and maps kept as arrays sorted by key. Zeroed, both are empty.
 *
 * The capacity is implied (the length, rounded up to a power of two), which keeps every list in
 * a record at two words. So never point `items` at memory that these macros did not allocate and
 * then add to it. Adding or removing moves the items: do not hold pointers to them meanwhile. */
#pragma once

#include "base/mem.h"

/* The members of a named list type: `struct ports { VEC_OF(struct port); };` */
#define VEC_OF(type) \
    type *items;     \
    size_t len
#define VEC(type)     \
    struct {          \
        VEC_OF(type); \
    }

/* Each returns a pointer to a new, zeroed item. */
#define vec_insert(vec, at) \
    ((__typeof__((vec)->items))vec_open_slot(&(vec)->items, &(vec)->len, sizeof *(vec)->items, at))
#define vec_add(vec) vec_insert(vec, (vec)->len)

#define vec_push(vec, ...)                                 \
    do {                                                   \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__); \
        *vec_add(vec) = pushed_;                           \
    } while (0)

/* These release nothing that the items own. */
#define vec_remove(vec, at) vec_close_slot((vec)->items, &(vec)->len, sizeof *(vec)->items, at)
#define vec_clear(vec) free_vec(vec)

/* Declares `item`, a pointer to each item in turn. */
#define vec_each(item, vec) \
    for (__typeof__(&*(vec)->items) item = (vec)->items; item && item < (vec)->items + (vec)->len; item++)

#define vec_sort(vec, compare) \
    ((vec)->len > 1 ? qsort((vec)->items, (vec)->len, sizeof *(vec)->items, compare) : (void)0)

/* The members of a named map type. The map owns its keys. Walk it with vec_each. */
#define MAP_OF(type) \
    struct {         \
        char *key;   \
        type value;  \
    } * items;       \
    size_t len
#define MAP(type)     \
    struct {          \
        MAP_OF(type); \
    }

/* A pointer to the key's value, or NULL. */
#define map_find(map, name) \
    ((__typeof__(&(map)->items->value))map_find_value((map)->items, (map)->len, sizeof *(map)->items, name))

/* A pointer to the key's value, which is zeroed if the key is new. */
#define map_put(map, name) \
    ((__typeof__(&(map)->items->value))map_put_value(&(map)->items, &(map)->len, sizeof *(map)->items, name))

/* Both free keys, but nothing that the values own. */
#define map_remove(map, name) map_remove_key((map)->items, &(map)->len, sizeof *(map)->items, name)
#define map_clear(map) (map_free_keys((map)->items, (map)->len, sizeof *(map)->items), free_vec(map))

/* What every VEC and MAP looks like, for code that is told the item size. */
struct any_vec {
    char *items;
    size_t len;
} __attribute__((may_alias));

/* For AUTO on a VEC whose items own nothing. */
void free_vec(void *vec);

void *vec_open_slot(void *items_holder, size_t *len, size_t item_size, size_t at);
void vec_close_slot(void *items, size_t *len, size_t item_size, size_t at);
void *map_find_value(const void *items, size_t len, size_t item_size, const char *key);
void *map_put_value(void *items_holder, size_t *len, size_t item_size, const char *key);
void map_remove_key(void *items, size_t *len, size_t item_size, const char *key);
void map_free_keys(void *items, size_t len, size_t item_size);
