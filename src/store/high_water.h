/* The index of a database's last write, kept in a small file beside it.
 *
 * SQLite takes an emptied file for a new database, and a log that was cut short for a crash. A server would
 * then forget what it had acknowledged, and its nodes would stop those tasks. The mark is written after each
 * commit and never synced, so it may be behind the database, but is ahead only if writes were lost. */
#pragma once

#include "base/error.h"

#define HIGH_WATER_SUFFIX "-mark"

struct high_water {
    char *path; /* NULL for a database that keeps none. */
    int fd;
    uint64_t found; /* At the opening: 0 if there was no mark, and 1 if it could not be read. */
};

/* Call it before the database is opened. The mark of one that has been moved away is dropped. Fails for a
 * database that has been emptied, whose log SQLite would delete. */
int high_water_open(struct high_water *mark, const char *database_path, struct error *err);
/* Fails if the database's index is behind the mark. */
int high_water_check(const struct high_water *mark, uint64_t index, struct error *err);
/* A failure only leaves the mark behind. */
void high_water_raise(struct high_water *mark, uint64_t index);
void high_water_close(struct high_water *mark);
