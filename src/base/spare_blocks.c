#include "base/spare_blocks.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

/* Bin n holds blocks of at least STEP * n + EXTRA bytes, which are the sizes that glibc gives. */
enum {
    STEP = 16,
    EXTRA = 8,
    BINS = 64,
};

struct spare {
    struct spare *next;
    const void *mark;
};

static _Thread_local struct {
    struct spare *first[BINS];
    /* Blocks asked for, less those kept since. Some sizes are only ever freed, having come from realloc. */
    size_t owed[BINS];
    size_t bytes;
    bool is_on;
} spares;

void spare_blocks_start(void)
{
    spares.is_on = true;
}

static void *take_first(size_t bin)
{
    struct spare *spare = spares.first[bin];
    spares.first[bin] = spare->next;
    spares.bytes -= bin * STEP + EXTRA;
    spare->mark = NULL;
    return spare;
}

void spare_blocks_flush(void)
{
    for (size_t bin = 0; bin < BINS; bin++) {
        while (spares.first[bin])
            free(take_first(bin));
        spares.owed[bin] = 0;
    }
}

void spare_blocks_stop(void)
{
    spare_blocks_flush();
    spares.is_on = false;
}

void *spare_block_take(size_t size)
{
    size_t bin = size <= EXTRA ? 1 : (size - EXTRA - 1) / STEP + 1;
    if (bin >= BINS || !spares.is_on)
        return NULL;
    spares.owed[bin]++;
    return spares.first[bin] ? take_first(bin) : NULL;
}

bool spare_block_keep(void *block)
{
    size_t size = spares.is_on ? malloc_usable_size(block) : 0;
    if (size < STEP + EXTRA || size >= BINS * STEP + EXTRA)
        return false;
    struct spare *spare = block;
    if (spare->mark == &spares) {
        fputs("muster: a block of memory was freed twice\n", stderr);
        abort();
    }
    size_t bin = (size - EXTRA) / STEP;
    if (spares.owed[bin] == 0 || spares.bytes + size > SPARE_BYTES_MAX)
        return false;
    spares.owed[bin]--;
    *spare = (struct spare){spares.first[bin], &spares};
    spares.first[bin] = spare;
    spares.bytes += bin * STEP + EXTRA;
    return true;
}
