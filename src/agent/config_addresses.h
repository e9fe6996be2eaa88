/* go-sockaddr's templates in the settings that take them: bind_addr = "{{ GetPrivateIP }}". */
#pragma once

#include "agent/config_files.h"

/* Replaces each by its result. One that fails is reported, and left empty. */
void config_expand_addresses(struct agent_config *config, const struct config_files *files,
                             struct diagnostics *diagnostics);
