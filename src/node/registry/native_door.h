/* Lets the Connect native tasks of a group with its own network reach Consul's API, through a socket in
 * alloc/tmp. Their requests carry their own token, never the agent's. */
#pragma once

#include "model/consul_config.h"

struct native_door;

/* Copies `config`. `troubled` never runs from inside these calls, and must not close the door. */
struct native_door *native_door_open(const char *directory, const struct consul_config *config,
                                     void (*troubled)(void *context, const char *message), void *context);
/* Accepts NULL. */
void native_door_close(struct native_door *door);
