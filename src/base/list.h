/* A doubly linked list whose links live inside its items. Zeroed, a list is empty and a link is
 * in no list. A list must not move while it has items. */
#pragma once

#include "base/mem.h"

struct link {
    struct link *next, *previous;
};

struct list {
    struct link ring;
};

static inline bool link_is_listed(const struct link *link)
{
    return link->next != NULL;
}

static inline struct link *list_after(const struct list *list, const struct link *link)
{
    return link->next == &list->ring ? NULL : link->next;
}

static inline struct link *list_first(const struct list *list)
{
    return list_after(list, &list->ring);
}

static inline void list_append(struct list *list, struct link *link)
{
    struct link *last = list->ring.previous ? list->ring.previous : &list->ring;
    *link = (struct link){.next = &list->ring, .previous = last};
    last->next = link;
    list->ring.previous = link;
}

/* Harmless on a link that is in no list. */
static inline void link_remove(struct link *link)
{
    if (!link->next)
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct link){0};
}

static inline void *link_owner(struct link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The first item, or NULL. */
#define list_head(list, type, member) ((type *)link_owner(list_first(list), offsetof(type, member)))

/* Declares `item`. The body may remove and free that item, but no other. */
#define list_each(item, list, type, member)                                                              \
    for (__typeof__(type) *item = list_head(list, type, member), *following_##item = NULL;               \
         item &&                                                                                         \
         (following_##item = link_owner(list_after(list, &item->member), offsetof(type, member)), true); \
         item = following_##item)
