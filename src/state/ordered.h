/* An ordered set of pointers, as a sorted list of sorted chunks: about 12 bytes an item, and an
 * insertion moves one chunk at most. Zeroed, it is empty. */
#pragma once

#include "base/vec.h"

struct ordered_chunk {
    VEC_OF(const void *);
};

struct ordered {
    VEC(struct ordered_chunk) chunks; /* None is empty. */
    size_t len;
};

/* Good until the set changes. */
struct ordered_place {
    size_t chunk, item;
};

/* The place of the first item for which `is_before` is false. */
struct ordered_place ordered_seek(const struct ordered *set,
                                  bool (*is_before)(const void *item, const void *target),
                                  const void *target);
/* NULL at the end. */
const void *ordered_at(const struct ordered *set, struct ordered_place place);
void ordered_step(const struct ordered *set, struct ordered_place *place);

/* The caller keeps the order, by passing the place that ordered_seek gave for the item. */
void ordered_insert(struct ordered *set, struct ordered_place place, const void *item);
void ordered_replace(struct ordered *set, struct ordered_place place, const void *item);
void ordered_remove(struct ordered *set, struct ordered_place place);
void ordered_clear(struct ordered *set);
