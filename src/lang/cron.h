/* Cron expressions as Nomad reads them. Five fields are minute to day of the week; a sixth is the year;
 * with seven, seconds come first. See docs/periodic.md. */
#pragma once

#include "base/nanos.h"
#include "base/zone.h"

enum {
    CRON_SECOND,
    CRON_MINUTE,
    CRON_HOUR,
    CRON_DAY,
    CRON_MONTH,
    CRON_WEEKDAY,
    CRON_YEAR,
    CRON_FIELDS
};
enum {
    CRON_FIRST_YEAR = 1970,
    CRON_LAST_YEAR = 2099
};

struct cron {
    /* For each field, the values that match, counted from its least. */
    bool allowed[CRON_FIELDS][CRON_LAST_YEAR - CRON_FIRST_YEAR + 1];
    bool any_day, any_weekday;
    bool last_day, last_workday; /* L, LW */
    bool workday_near[32];       /* 15W */
    bool last_weekday[7];        /* 5L */
    bool nth_weekday[7][5];      /* 5#3 */
};

int cron_parse(const char *text, struct cron *out, struct error *err);

/* The first match after `after`, or NANOS_NEVER. When clocks go forward, a time that is skipped does not
 * match; when they go back, one that comes twice matches twice. */
nanos cron_next(const struct cron *cron, const struct zone *zone, nanos after);
