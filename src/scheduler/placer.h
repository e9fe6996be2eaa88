/* Chooses nodes for the allocations of one group, during one evaluation. */
#pragma once

#include "scheduler/feasibility.h"
#include "scheduler/ledger.h"
#include "state/state.h"

/* One of the job's allocations appears on a node (+1) or is told to stop (-1). */
struct presence {
    const struct allocation *allocation;
    int change;
};

/* What the placers of one evaluation share. Its owner keeps `ledger` and `presences` up to date. */
struct site {
    const struct state *state;
    struct random *random;
    struct ledger ledger;
    VEC(struct presence) presences;
};

struct placer;

struct placer *placer_new(struct site *site, const struct job *job, const struct task_group *group);
void placer_free(struct placer *placer);

struct placement_request {
    const struct allocation *previous; /* May be NULL. */
    bool previous_is_stopping;         /* It was told to stop for this very placement. */
    const struct node *only_node;      /* For system jobs. */
};

/* Gives the allocation its node, resources, waits_for and metrics. */
bool placer_place(struct placer *placer, const struct placement_request *request,
                  struct allocation *allocation);
/* After a failure, adds what ruled out each node. */
void placer_explain(const struct placer *placer, const struct placement_request *request,
                    struct placement_metrics *failure);

/* Whether the node is one for this group, full or not. With `is_there`, for an allocation that it has. */
bool placer_accepts(struct placer *placer, const struct node *node, bool is_there);
