/* Keeps one entry's repairs from becoming a flood, when a registry undoes them as fast as they come. */
#pragma once

#include "base/nanos.h"

enum {
    BREAKER_REPAIRS = 4 /* Of one field within a minute. The next one is held back. */
};

/* Zeroed, it is closed. */
struct breaker {
    char *field;
    nanos repairs[BREAKER_REPAIRS]; /* The latest first. */
    nanos pause;                    /* 0 while it is closed. */
};

/* When that field may next be repaired: at once, unless the breaker is open or this opens it. */
nanos breaker_admit(struct breaker *breaker, const char *field, nanos now);
/* Until the last repair has held for a good while. */
bool breaker_is_open(const struct breaker *breaker, nanos now);
/* Counts a repair that the registry accepted. */
void breaker_count(struct breaker *breaker, const char *field, nanos now);
void breaker_reset(struct breaker *breaker);
