/* Planned restarts share the group's `update.max_parallel`. The servers grant an allocation a slot, and it
 * gives that back once it is healthy again, by the rules of a deployment. */
#pragma once

#include "net/loop.h"

struct allocation_runner;

/* Embedded in whoever asks. Zeroed, it is idle. */
struct slot_request {
    struct allocation_runner *runner; /* NULL while it is idle. */
    void (*granted)(struct slot_request *request);
    struct server_call *call;
    struct timer retry;
    unsigned failures;
};

/* False where no restart could exceed the limit, so that the servers need not be asked. */
bool restart_slot_is_needed(const struct allocation_runner *runner);
/* Asks until it is granted. `granted` runs in a later turn of the loop, and should restart at once. */
void restart_slot_ask(struct slot_request *request, struct allocation_runner *runner,
                      void (*granted)(struct slot_request *request));
/* Harmless on one that is idle. */
void restart_slot_cancel(struct slot_request *request);

/* ---- For the allocation's runner ---- */

/* After each step of its machine. Returns when to step again. */
nanos restart_slot_review(struct allocation_runner *runner);
