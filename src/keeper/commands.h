/* Commands inside a run: script checks, and alloc exec. Each has a connection of its own, which
 * gives it flow control and ends it if the agent goes away. */
#pragma once

#include "keeper/connection.h"

/* Takes over the connection, on which `request` came. */
void kept_command_start(struct connection *connection, struct keeper_message *request);
void kept_commands_kill_all(void);
bool kept_commands_exist(void);
