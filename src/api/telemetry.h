/* Gathers an agent's metrics, when somebody asks and not before. */
#pragma once

#include "base/list.h"
#include "base/metrics.h"

struct node_runtime;
struct server;

struct telemetry_options {
    struct server *server; /* Borrowed, as is the node. Either may be NULL. */
    struct node_runtime *node;
    const char *host;
    const struct strlist *prefix_filter;
    bool filter_default;
    bool measures_host, measures_tasks, skips_dispatched_jobs;
};

/* Copies what it needs of the options. */
struct telemetry *telemetry_new(const struct telemetry_options *options);
/* Right after the node is freed, and once all readers have left. Accepts NULL. */
void telemetry_free(struct telemetry *telemetry);

/* Embedded in its owner, zeroed. */
struct telemetry_reader {
    /* NULL until `ready`. Readers that asked at about the same time share one. */
    const struct metric_sheet *sheet;
    void (*ready)(struct telemetry_reader *reader);
    /* Optional. It has been too slow, and has to leave within this call: only a few sheets are kept. */
    void (*evicted)(struct telemetry_reader *reader);
    struct link link;
};

/* `ready` is called in a later turn, with a sheet that was begun after this call. */
void telemetry_ask(struct telemetry *telemetry, struct telemetry_reader *reader);
/* At any time. Harmless on one that has not asked. */
void telemetry_leave(struct telemetry_reader *reader);
