/* Randomness from the kernel: for secrets, and for seeding. */
#pragma once

#include "base/random.h"

void entropy_fill(void *out, size_t len);
struct uuid entropy_uuid(void);
struct random entropy_seed(void);
