/* The file system that an exec task sees: its own folder as the root, with parts of the host bound
 * into it, and fresh /dev, /proc and /sys. Nothing is copied. */
#pragma once

#include "model/keeper_protocol.h"

/* Builds it and makes it the caller's root. The caller must be alone in a new mount namespace. */
int task_root_enter(const struct keeper_launch *launch, struct error *err);
