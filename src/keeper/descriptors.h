/* The last descriptors are for what is running already: logs, the agent's connection, and /proc. */
#pragma once

#include "base/error.h"

/* Fails if a new run or command would take some of those. */
int descriptors_allow_start(struct error *err);
/* Fails unless a keeper that has just started can hold that many runs of its predecessor's. */
int descriptors_allow_adoption(size_t runs, struct error *err);
/* Not even one is left, as when the limit has been lowered. Processes then cannot be seen. */
bool descriptors_are_exhausted(void);
