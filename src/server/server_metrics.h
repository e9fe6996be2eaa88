/* What a server tells of itself; and the leader, of the cluster. */
#pragma once

#include "base/metrics.h"

struct change;
struct server;

struct server_counts {
    struct timing steps, evaluations;
    uint64_t placements;
};

/* For each change that the leader has made durable. */
void server_count_change(struct server_counts *counts, const struct change *change);

void server_add_metrics(const struct server *server, struct metric_sheet *sheet);

/* A walk over all jobs. Zeroed, it is at the start. */
struct job_census {
    bool skips_dispatched;
    char *namespace, *id; /* Of the next. */
    uint64_t pending, running, dead;
};

/* Adds a few hundred jobs' summaries. False when there are no more. */
bool job_census_continue(struct job_census *census, const struct server *server, struct metric_sheet *sheet);
void job_census_clear(struct job_census *census);
