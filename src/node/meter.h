/* Puts a node's metrics on a sheet. It measures a few tasks at a time and the machine on a worker, so a
 * node with thousands of tasks carries on meanwhile. */
#pragma once

#include "base/metrics.h"

struct node_context;

struct meter_options {
    bool measures_host, measures_tasks;
    void (*done)(void *context);
    void *context;
};

struct meter *meter_new(struct node_context *node, const struct meter_options *options);
/* Right after the node is freed. Accepts NULL. */
void meter_free(struct meter *meter);

/* One at a time. It borrows the sheet until `done`, which is called in a later turn. What has not been
 * measured within a few seconds is left out. */
void meter_read(struct meter *meter, struct metric_sheet *sheet);
