/* Running out of descriptors or kernel memory. It is this process's fault, and says nothing about a peer. */
#pragma once

#include "base/nanos.h"

#include <stdbool.h>

/* Whether that errno is such a shortage. If so it is remembered, and logged at most once a minute. */
bool shortage_note(int code);
/* For a failure that gave no errno: tries to get a descriptor, and notes the outcome. */
bool shortage_is_present(void);
bool shortage_was_within(nanos span);
