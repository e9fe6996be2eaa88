/* Where a store's records are kept. A back end sees only keys and encoded records. */
#pragma once

#include "state/batch.h"

struct backend;

/* Records as a back end keeps them, decoded by nobody yet. */
struct raw_record {
    char *key;
    struct buf value; /* Empty for a deletion. */
};

struct raw_records {
    VEC_OF(struct raw_record);
};

void raw_records_clear(struct raw_records *records);

/* `damage` is NULL, or says why the value cannot be trusted. Return -1 to end the load. */
typedef int backend_record_fn(void *context, const char *key, const char *value, size_t len,
                              const char *damage, struct error *err);
typedef void backend_done_fn(void *context, const struct error *err);

struct backend_ops {
    /* Gives every record, and sets the index of the latest batch, or 0. It changes nothing. NULL for a back
     * end that servers share: see store/sharing.h. */
    int (*load)(struct backend *backend, backend_record_fn *each, void *context, uint64_t *index,
                struct error *err);
    /* Writes all of the batches or none, and calls `done` on the loop, later. One write at a time. The
     * back end may read the batches' keys and encoded records, from any thread, until then. */
    void (*write)(struct backend *backend, const struct batch *batches, size_t count, backend_done_fn *done,
                  void *context);
    /* The same for `records` in place of all that it holds, however many they are. */
    void (*replace)(struct backend *backend, const struct raw_records *records, uint64_t index,
                    backend_done_fn *done, void *context);
    /* No write is under way. */
    void (*close)(struct backend *backend);
};

struct backend {
    const struct backend_ops *ops;
    const char *name; /* For messages. */
};

enum sqlite_safety {
    SQLITE_SYNCED,
    SQLITE_THROWAWAY, /* Never synced: it survives a crash of the agent, but not one of the machine. */
};

#define DAMAGE_ADVICE                                                                                      \
    "Tasks run on. Move it away, with the files that start with its name, and put a backup in its place. " \
    "Without one the agent starts empty, and tasks that it then has no record of are ended"

/* Creates the file if it is missing. ":memory:" works too. */
struct backend *sqlite_backend_open(const char *path, enum sqlite_safety safety, struct error *err);
