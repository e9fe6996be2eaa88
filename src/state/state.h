/* One view of all records, with their indexes. It changes only by whole batches (state/batch.h).
 *
 * What a read returns is borrowed: good until the state next changes, unless you take a reference.
 * The same holds for a cursor, so gather changes in a batch while you walk, and commit afterwards. */
#pragma once

#include "state/ordered.h"
#include "state/table.h"

/* `tables` ends with NULL, and is copied. */
struct state *state_new(const struct table *const *tables);
void state_free(struct state *state);
DEFINE_CLEANUP(free_state, struct state, state_free)

/* The index of the latest batch. It starts at 1, since clients take 0 for "do not wait". */
uint64_t state_index(const struct state *state);
/* No lower than the index of the latest batch that touched the table, and it never falls. */
uint64_t state_table_index(const struct state *state, const struct table *table);
size_t state_count(const struct state *state, const struct table *table);

/* By its whole primary key, or NULL. */
const void *state_get(const struct state *state, const struct table *table, struct key key);

struct cursor {
    const struct ordered *set;
    struct key (*key_of)(const void *record);
    struct ordered_place place;
    struct key wanted;
    bool by_prefix;
};

/* The records whose key in that index starts with the given parts, in order. */
struct cursor state_find(const struct state *state, const struct table *table, int index, struct key key);
/* The same, but the last given part need only be a prefix. */
struct cursor state_find_prefix(const struct state *state, const struct table *table, int index,
                                struct key key);
struct cursor state_all(const struct state *state, const struct table *table);
/* Moves forward to the first record whose key is not before `from`: for pages, and for work in slices. */
void cursor_seek(struct cursor *cursor, struct key from);
/* NULL at the end. */
const void *cursor_next(struct cursor *cursor);
/* The first record of a search, or NULL. */
const void *cursor_first(struct cursor cursor);

/* Declares `item`, a `const type *`: cursor_each (job, struct job, state_all(state, &jobs_table)) */
#define cursor_each(item, type, search)                                                       \
    for (struct cursor cursor_##item = (search); cursor_##item.set; cursor_##item.set = NULL) \
        for (const __typeof__(type) *item; (item = cursor_next(&cursor_##item));)

/* The rest is for batches and stores. */

/* Replaces `before`, which is what the state holds, with `after`. Either may be NULL. */
void state_swap(struct state *state, const struct table *table, const void *before, const void *after);
/* Where a swap went in each index. Another state with the same history is spared the search. */
struct trail {
    struct footprint {
        struct ordered_place place;
        const void *found; /* Compared, and never read. */
    } indexes[TABLE_MAX_INDEXES];
};

/* The same. `trail` is zeroed, or from this swap in a state that then held the same records. It is set. */
void state_swap_along(struct state *state, const struct table *table, const void *before, const void *after,
                      struct trail *trail);
/* Gives an empty state the records of another with the same tables. */
void state_copy(struct state *to, const struct state *from);
/* For one table, or with NULL for all of them; and for the state as a whole. */
void state_set_index(struct state *state, const struct table *table, uint64_t index);
/* NULL past the last. */
const struct table *state_table_at(const struct state *state, size_t at);
/* By a key as table_key_text spells it, or NULL. */
const struct table *state_table_of_key(const struct state *state, const char *key_text);
