#include "lifecycle/breaker.h"

#include "base/text.h"

#include <string.h>

#define WINDOW MINUTE
#define FIRST_PAUSE (30 * SECOND)
#define LONGEST_PAUSE (10 * MINUTE)

bool breaker_is_open(const struct breaker *breaker, nanos now)
{
    return breaker->pause && now - breaker->repairs[0] <= breaker->pause + WINDOW;
}

nanos breaker_admit(struct breaker *breaker, const char *field, nanos now)
{
    if (!text_equal(breaker->field, field))
        return now;
    if (breaker->pause && !breaker_is_open(breaker, now))
        breaker_reset(breaker);

    nanos oldest = breaker->repairs[BREAKER_REPAIRS - 1];
    if (!breaker->pause && oldest && now - oldest < WINDOW)
        breaker->pause = FIRST_PAUSE;
    return breaker->pause ? MAX(now, breaker->repairs[0] + breaker->pause) : now;
}

void breaker_count(struct breaker *breaker, const char *field, nanos now)
{
    if (!text_equal(breaker->field, field)) {
        breaker_reset(breaker);
        breaker->field = text_dup(field);
    }
    memmove(breaker->repairs + 1, breaker->repairs, sizeof breaker->repairs - sizeof *breaker->repairs);
    breaker->repairs[0] = now;
    breaker->pause = MIN(2 * breaker->pause, LONGEST_PAUSE);
}

void breaker_reset(struct breaker *breaker)
{
    free(breaker->field);
    *breaker = (struct breaker){0};
}
