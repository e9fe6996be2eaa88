/* Simulated nodes that speak the node protocol to the servers' pure part. Their processes take time to
 * start and to stop, and those of a broken release crash or never become healthy. */
#pragma once

#include "unit/scheduler/cluster.h"

struct fleet_process {
    const struct allocation *allocation; /* As the node last heard of it. */
    enum client_status status;
    enum health_verdict verdict;
    nanos changes_at, judged_at;
    bool is_stopping, is_reported;
};

struct fleet_node {
    struct uuid id;
    nanos cut_off_since; /* 0 while it reaches the servers. */
    uint64_t index;
    VEC(struct fleet_process) processes;
};

struct fleet {
    struct cluster *cluster;
    struct random random;
    uint64_t collected_index;
    VEC(struct fleet_node) nodes;
};

/* Every third release is. */
bool release_is_broken(int release);

void fleet_add_node(struct fleet *fleet);
/* Lets each node poll, act and report. Returns what a node was made to do wrong, or NULL. */
const char *fleet_tick(struct fleet *fleet);
void fleet_crash_something(struct fleet *fleet);
void fleet_clear(struct fleet *fleet);
