/* How long to wait before trying again. */
#pragma once

#include "base/nanos.h"

/* `first`, doubled for each failure, up to `longest`. */
static inline nanos backoff(nanos first, unsigned failures, nanos longest)
{
    for (; failures > 0 && first < longest; failures--)
        first *= 2;
    return MIN(first, longest);
}
