#include "model/placement.h"

const struct type type_counts = {.kind = TYPE_MAP, .size = sizeof(struct counts), .element = &type_int};

#define AT(member) offsetof(struct node_scores, member)
static const struct field node_scores_fields[] = {
    {"binpack", NULL, &type_float, AT(binpack)},
    {"job-anti-affinity", NULL, &type_float, AT(job_anti_affinity)},
    {"node-reschedule-penalty", NULL, &type_float, AT(reschedule_penalty)},
    {"node-affinity", NULL, &type_float, AT(affinity)},
    {"allocation-spread", NULL, &type_float, AT(spread), .flags = FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
static const struct type type_node_scores = STRUCT_TYPE(struct node_scores, node_scores_fields);

#define AT(member) offsetof(struct node_score, member)
static const struct field node_score_fields[] = {
    {"NodeID", NULL, &type_string, AT(node_id)},
    {"Scores", NULL, &type_node_scores, AT(scores)},
    {"NormScore", NULL, &type_float, AT(total)},
    {0},
};
#undef AT
static const struct type type_node_score = STRUCT_TYPE(struct node_score, node_score_fields);

#define AT(member) offsetof(struct placement_metrics, member)
static const struct field metrics_fields[] = {
    {"NodesInPool", NULL, &type_int, AT(nodes_in_pool)},
    {"NodesEvaluated", NULL, &type_int, AT(nodes_evaluated)},
    {"NodesFiltered", NULL, &type_int, AT(nodes_filtered)},
    {"NodesExhausted", NULL, &type_int, AT(nodes_exhausted)},
    {"CoalescedFailures", NULL, &type_int, AT(coalesced_failures)},
    {"NodesAvailable", NULL, &type_counts, AT(nodes_available)},
    {"ClassFiltered", NULL, &type_counts, AT(class_filtered), .flags = FIELD_NULL_IF_EMPTY},
    {"ConstraintFiltered", NULL, &type_counts, AT(constraint_filtered), .flags = FIELD_NULL_IF_EMPTY},
    {"ClassExhausted", NULL, &type_counts, AT(class_exhausted), .flags = FIELD_NULL_IF_EMPTY},
    {"DimensionExhausted", NULL, &type_counts, AT(dimension_exhausted), .flags = FIELD_NULL_IF_EMPTY},
    {"ScoreMetaData", NULL, LIST_OF(&type_node_score), AT(scores), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
const struct type type_placement_metrics = STRUCT_TYPE(struct placement_metrics, metrics_fields);

const struct type type_placement_failures = {
    .kind = TYPE_MAP, .size = sizeof(struct placement_failures), .element = &type_placement_metrics};

#define AT(member) offsetof(struct placement_note, member)
static const struct field note_fields[] = {
    {"InPool", NULL, &type_int, AT(nodes_in_pool)},
    {"Evaluated", NULL, &type_int, AT(nodes_evaluated)},
    {"Scores", NULL, &type_node_scores, AT(scores)},
    {0},
};
#undef AT
const struct type type_placement_note = STRUCT_TYPE(struct placement_note, note_fields);

double node_scores_total(const struct node_scores *scores)
{
    double others[] = {scores->job_anti_affinity, scores->reschedule_penalty, scores->affinity,
                       scores->spread};
    double sum = scores->binpack, count = 1;
    for (size_t i = 0; i < ARRAY_LEN(others); i++) {
        sum += others[i];
        count += others[i] != 0;
    }
    return sum / count;
}

struct placement_metrics placement_note_expand(const struct placement_note *note, const char *node_id)
{
    struct placement_metrics metrics = {.nodes_in_pool = note->nodes_in_pool,
                                        .nodes_evaluated = note->nodes_evaluated};
    *vec_add(&metrics.scores) =
        (struct node_score){text_dup(node_id), note->scores, node_scores_total(&note->scores)};
    return metrics;
}
