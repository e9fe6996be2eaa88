#include "base/clock.h"

#include "base/file.h"

#include <stdio.h>
#include <time.h>

static nanos read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

nanos clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

nanos clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

const char *clock_boot_id(void)
{
    static char id[37];
    AUTO(buf_clear) struct buf text = {0};
    if (!*id && file_read("/proc/sys/kernel/random/boot_id", 64, &text, NULL) == 0)
        snprintf(id, sizeof id, "%s", buf_text(&text));
    return id;
}

struct time_text time_text_local(nanos time)
{
    time_t seconds = time / SECOND;
    struct tm civil;
    struct time_text out;
    size_t len = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", localtime_r(&seconds, &civil));
    int minutes = abs((int)civil.tm_gmtoff / 60);
    if (minutes == 0)
        snprintf(out.text + len, sizeof out.text - len, "Z");
    else
        snprintf(out.text + len, sizeof out.text - len, "%c%02d:%02d", civil.tm_gmtoff < 0 ? '-' : '+',
                 minutes / 60, minutes % 60);
    return out;
}
