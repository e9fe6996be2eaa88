#include "base/slabs.h"

#include "base/list.h"

enum {
    SIZE_STEP = 32,
    SIZE_CLASSES = 128,
#ifdef __SANITIZE_ADDRESS__
    SLOTS_MAX = 1, /* So that a block is freed, or leaked, by itself. */
#else
    SLOTS_MAX = 64,
#endif
    /* A new slab has room for this share of its class, so that a small agent has no spare. */
    GROWTH_DIVISOR = 16,
};

/* A block follows it. */
union slot {
    struct slab *slab;
    union slot *next_free;
};

struct size_class {
    struct list with_room;
    size_t blocks;
};

/* Its slots follow it. */
struct slab {
    struct link link;
    struct size_class *class; /* NULL for a block that is larger than any. */
    union slot *free;
    size_t used;
};

static struct size_class classes[SIZE_CLASSES];

static struct slab *slab_new(struct size_class *class, size_t slot_size)
{
    size_t count = class ? MIN(class->blocks / GROWTH_DIVISOR + 1, SLOTS_MAX) : 1;
    struct slab *slab = mem_resize(NULL, sizeof *slab + count * slot_size, 1);
    *slab = (struct slab){.class = class};
    do {
        union slot *slot = (void *)((char *)(slab + 1) + --count * slot_size);
        slot->next_free = slab->free;
        slab->free = slot;
    } while (count > 0);
    if (class)
        list_append(&class->with_room, &slab->link);
    return slab;
}

void *slab_alloc(size_t size)
{
    size_t steps = (sizeof(union slot) + size + SIZE_STEP - 1) / SIZE_STEP;
    struct size_class *class = steps < SIZE_CLASSES ? &classes[steps] : NULL;
    struct slab *slab = class ? list_head(&class->with_room, struct slab, link) : NULL;
    if (!slab)
        slab = slab_new(class, steps * SIZE_STEP);
    union slot *slot = slab->free;
    slab->free = slot->next_free;
    if (!slab->free)
        link_remove(&slab->link);
    slab->used++;
    if (class)
        class->blocks++;
    slot->slab = slab;
    return slot + 1;
}

void slab_free(void *block)
{
    union slot *slot = (union slot *)block - 1;
    struct slab *slab = slot->slab;
    if (slab->class)
        slab->class->blocks--;
    if (--slab->used == 0) {
        link_remove(&slab->link);
        free(slab);
        return;
    }
    if (!slab->free)
        list_append(&slab->class->with_room, &slab->link);
    slot->next_free = slab->free;
    slab->free = slot;
}
