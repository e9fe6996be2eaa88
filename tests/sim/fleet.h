/* Simulated nodes that speak the node protocol to the servers' pure part. Their processes take time to
 * start and to stop, and those of a broken release crash or never become healthy. */
#pragma once

#include "unit/scheduler/cluster.h"

struct fleet_process {
    const struct allocation *allocation; /* As the node last heard of it. */
    enum client_status status;
    enum health_verdict verdict;
    nanos changes_at, judged_at;
    bool is_stopping, is_reported, was_given_up;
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
    size_t given_up; /* How many were stopped under stop_after_client_disconnect. */
    VEC(struct fleet_node) nodes;
};

/* Every third release is. */
bool release_is_broken(int release);

void fleet_add_node(struct fleet *fleet);
/* Lets each node poll, act and report. Returns what a node was made to do wrong, or NULL. */
const char *fleet_tick(struct fleet *fleet);
/* The machine is destroyed with all on it, purged, and replaced by a new one. */
void fleet_replace_node(struct fleet *fleet, struct fleet_node *node);
void fleet_crash_something(struct fleet *fleet);
void fleet_clear(struct fleet *fleet);
