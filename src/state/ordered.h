/* An ordered set of pointers, as a sorted list of sorted chunks: about 23 bytes an item, and an
 * insertion moves one chunk at most. Zeroed, it is empty.
 *
 * In a large set, reading an item misses the cache. So each has a rank beside it, such as the first bytes
 * of its key: a lower rank comes first, and only items of equal rank are ever read to be compared. */
#pragma once

#include "base/vec.h"

struct ordered_entry {
    uint64_t rank;
    const void *item;
};

struct ordered_chunk {
    VEC_OF(struct ordered_entry);
    struct ordered_entry last;
};

struct ordered {
    VEC(struct ordered_chunk) chunks; /* None is empty. */
    size_t len;
};

/* Good until the set changes. */
struct ordered_place {
    size_t chunk, item;
};

/* The place of the first item that has a higher rank, or has this one and `is_before` is false for it. */
struct ordered_place ordered_seek(const struct ordered *set, uint64_t rank,
                                  bool (*is_before)(const void *item, const void *target),
                                  const void *target);
/* Finds an item that is in the set by its address, and reads none. False if too many share its rank. */
bool ordered_spot(const struct ordered *set, struct ordered_entry entry, struct ordered_place *place);
/* Whether a place, which may come from another set, is that of this item. */
bool ordered_has_at(const struct ordered *set, struct ordered_place place, const void *item);
/* NULL at the end. */
const void *ordered_at(const struct ordered *set, struct ordered_place place);
void ordered_step(const struct ordered *set, struct ordered_place *place);

/* The caller keeps the order, by passing the place that ordered_seek gave for the item. */
void ordered_insert(struct ordered *set, struct ordered_place place, struct ordered_entry entry);
void ordered_replace(struct ordered *set, struct ordered_place place, const void *item);
void ordered_remove(struct ordered *set, struct ordered_place place);
/* Into an empty set. */
void ordered_copy(struct ordered *to, const struct ordered *from);
void ordered_clear(struct ordered *set);
