/* Removes containers that we are done with, and those of ours that nothing claims. */
#pragma once

#include <stdbool.h>

/* Keeps at it until the container is gone, or with `only_stop`, not running. Takes a name too. */
void removal_begin(const char *container, bool only_stop);

/* Searches now, whenever the engine comes back, and every gc.dangling_containers.period. */
void removal_watch_for_strays(bool (*is_claimed)(const char *run_key));
void removal_search_soon(void);
void removal_on_engine_up(void);
void removal_close(void);
