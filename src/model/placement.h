/* Why the scheduler chose a node, or found none: Nomad's AllocMetric. */
#pragma once

#include "base/fields.h"

struct counts {
    MAP_OF(int64_t);
};

/* Each is from -1 to 1, and 0 when it did not apply. */
struct node_scores {
    double binpack, job_anti_affinity, reschedule_penalty, affinity, spread;
};

struct node_score {
    char *node_id;
    struct node_scores scores;
    double total;
};

/* The little that an allocation keeps of how its node was chosen. */
struct placement_note {
    int64_t nodes_in_pool, nodes_evaluated;
    struct node_scores scores;
};

struct placement_metrics {
    int64_t nodes_in_pool, nodes_evaluated, nodes_filtered, nodes_exhausted;
    int64_t coalesced_failures;    /* How many more of the group failed in the same way. */
    struct counts nodes_available; /* By datacenter. */
    struct counts class_filtered, constraint_filtered;
    struct counts class_exhausted, dimension_exhausted;
    VEC(struct node_score) scores;
};

/* By group. */
struct placement_failures {
    MAP_OF(struct placement_metrics);
};

extern const struct type type_counts, type_placement_note, type_placement_metrics, type_placement_failures;

/* The mean of the scores that apply. */
double node_scores_total(const struct node_scores *scores);
/* The note as the API shows it. Release it with type_clear. */
struct placement_metrics placement_note_expand(const struct placement_note *note, const char *node_id);
