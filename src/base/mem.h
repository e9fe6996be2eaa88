/* Memory that is always granted, and scopes that release it.
 *
 * Allocation ends the process when it fails, so cap the size of any input first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define UNUSED __attribute__((unused))

/* Each argument is evaluated once. The names are numbered so that nested uses do not shadow each other. */
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)
#define PICK(a, beats, b, number) PICK_NUMBERED(a, beats, b, number)
#define PICK_NUMBERED(a, beats, b, number)                                 \
    ({                                                                     \
        __typeof__(1 ? (a) : (b)) left##number = (a), right##number = (b); \
        left##number beats right##number ? left##number : right##number;   \
    })
/* -1, 0 or 1, for sorting numbers. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Calls `release(&variable)` when the variable leaves scope. */
#define AUTO(release) __attribute__((cleanup(release)))

/* Hands a pointer over, and leaves NULL behind so that its scope no longer frees it. */
#define TAKE(pointer)                         \
    ({                                        \
        __typeof__(pointer) taken_ = pointer; \
        (pointer) = NULL;                     \
        taken_;                               \
    })

/* Defines `name`, for AUTO(name) on a `type *` that `release` frees. */
#define DEFINE_CLEANUP(name, type, release)            \
    static inline void name(__typeof__(type) **holder) \
    {                                                  \
        if (*holder)                                   \
            release(*holder);                          \
        *holder = NULL;                                \
    }

#define NEW(type) ((type *)mem_alloc(1, sizeof(type)))

/* Zeroed. */
__attribute__((returns_nonnull, malloc)) void *mem_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *mem_resize(void *memory, size_t count, size_t size);
/* The copy is followed by a NUL. */
__attribute__((returns_nonnull, malloc)) void *mem_dup(const void *memory, size_t size);

/* The same as free(), and quicker where many small blocks come and go. Either takes the other's blocks. */
void mem_free(void *memory);

/* For AUTO on any pointer that free() releases. */
void free_memory(void *holder);
DEFINE_CLEANUP(free_text, char, mem_free)
