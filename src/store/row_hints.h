/* Remembers in which rows of a table a key may be, in about 20 bytes a row.
 *
 * An index on disk would do the same, but keys are random, so each write would then change a page of its
 * own. Only hashes are kept: check a row's key before trusting it. Zeroed, it is empty. */
#pragma once

#include "base/mem.h"

struct row_hint {
    uint32_t hash;
    int64_t row; /* Above 0. */
} __attribute__((packed));

struct row_hints {
    struct row_hint *slots;
    size_t capacity, len;
    uint64_t seed[2];
};

uint32_t row_hints_hash(struct row_hints *hints, const char *key);
void row_hints_add(struct row_hints *hints, struct row_hint hint);
/* Harmless for one that is not there. */
void row_hints_remove(struct row_hints *hints, struct row_hint hint);
/* Walks the rows that have that hash: start with `*step` 0, and stop at 0. */
int64_t row_hints_next(const struct row_hints *hints, uint32_t hash, size_t *step);
void row_hints_clear(struct row_hints *hints);
