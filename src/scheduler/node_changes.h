/* The answer to a node's poll for allocations. */
#pragma once

#include "model/cluster_protocol.h"
#include "state/state.h"

/* Fills a zeroed `changes`. `collected_index` is no lower than the index at which one of the node's
 * allocations was last deleted. False when there is no news. */
bool node_changes(const struct state *state, const char *node_id, const struct cluster_poll *poll,
                  uint64_t collected_index, struct cluster_changes *changes);
