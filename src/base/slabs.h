/* Memory for blocks that are many and last long, kept apart by size.
 *
 * From malloc they would lie among short-lived ones, and the gaps that those leave are too small to use
 * again: a sixth of a large server's memory. A slab goes back to malloc with its last block. Use from the
 * loop thread only. */
#pragma once

#include "base/mem.h"

/* Not zeroed. Aligned as a pointer is. */
void *slab_alloc(size_t size) __attribute__((returns_nonnull));
void slab_free(void *block);
