/* Answers the agent. */
#pragma once

#include "base/error.h"

/* Listens on the keeper's socket: by `inherited_fd` unless that is -1. `identity`, which is borrowed, tells
 * this build from others. */
int requests_serve(const char *identity, int inherited_fd, struct error *err);
