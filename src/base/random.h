/* Random numbers that a seed decides, so that pure code can draw them and a test can replay them.
 * They are not for secrets: see base/entropy.h. */
#pragma once

#include "base/mem.h"

/* Any value is a good seed. */
struct random {
    uint64_t state[2];
};

struct uuid {
    char text[37];
};

uint64_t random_next(struct random *random);
/* From 0 to `bound` - 1, and 0 when `bound` is 0. */
uint64_t random_below(struct random *random, uint64_t bound);
struct uuid random_uuid(struct random *random);

struct uuid uuid_from_bytes(const uint8_t bytes[16]);
bool uuid_is_valid(const char *text);
