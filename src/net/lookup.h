/* Name look-ups, on worker threads. Those for one name share a thread, so a name whose server hangs
 * delays no other. */
#pragma once

#include "base/address.h"
#include "base/list.h"
#include "base/vec.h"

struct ip_list {
    VEC_OF(struct ip);
};

/* Embedded in its owner. Zeroed, it is off. */
struct lookup {
    struct link link;
    struct name_query *query;
    /* `problem` is NULL if there is at least one address. */
    void (*done)(struct lookup *, const struct ip_list *addresses, const char *problem);
};

/* Calls `done` once, never before this returns. */
void lookup_start(struct lookup *lookup, const char *name,
                  void (*done)(struct lookup *, const struct ip_list *addresses, const char *problem));
/* Harmless when it is off. */
void lookup_cancel(struct lookup *lookup);
