/* Which services a node has been given to run. */
#pragma once

#include "state/workload_tables.h"

/* Whether an allocation on the node, not yet ended, declares a service that could have this name. Only the
 * node knows what a ${...} in a name becomes, so that stands for any text. */
bool node_runs_service(const struct state *state, const char *node_id, const char *name);
