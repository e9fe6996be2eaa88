/* Wires the server role into an agent: its store, in SQLite or in etcd, its key, and the list of servers. */
#pragma once

#include "agent/parts.h"

/* Sets the parts' `store`, `keyring` and `server`. With etcd they are empty until the store has loaded. */
int server_part_open(struct agent_parts *parts, const struct table *const *tables, struct error *err);
/* Once the node is open, since a server that is one too goes by its ID. */
void server_part_start(struct agent_parts *parts);
/* After everything that uses them. Harmless on an agent that is no server. */
void server_part_close(struct agent_parts *parts);
