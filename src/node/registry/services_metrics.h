/* What a node tells of its registrations and checks. */
#pragma once

#include "base/metrics.h"
#include "model/registration.h"

struct node_services;

/* Of the checks that the node runs itself, by kind. */
struct probe_counts {
    uint64_t results[HEALTH_KIND_SCRIPT + 1][HEALTH_PASSING + 1];
    struct timing durations[HEALTH_KIND_SCRIPT + 1];
};

void services_add_metrics(const struct node_services *services, struct metric_sheet *sheet);
