/* Completes a merged configuration, and refuses one that is contradictory or unsafe. */
#pragma once

#include "agent/config_files.h"

void agent_config_resolve(struct agent_config *config, const struct config_files *files,
                          struct diagnostics *diagnostics);
