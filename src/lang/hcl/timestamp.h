/* RFC 3339 timestamps that keep their zone, and reach from the year 0 to 9999, which nanos do not. */
#pragma once

#include "base/buf.h"
#include "base/nanos.h"

#include <time.h>

struct timestamp {
    struct tm local;
    nanos fraction;
    int offset_minutes;
};

bool timestamp_parse(const char *text, struct timestamp *out);
void timestamp_add(struct timestamp *time, nanos duration);
/* Without the fraction. */
void timestamp_format(const struct timestamp *time, struct buf *out);
/* "+01:00", with `separator` between the hours and the minutes. */
void timestamp_format_offset(const struct timestamp *time, const char *separator, struct buf *out);
