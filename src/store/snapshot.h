/* A backup of all records at one index, the same whatever the back end. It is lines of text:
 *
 *     muster-snapshot 1
 *     {"Index":42,"Time":"...","Build":"..."}
 *     <key> <the record, as state/stored.h encodes it>     once for each
 *     sha256 <of all the lines before>
 */
#pragma once

#include "store/backend.h"

#define SNAPSHOT_MAX_BYTES ((size_t)4 * 1024 * 1024 * 1024 - 1)

enum {
    SNAPSHOT_VERSION = 1
};

struct snapshot_facts {
    uint64_t index;
    nanos time;
    char *build;
};

struct snapshot_writer;

/* Takes a reference to every record, so the state may change afterwards. */
struct snapshot_writer *snapshot_writer_new(const struct state *state, nanos wall_time);
/* Adds the next few lines. False when they were the last. */
bool snapshot_writer_next(struct snapshot_writer *writer, struct buf *out);
void snapshot_writer_free(struct snapshot_writer *writer);

struct snapshot {
    struct snapshot_facts facts;
    struct raw_records records;
};

/* Into a zeroed struct. It checks the version and the checksum, but decodes no record. The error is
 * ERROR_INVALID, and says how to recover. */
int snapshot_parse(const char *text, size_t len, struct snapshot *snapshot, struct error *err);
void snapshot_clear(struct snapshot *snapshot);
