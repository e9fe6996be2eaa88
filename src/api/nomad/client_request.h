/* What the routes under /v1/client share. They are served by the node that has the allocation. */
#pragma once

#include "api/nomad/api.h"
#include "node/allocation_runner.h"

/* Each gives NULL when it has replied with an error. */
struct node_runtime *client_node(struct http_request *request, const struct nomad_api *api);
/* The allocation of the route's `id`. */
struct allocation_runner *client_allocation(struct http_request *request, const struct nomad_api *api);
struct task_runner *client_task(struct http_request *request, const struct allocation_runner *runner,
                                const char *name);

/* An answer that takes blocking calls to make. `make` runs on a worker, and fills in a zeroed value. */
struct slow_answer {
    const struct type *type;
    int (*make)(const struct slow_answer *question, void *answer, struct error *err);
    const char *directory, *path; /* Copied. */
    double mhz_per_core;
};

void client_answer_slowly(struct http_request *request, const struct slow_answer *question);
