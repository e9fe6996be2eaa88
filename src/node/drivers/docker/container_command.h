/* A command in a container, as `docker exec` runs one. */
#pragma once

#include "node/drivers/backend.h"

/* `container_pid` is its process 1, as the engine's host numbers it. */
struct command *container_command_start(const char *container_id, pid_t container_pid,
                                        const struct command_request *request);
