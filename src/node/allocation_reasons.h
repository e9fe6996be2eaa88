/* An allocation's reasons (model/journal.h) on their way to the servers. They wait in its report, and so in
 * its stored record, until a server has them. */
#pragma once

#include "model/journal.h"
#include "net/loop.h"

struct allocation_runner;
struct task_runner;

struct reason_pacing {
    struct timer timer;
    nanos paid_until; /* Each delivery moves it on, and the next waits while it is far ahead. */
};

/* Starts on what a restored record still holds. */
void allocation_reasons_open(struct allocation_runner *runner);
/* `about` only names the journal. Takes what the reason owns, and gives it a time if it has none. It calls
 * nothing back, so it is safe anywhere. */
void allocation_reasons_add(struct allocation_runner *runner, const struct journal *about,
                            struct reason *reason);
/* Before an event is added: keeps the one that it will push out. */
void allocation_reasons_keep_event(struct task_runner *task);
