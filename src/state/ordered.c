#include "state/ordered.h"

enum {
    CHUNK_MAX = 256
};

struct ordered_place ordered_seek(const struct ordered *set,
                                  bool (*is_before)(const void *item, const void *target), const void *target)
{
    struct ordered_place place = {0};
    for (size_t end = set->chunks.len; place.chunk < end;) {
        size_t middle = (place.chunk + end) / 2;
        const struct ordered_chunk *chunk = &set->chunks.items[middle];
        if (is_before(chunk->items[chunk->len - 1], target))
            place.chunk = middle + 1;
        else
            end = middle;
    }
    if (place.chunk == set->chunks.len)
        return place;

    const struct ordered_chunk *chunk = &set->chunks.items[place.chunk];
    for (size_t end = chunk->len - 1; place.item < end;) {
        size_t middle = (place.item + end) / 2;
        if (is_before(chunk->items[middle], target))
            place.item = middle + 1;
        else
            end = middle;
    }
    return place;
}

const void *ordered_at(const struct ordered *set, struct ordered_place place)
{
    return place.chunk < set->chunks.len ? set->chunks.items[place.chunk].items[place.item] : NULL;
}

void ordered_step(const struct ordered *set, struct ordered_place *place)
{
    if (++place->item == set->chunks.items[place->chunk].len)
        *place = (struct ordered_place){.chunk = place->chunk + 1};
}

static void split(struct ordered *set, size_t at)
{
    struct ordered_chunk *upper = vec_insert(&set->chunks, at + 1);
    struct ordered_chunk *lower = upper - 1;
    for (size_t i = CHUNK_MAX / 2; i < lower->len; i++)
        vec_push(upper, lower->items[i]);
    lower->len = CHUNK_MAX / 2;
}

void ordered_insert(struct ordered *set, struct ordered_place place, const void *item)
{
    if (set->chunks.len == 0) {
        vec_add(&set->chunks);
    } else if (place.chunk == set->chunks.len) {
        place.chunk--;
        place.item = set->chunks.items[place.chunk].len;
    }
    struct ordered_chunk *chunk = &set->chunks.items[place.chunk];
    *vec_insert(chunk, place.item) = item;
    set->len++;
    if (chunk->len == CHUNK_MAX)
        split(set, place.chunk);
}

void ordered_replace(struct ordered *set, struct ordered_place place, const void *item)
{
    set->chunks.items[place.chunk].items[place.item] = item;
}

void ordered_remove(struct ordered *set, struct ordered_place place)
{
    struct ordered_chunk *chunk = &set->chunks.items[place.chunk];
    vec_remove(chunk, place.item);
    set->len--;
    if (chunk->len == 0) {
        vec_clear(chunk);
        vec_remove(&set->chunks, place.chunk);
    }
}

void ordered_clear(struct ordered *set)
{
    vec_each (chunk, &set->chunks)
        vec_clear(chunk);
    vec_clear(&set->chunks);
    set->len = 0;
}
