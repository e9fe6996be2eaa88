/* The agent's own entries (auto_advertise), which the node registers beside its allocations'. */
#pragma once

#include "node/context.h"

/* Before services_restored. Harmless when there are none. */
void own_services_show(struct node_context *node);
void own_services_withdraw(struct node_context *node);
/* The node's `runner_moved_on` is called when this may have changed. */
bool own_services_are_withdrawn(const struct node_context *node);
