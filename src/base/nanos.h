/* Times and durations as nanoseconds, and their text forms. Nothing here reads a clock. */
#pragma once

#include "base/mem.h"

typedef int64_t nanos;

#define MICROSECOND ((nanos)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define NANOS_NEVER INT64_MAX

/* Stops at NANOS_NEVER, since users choose durations. */
nanos nanos_add(nanos time, nanos duration);
nanos nanos_times(nanos duration, int64_t count);

/* Returned by value, so that `duration_text(d).text` can be an argument of printf. */
struct time_text {
    char text[48];
};

/* Go's forms: "1h30m0s", "1.5s", "250ms". */
bool duration_parse(const char *text, nanos *out);
struct time_text duration_text(nanos duration);

/* RFC 3339. Times count from the Unix epoch, and 0 stands for Go's "0001-01-01T00:00:00Z". */
bool time_parse(const char *text, nanos *out);
/* In UTC, with as much of a fraction as it takes. */
struct time_text time_text(nanos time);
