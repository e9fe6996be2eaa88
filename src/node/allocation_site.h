/* What an allocation needs before any task can run, and gives back after the last: its directory and its
 * network. Both directions may be repeated, and end with an event to the runner. */
#pragma once

#include "node/allocation_runner.h"

void allocation_site_set_up(struct allocation_runner *runner);
/* The node no longer holds set-ups back. */
void allocation_site_release(struct allocation_runner *runner);

/* Claims the pause container, if there is one, and has everything set up anew if Docker has lost it. */
void allocation_site_check(struct allocation_runner *runner);

/* Waits first for allocation_site_withdrawn, so that no entry points at an address that is gone. */
void allocation_site_tear_down(struct allocation_runner *runner);
void allocation_site_withdrawn(struct allocation_runner *runner);

/* Whether it is bringing its predecessor's data. Accepts NULL. */
bool allocation_site_is_fetching(const struct allocation_site *site);

/* Drops whatever is under way. */
void allocation_site_free(struct allocation_runner *runner);
