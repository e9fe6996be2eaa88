/* Reads of the store, all of which can block on ?index=.
 *
 * A reader looks records up through these functions, which note what the answer depends on, and writes
 * the answer. If that is no newer than the caller's index, the answer is dropped, and the reader runs
 * again when one of those records changes. So a reader must have no other effect. */
#pragma once

#include "api/nomad/api.h"
#include "state/workload_tables.h"
#include "store/store.h"

struct reading {
    struct http_request *request;
    const struct nomad_api *api;
    const struct state *state; /* Look-ups made on it directly are not watched. */
    const char *namespace;
    struct json_writer *json;
    uint64_t index;
    char *next_token;
    struct waiter *waiter; /* NULL unless the read may block. */
};

struct reader {
    int (*read)(struct reading *reading, struct error *err);
};

void serve_read(struct http_request *request, void *context);

/* The last two members of a route. */
#define READ(function) serve_read, (&(const struct reader){function})

/* As state_get and state_find. */
const void *reading_get(struct reading *reading, const struct table *table, struct key key);
struct cursor reading_find(struct reading *reading, const struct table *table, int index, struct key key);
/* The record whose ID is the route's :id. Otherwise NULL, with "<noun> not found". */
const void *reading_get_by_id(struct reading *reading, const struct table *table, const char *noun,
                              struct error *err);
/* The job that the route's id names, likewise. */
const struct listing *reading_get_job(struct reading *reading, struct error *err);

/* How the records of one table are listed. */
struct list_kind {
    const struct table *table;
    /* Where a record has its namespace; 0 if it has none. It may be the first part of the key. */
    size_t namespace_offset;
    /* NULL writes the whole record. */
    void (*write)(struct reading *reading, const void *record);
    /* NULL lists all. */
    bool (*wanted)(const struct reading *reading, const void *record);
    /* Oldest first, or with ?reverse=true newest first, instead of in the order of the key. */
    bool by_creation;
};

/* The whole table, narrowed by namespace and ?prefix=, in pages. */
int reading_list(struct reading *reading, const struct list_kind *kind, struct error *err);
/* Just the records of a search. */
void reading_list_of(struct reading *reading, const struct list_kind *kind, struct cursor cursor);
