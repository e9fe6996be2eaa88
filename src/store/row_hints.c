#include "store/row_hints.h"

#include "base/entropy.h"
#include "base/hash.h"

#include <string.h>

uint32_t row_hints_hash(struct row_hints *hints, const char *key)
{
    if (!hints->seed[0])
        entropy_fill(hints->seed, sizeof hints->seed);
    return (uint32_t)hash_keyed(hints->seed, key, strlen(key));
}

/* Open addressing: a search goes on to the first unused slot. */
static struct row_hint *slot_at(const struct row_hints *hints, size_t position)
{
    return &hints->slots[position & (hints->capacity - 1)];
}

static void grow(struct row_hints *hints)
{
    struct row_hints old = *hints;
    hints->capacity = MAX(16, old.capacity * 2);
    hints->slots = mem_alloc(hints->capacity, sizeof *hints->slots);
    hints->len = 0;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].row)
            row_hints_add(hints, old.slots[i]);
    free(old.slots);
}

/* Where the hint is, or would go. */
static size_t position_of(const struct row_hints *hints, struct row_hint hint)
{
    for (size_t position = hint.hash;; position++) {
        const struct row_hint *slot = slot_at(hints, position);
        if (!slot->row || (slot->row == hint.row && slot->hash == hint.hash))
            return position;
    }
}

void row_hints_add(struct row_hints *hints, struct row_hint hint)
{
    if (hints->len >= hints->capacity / 4 * 3)
        grow(hints);
    struct row_hint *slot = slot_at(hints, position_of(hints, hint));
    hints->len += !slot->row;
    *slot = hint;
}

void row_hints_remove(struct row_hints *hints, struct row_hint hint)
{
    size_t position = hints->len ? position_of(hints, hint) : 0;
    if (!hints->len || !slot_at(hints, position)->row)
        return;
    /* Those behind it are placed anew, so that no search for them ends at the gap. */
    for (bool is_first = true; slot_at(hints, position)->row; position++, is_first = false) {
        struct row_hint taken = *slot_at(hints, position);
        slot_at(hints, position)->row = 0;
        if (!is_first)
            *slot_at(hints, position_of(hints, taken)) = taken;
    }
    hints->len--;
}

int64_t row_hints_next(const struct row_hints *hints, uint32_t hash, size_t *step)
{
    while (hints->len > 0) {
        const struct row_hint *slot = slot_at(hints, hash + (*step)++);
        if (!slot->row || slot->hash == hash)
            return slot->row;
    }
    return 0;
}

void row_hints_clear(struct row_hints *hints)
{
    free(hints->slots);
    *hints = (struct row_hints){0};
}
