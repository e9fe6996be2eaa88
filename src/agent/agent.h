/* An agent: the server, node and catalog roles, wired together on one event loop. */
#pragma once

#include "agent/config.h"

/* Runs until SIGINT or SIGTERM. `inputs` is what `config` was loaded from, to be read again on SIGHUP.
 * Fails only if it cannot start, or if a server later finds that it must not use its etcd. */
int agent_run(struct agent_config *config, const struct config_inputs *inputs, struct error *err);
