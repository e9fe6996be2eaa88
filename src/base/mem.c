#include "base/mem.h"

#include "base/spare_blocks.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

enum {
    SMALL_BLOCK_BYTES = 1024
};

static void *granted(void *memory)
{
    if (!memory) {
        fputs("muster: out of memory\n", stderr);
        abort();
    }
    return memory;
}

static void *fresh_block(size_t size)
{
    void *spare = spare_block_take(size);
    return spare ? spare : granted(malloc(MAX(size, 1)));
}

void mem_free(void *memory)
{
    if (memory && !spare_block_keep(memory))
        free(memory);
}

void *mem_alloc(size_t count, size_t size)
{
    if (count != 1 || size > SMALL_BLOCK_BYTES)
        return granted(calloc(MAX(count, 1), MAX(size, 1)));
    /* glibc's calloc passes over the thread's cache of small blocks. A memset would be made a calloc again.
     */
    void *memory = fresh_block(size);
    explicit_bzero(memory, size);
    return memory;
}

void *mem_resize(void *memory, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SMALL_BLOCK_BYTES)
        return granted(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
    if (!memory)
        return fresh_block(bytes);
    /* Its realloc passes over that cache too. */
    size_t had = malloc_usable_size(memory);
    if (bytes <= had)
        return granted(realloc(memory, MAX(bytes, 1)));
    void *grown = memcpy(fresh_block(bytes), memory, had);
    mem_free(memory);
    return grown;
}

void *mem_dup(const void *memory, size_t size)
{
    char *copy = fresh_block(size + 1);
    if (size > 0)
        memcpy(copy, memory, size);
    copy[size] = '\0';
    return copy;
}

void free_memory(void *holder)
{
    void *memory;
    memcpy(&memory, holder, sizeof memory);
    mem_free(memory);
    memset(holder, 0, sizeof memory);
}
