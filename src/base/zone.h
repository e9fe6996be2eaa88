/* Time zones from the system's database, without touching the process's own TZ. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* All times and offsets here are in seconds. */
struct zone_change {
    int64_t at, offset;
};

/* A day and time of each year: "M3.2.0/2" is the second Sunday of March, at two. */
struct zone_rule {
    int month, week, weekday;
    int64_t time;
};

/* Zeroed, it is UTC. */
struct zone {
    int64_t first_offset;
    VEC(struct zone_change) changes;
    /* What holds after the last change. */
    bool has_rules;
    int64_t standard_offset, summer_offset;
    struct zone_rule summer_start, summer_end;
};

/* Takes "America/New_York", "UTC", "" and "Local". */
int zone_load(const char *name, struct zone *out, struct error *err);
/* From the bytes of a TZif file (RFC 8536), of version 2 or later. */
bool zone_parse(const char *bytes, size_t len, struct zone *out);
void zone_clear(struct zone *zone);

struct zone_period {
    int64_t offset; /* East of UTC. */
    int64_t until;  /* The next change, or INT64_MAX. */
};

struct zone_period zone_at(const struct zone *zone, int64_t time);
