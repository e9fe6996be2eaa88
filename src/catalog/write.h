/* A write to the catalog, as an agent hands it to the leader, and what came of it. */
#pragma once

#include "model/cluster_protocol.h"
#include "state/catalog_tables.h"

#define CLUSTER_CATALOG_WRITE_PATH CLUSTER_PREFIX "/catalog/write"

/* With the members of struct catalog_write that each uses. */
enum catalog_operation {
    CATALOG_BARRIER, /* Changes nothing: afterwards the agent has every earlier write. */
};

/* Callers fill one with borrowed members, and do not clear it. */
struct catalog_write {
    enum catalog_operation operation;
};

struct catalog_result {
    uint64_t index; /* A replica that has come this far shows the write. */
    bool declined;  /* Its condition did not hold, which is no error. */
    char *text;     /* What it made, such as an ID. */
    /* On the wire only, so that a refusal is not taken for one of the cluster's. */
    char *error;
    int64_t error_kind;
};

extern const struct type type_catalog_write, type_catalog_result;

/* `result` is NULL exactly when `err` is not. Both are borrowed. */
typedef void catalog_write_done(void *context, const struct catalog_result *result, const struct error *err);

/* Where an agent's writes go: to the leader in the same process, or over the link to the servers. */
struct catalog_sink {
    /* Keeps nothing of `write`. Calls `done` once, in a later turn of the loop, unless the returned handle is
     * cancelled first. A cancelled write may still happen. */
    void *(*submit)(struct catalog_sink *sink, const struct catalog_write *write, catalog_write_done *done,
                    void *context);
    void (*cancel)(void *handle);
};
