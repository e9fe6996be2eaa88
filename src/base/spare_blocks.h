/* Small blocks from malloc, kept for their next use. For mem.c, and for the loop, which turns it on.
 *
 * glibc keeps seven of each size at hand. A batch of records frees thousands at once, and merging and then
 * splitting the rest took a sixth of a busy server's time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    SPARE_BYTES_MAX = 16 << 20
};

/* From now on this thread keeps what it gives to mem_free, of the sizes that it asks for. No other does. */
void spare_blocks_start(void);
/* Gives them all back to malloc. */
void spare_blocks_flush(void);
void spare_blocks_stop(void);

/* NULL if there is none of that size. */
void *spare_block_take(size_t size);
/* False if the caller has to free it. */
bool spare_block_keep(void *block);
