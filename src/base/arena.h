/* Memory for many small things that all end together. Zeroed, an arena is empty. */
#pragma once

#include "base/mem.h"

struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t left;
    size_t size; /* Bytes taken from the system, for callers with a budget. */
};

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

/* Zeroed, and aligned for any type. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);
/* The copy is followed by a NUL. */
__attribute__((returns_nonnull)) char *arena_text(struct arena *arena, const char *text, size_t len);
void arena_clear(struct arena *arena);
