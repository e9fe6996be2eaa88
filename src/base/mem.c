#include "base/mem.h"

#include <stdio.h>
#include <string.h>

static void *granted(void *memory)
{
    if (!memory) {
        fputs("muster: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *mem_alloc(size_t count, size_t size)
{
    return granted(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_resize(void *memory, size_t count, size_t size)
{
    return granted(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *mem_dup(const void *memory, size_t size)
{
    char *copy = granted(malloc(size + 1));
    if (size > 0)
        memcpy(copy, memory, size);
    copy[size] = '\0';
    return copy;
}

void free_memory(void *holder)
{
    void *memory;
    memcpy(&memory, holder, sizeof memory);
    free(memory);
    memset(holder, 0, sizeof memory);
}
