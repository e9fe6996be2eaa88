/* Values in a configuration that was written for Nomad which cannot be taken as they are: those that would
 * have muster pass for Nomad, and those that ask for what it does not do. Each is one warning. */
#pragma once

#include "agent/config_files.h"

/* Call it before the defaults are applied, so that what it empties gets muster's own. */
void config_settle_leftovers(struct agent_config *config, const struct config_files *files,
                             struct diagnostics *diagnostics);
