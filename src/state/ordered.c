#include "state/ordered.h"

#include "base/vec_copy.h"

enum {
    CHUNK_MAX = 256,
    /* Past this many, a binary search is quicker although it reads items. */
    SCANNED_CHUNKS_MAX = 8,
};

struct search {
    uint64_t rank;
    bool (*is_before)(const void *item, const void *target); /* NULL stops at the first of the rank. */
    const void *target;
};

static bool comes_before(struct ordered_entry entry, const struct search *search)
{
    if (entry.rank != search->rank)
        return entry.rank < search->rank;
    return search->is_before && search->is_before(entry.item, search->target);
}

struct ordered_place ordered_seek(const struct ordered *set, uint64_t rank,
                                  bool (*is_before)(const void *item, const void *target), const void *target)
{
    const struct search search = {rank, is_before, target};
    struct ordered_place place = {0};
    for (size_t end = set->chunks.len; place.chunk < end;) {
        size_t middle = (place.chunk + end) / 2;
        if (comes_before(set->chunks.items[middle].last, &search))
            place.chunk = middle + 1;
        else
            end = middle;
    }
    if (place.chunk == set->chunks.len)
        return place;

    const struct ordered_chunk *chunk = &set->chunks.items[place.chunk];
    for (size_t end = chunk->len - 1; place.item < end;) {
        size_t middle = (place.item + end) / 2;
        if (is_before && chunk->items[middle].rank == rank) { /* One of these is likely to be read next. */
            __builtin_prefetch(chunk->items[(place.item + middle) / 2].item);
            __builtin_prefetch(chunk->items[(middle + 1 + end) / 2].item);
        }
        if (comes_before(chunk->items[middle], &search))
            place.item = middle + 1;
        else
            end = middle;
    }
    return place;
}

bool ordered_spot(const struct ordered *set, struct ordered_entry entry, struct ordered_place *place)
{
    *place = ordered_seek(set, entry.rank, NULL, NULL);
    size_t end = place->chunk + SCANNED_CHUNKS_MAX;
    if (end <= set->chunks.len && set->chunks.items[end - 1].last.rank == entry.rank)
        return false;
    for (; place->chunk < MIN(end, set->chunks.len); place->chunk++, place->item = 0) {
        const struct ordered_chunk *chunk = &set->chunks.items[place->chunk];
        for (size_t at = place->item; at < chunk->len; at++) {
            if (chunk->items[at].item == entry.item) {
                place->item = at;
                return true;
            }
        }
    }
    return false;
}

bool ordered_has_at(const struct ordered *set, struct ordered_place place, const void *item)
{
    return place.chunk < set->chunks.len && place.item < set->chunks.items[place.chunk].len &&
           ordered_at(set, place) == item;
}

const void *ordered_at(const struct ordered *set, struct ordered_place place)
{
    return place.chunk < set->chunks.len ? set->chunks.items[place.chunk].items[place.item].item : NULL;
}

void ordered_step(const struct ordered *set, struct ordered_place *place)
{
    const struct ordered_chunk *chunk = &set->chunks.items[place->chunk];
    if (++place->item == chunk->len)
        *place = (struct ordered_place){.chunk = place->chunk + 1};
}

static void note_last(struct ordered_chunk *chunk)
{
    chunk->last = chunk->items[chunk->len - 1];
}

static void fill(struct ordered_chunk *empty, const struct ordered_entry *entries, size_t len)
{
    empty->items = vec_items_copy(entries, len, sizeof *entries);
    empty->len = len;
    note_last(empty);
}

static void split(struct ordered *set, size_t at)
{
    struct ordered_chunk *upper = vec_insert(&set->chunks, at + 1);
    struct ordered_chunk *lower = upper - 1;
    fill(upper, lower->items + CHUNK_MAX / 2, CHUNK_MAX / 2);
    lower->len = CHUNK_MAX / 2;
    note_last(lower);
}

void ordered_insert(struct ordered *set, struct ordered_place place, struct ordered_entry entry)
{
    if (set->chunks.len == 0) {
        vec_add(&set->chunks);
    } else if (place.chunk == set->chunks.len) {
        place.chunk--;
        place.item = set->chunks.items[place.chunk].len;
    }
    struct ordered_chunk *chunk = &set->chunks.items[place.chunk];
    *vec_insert(chunk, place.item) = entry;
    note_last(chunk);
    set->len++;
    if (chunk->len == CHUNK_MAX)
        split(set, place.chunk);
}

void ordered_replace(struct ordered *set, struct ordered_place place, const void *item)
{
    struct ordered_chunk *chunk = &set->chunks.items[place.chunk];
    chunk->items[place.item].item = item;
    if (place.item + 1 == chunk->len)
        note_last(chunk);
}

void ordered_remove(struct ordered *set, struct ordered_place place)
{
    struct ordered_chunk *chunk = &set->chunks.items[place.chunk];
    vec_remove(chunk, place.item);
    set->len--;
    if (chunk->len > 0) {
        note_last(chunk);
    } else {
        vec_clear(chunk);
        vec_remove(&set->chunks, place.chunk);
    }
}

void ordered_copy(struct ordered *to, const struct ordered *from)
{
    vec_each (chunk, &from->chunks)
        fill(vec_add(&to->chunks), chunk->items, chunk->len);
    to->len = from->len;
}

void ordered_clear(struct ordered *set)
{
    vec_each (chunk, &set->chunks)
        vec_clear(chunk);
    vec_clear(&set->chunks);
    set->len = 0;
}
