/* Checks the `acl` and `tls` blocks. */
#pragma once

#include "agent/config.h"
#include "agent/config_files.h"

/* The defaults have been applied. It reads no file. */
void security_check(const struct agent_config *config, const struct config_files *files,
                    struct diagnostics *diagnostics);
