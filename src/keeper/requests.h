/* Answers the agent. */
#pragma once

#include "base/error.h"

/* Listens on the keeper's socket. `identity`, which is borrowed, tells this build from others. */
int requests_serve(const char *identity, struct error *err);
