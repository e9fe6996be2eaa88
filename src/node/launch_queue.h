/* Lets only so many tasks be in their drivers' hands at once. Thousands that are due together would
 * otherwise all have their requests built in one turn of the loop, and held in memory until taken. */
#pragma once

#include "net/loop.h"

/* Zeroed, both are ready. */
struct launch_queue {
    struct list waiting, launching;
    size_t launching_count;
    struct timer timer;
};

struct launch_ticket {
    struct link link;
    bool is_launching;
    void (*go)(struct launch_ticket *ticket);
};

/* Calls `go`: now, or in its turn. */
void launch_queue_enter(struct launch_queue *queue, struct launch_ticket *ticket,
                        void (*go)(struct launch_ticket *ticket));
/* Its driver has answered, or it is not to start after all. Harmless for one that is not in the queue. */
void launch_queue_leave(struct launch_queue *queue, struct launch_ticket *ticket);
