#include "scheduler/placer.h"

#include "scheduler/fit.h"
#include "scheduler/tally.h"
#include "state/workload_tables.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    /* How many nodes with room are compared for one placement. More would pack little better. */
    CHOICES = 16,
    /* A preference may be for a few nodes of many, so more are compared, within this much work a group. */
    PREFERRED_CHOICES_MIN = 100,
    PREFERRED_CHOICES_BUDGET = 200000,
    /* While so many nodes in a row have suited, the next is judged only if it would be the best choice. */
    SUITED_TO_PRESUME = 64,
    READ_AHEAD = 4,
};

struct candidate {
    const struct node *node;
    bool is_judged;
    const char *unsuitable; /* Why it never will do, or NULL. */
    double affinity;

    uint64_t refused_in; /* The attempt in which it was last ruled out, and why: */
    const char *refusal;
    bool is_exhausted;
};

struct distinct_rule {
    struct tally tally;
    int64_t limit;
    bool is_hosts;
};

struct spread_rule {
    struct tally tally;
    const struct spread *spread;
};

struct placer {
    struct site *site;
    const struct job *job;
    const struct task_group *group;
    const struct scheduler_config *config;
    struct group_needs needs;
    struct matcher matcher;
    VEC(const struct affinity *) affinities;
    VEC(struct distinct_rule) distinct;
    VEC(struct spread_rule) spreads;
    struct tally neighbours;
    size_t presences_seen;

    bool has_candidates;
    VEC(struct candidate) candidates; /* The ready nodes of its pool and datacenters, by ID. */
    int64_t nodes_in_pool;
    size_t next; /* Each search goes on where the last one ended. */
    uint64_t attempt;
    int64_t suited_in_a_row;
    struct strmap reasons; /* One copy of each, for the candidates to point at. */
};

static void add_distinct_rules(struct placer *placer, const struct constraints *constraints,
                               const char *group)
{
    vec_each (constraint, constraints) {
        enum operator_kind kind = operator_of(constraint->operand);
        bool wanted = true;
        int64_t limit = 1;
        if (kind == OPERATOR_DISTINCT_HOSTS) {
            text_to_bool(constraint->value, &wanted);
            if (wanted)
                *vec_add(&placer->distinct) = (struct distinct_rule){{TALLY_BY_NODE, group}, 1, true};
        } else if (kind == OPERATOR_DISTINCT_PROPERTY) {
            text_to_int(constraint->value, &limit);
            *vec_add(&placer->distinct) =
                (struct distinct_rule){{constraint->attribute, group}, limit, false};
        }
    }
}

static void add_preferences(struct placer *placer, const struct affinities *affinities,
                            const struct spreads *spreads)
{
    vec_each (affinity, affinities)
        vec_push(&placer->affinities, affinity);
    vec_each (spread, spreads)
        *vec_add(&placer->spreads) = (struct spread_rule){{spread->attribute, placer->group->name}, spread};
}

struct placer *placer_new(struct site *site, const struct job *job, const struct task_group *group)
{
    struct placer *placer = NEW(struct placer);
    *placer = (struct placer){.site = site,
                              .job = job,
                              .group = group,
                              .config = state_scheduler_config(site->state),
                              .needs = group_needs(group),
                              .neighbours = {TALLY_BY_NODE, group->name}};
    add_distinct_rules(placer, &job->constraints, NULL);
    add_distinct_rules(placer, &group->constraints, group->name);
    add_preferences(placer, &job->affinities, &job->spreads);
    add_preferences(placer, &group->affinities, &group->spreads);
    vec_each (task, &group->tasks) {
        add_distinct_rules(placer, &task->constraints, group->name);
        add_preferences(placer, &task->affinities, &(struct spreads){0});
    }
    return placer;
}

void placer_free(struct placer *placer)
{
    matcher_clear(&placer->matcher);
    vec_each (rule, &placer->distinct)
        tally_clear(&rule->tally);
    vec_each (rule, &placer->spreads)
        tally_clear(&rule->tally);
    tally_clear(&placer->neighbours);
    vec_clear(&placer->affinities);
    vec_clear(&placer->distinct);
    vec_clear(&placer->spreads);
    vec_clear(&placer->candidates);
    strmap_clear(&placer->reasons);
    free(placer);
}

static void catch_up(struct placer *placer)
{
    for (; placer->presences_seen < placer->site->presences.len; placer->presences_seen++) {
        const struct presence *presence = &placer->site->presences.items[placer->presences_seen];
        const char *group = presence->allocation->task_group;
        if (text_equal(group, placer->group->name))
            tally_add_value(&placer->neighbours, presence->allocation->node_id, presence->change);
        bool has_rules = placer->distinct.len + placer->spreads.len > 0;
        const struct node *node =
            has_rules ? state_node(placer->site->state, presence->allocation->node_id) : NULL;
        if (!node)
            continue;
        vec_each (rule, &placer->distinct)
            tally_add(&rule->tally, node, group, presence->change);
        vec_each (rule, &placer->spreads)
            tally_add(&rule->tally, node, group, presence->change);
    }
}

static void list_candidates(struct placer *placer)
{
    if (placer->has_candidates)
        return;
    placer->has_candidates = true;
    cursor_each (node, struct node, state_all(placer->site->state, &nodes_table)) {
        if (!node_takes_work(node) || !node_is_in_pool(node, placer->job))
            continue;
        placer->nodes_in_pool++;
        if (node_is_in_datacenters(node, placer->job))
            vec_add(&placer->candidates)->node = node;
    }
    placer->next = random_below(placer->site->random, placer->candidates.len);
}

static int compare_with_candidate(const void *id, const void *candidate)
{
    return text_compare(id, ((const struct candidate *)candidate)->node->id);
}

static struct candidate *find_candidate(const struct placer *placer, const char *node_id)
{
    if (placer->candidates.len == 0)
        return NULL;
    return bsearch(node_id, placer->candidates.items, placer->candidates.len, sizeof(struct candidate),
                   compare_with_candidate);
}

static const char *keep_reason(struct placer *placer, const struct buf *reason)
{
    if (!strmap_get(&placer->reasons, buf_text(reason)))
        strmap_set(&placer->reasons, buf_text(reason), buf_text(reason));
    return strmap_get(&placer->reasons, buf_text(reason));
}

static double affinity_score(struct placer *placer, const struct node *node)
{
    int64_t matched = 0, total = 0;
    vec_each (entry, &placer->affinities) {
        const struct affinity *affinity = *entry;
        total += llabs(affinity->weight);
        if (matcher_holds(&placer->matcher, node, affinity->attribute, affinity->operand, affinity->value))
            matched += affinity->weight;
    }
    return total ? (double)matched / (double)total : 0;
}

static void judge(struct placer *placer, struct candidate *candidate)
{
    if (candidate->is_judged)
        return;
    candidate->is_judged = true;
    AUTO(buf_clear) struct buf reason = {0};
    if (node_suits_group(&placer->matcher, candidate->node, placer->job, placer->group, &reason))
        candidate->affinity = affinity_score(placer, candidate->node);
    else
        candidate->unsuitable = keep_reason(placer, &reason);
    placer->suited_in_a_row = candidate->unsuitable ? 0 : placer->suited_in_a_row + 1;
}

/* The rule that one allocation more on the node would break, or NULL. `own` of those there do not count. */
static const char *broken_distinct_rule(struct placer *placer, const struct node *node, int64_t own)
{
    vec_each (rule, &placer->distinct) {
        int64_t count = tally_count(&rule->tally, node);
        if (count >= 0 && count - own < rule->limit)
            continue;
        if (rule->is_hosts)
            return "distinct_hosts";
        AUTO(buf_clear) struct buf reason = {0};
        if (count < 0)
            buf_printf(&reason, "missing property \"%s\"", rule->tally.attribute);
        else
            buf_printf(&reason, "distinct_property: %s=%s used by %" PRId64 " allocs", rule->tally.attribute,
                       target_value(node, rule->tally.attribute), count);
        return keep_reason(placer, &reason);
    }
    return NULL;
}

bool placer_accepts(struct placer *placer, const struct node *node, bool is_there)
{
    catch_up(placer);
    AUTO(buf_clear) struct buf reason = {0};
    return node_is_in_pool(node, placer->job) && node_is_in_datacenters(node, placer->job) &&
           node_suits_group(&placer->matcher, node, placer->job, placer->group, &reason) &&
           !broken_distinct_rule(placer, node, is_there);
}

static bool refuse(struct placer *placer, struct candidate *candidate, const char *reason, bool is_exhausted)
{
    candidate->refused_in = placer->attempt;
    candidate->refusal = reason;
    candidate->is_exhausted = is_exhausted;
    return false;
}

/* 1 for a node that would be full, and 0 for an empty one. The curve favours filling one dimension
 * over half-filling both. */
static double packing_score(struct amounts used, struct amounts capacity)
{
    double free_cpu = 1 - (double)used.cpu / (double)MAX(capacity.cpu, 1);
    double free_memory = 1 - (double)used.memory_mb / (double)MAX(capacity.memory_mb, 1);
    return (20 - exp(M_LN10 * free_cpu) - exp(M_LN10 * free_memory)) / 18;
}

static double spread_score(const struct placer *placer, const struct node *node)
{
    double sum = 0, weights = 0;
    vec_each (rule, &placer->spreads) {
        sum += (double)rule->spread->weight *
               tally_spread_score(&rule->tally, rule->spread, node, placer->group->count);
        weights += (double)rule->spread->weight;
    }
    return weights > 0 ? sum / weights : 0;
}

static bool failed_there(const struct allocation *previous, const struct node *node)
{
    if (!previous || previous->client_status != CLIENT_FAILED)
        return false;
    if (previous->reschedule_tracker)
        vec_each (event, &previous->reschedule_tracker->events)
            if (text_equal(event->previous_node, node->id))
                return true;
    return text_equal(previous->node_id, node->id);
}

struct choice {
    struct candidate *candidate;
    struct node_scores scores;
    double total;
    int64_t evaluated;
};

/* Makes the candidate the choice if it is the best so far. False when it is ruled out. Ports and cores
 * are dear to check, so that is left for the one that is chosen. */
static bool consider(struct placer *placer, const struct placement_request *request,
                     struct candidate *candidate, struct choice *choice)
{
    if (candidate->refused_in == placer->attempt)
        return false;
    choice->evaluated++;
    bool is_presumed =
        choice->candidate && placer->suited_in_a_row >= SUITED_TO_PRESUME && placer->affinities.len == 0;
    if (!is_presumed)
        judge(placer, candidate);
    const struct node *node = candidate->node;
    const char *reason =
        candidate->unsuitable ? candidate->unsuitable : broken_distinct_rule(placer, node, 0);
    if (reason)
        return refuse(placer, candidate, reason, false);
    struct amounts capacity = node_capacity(node);
    struct amounts used = amounts_plus(ledger_usage(&placer->site->ledger, node->id)->live,
                                       amounts_needed(&placer->needs, node), 1);
    if ((reason = exhausted_dimension(used, capacity)))
        return refuse(placer, candidate, reason, true);

    int64_t neighbours = tally_count(&placer->neighbours, node);
    double fullness = packing_score(used, capacity);
    struct node_scores scores = {
        .binpack = placer->config->algorithm == ALGORITHM_SPREAD ? 1 - fullness : fullness,
        .job_anti_affinity =
            neighbours > 0 ? -(double)(neighbours + 1) / (double)MAX(placer->group->count, neighbours + 1)
                           : 0,
        .reschedule_penalty = failed_there(request->previous, node) ? -1 : 0,
        .affinity = candidate->affinity,
        .spread = spread_score(placer, node),
    };
    double total = node_scores_total(&scores);
    if (choice->candidate && total <= choice->total)
        return true;
    judge(placer, candidate);
    if (candidate->unsuitable)
        return refuse(placer, candidate, candidate->unsuitable, false);
    *choice = (struct choice){candidate, scores, total, choice->evaluated};
    return true;
}

static const struct node *node_ahead(const struct placer *placer, size_t steps)
{
    return placer->candidates.items[(placer->next + steps) % placer->candidates.len].node;
}

/* The nodes of a large cluster do not fit in the cache. */
static void read_ahead(const struct placer *placer)
{
    const struct node *far = node_ahead(placer, READ_AHEAD);
    __builtin_prefetch(&far->id);
    __builtin_prefetch(&far->resources);
    __builtin_prefetch(&far->reserved);
    __builtin_prefetch(node_ahead(placer, READ_AHEAD / 2)->id);
}

static struct choice choose(struct placer *placer, const struct placement_request *request)
{
    struct choice choice = {0};
    const struct allocation *previous = request->previous;
    bool is_sticky =
        previous && (placer->group->ephemeral_disk->sticky || placer->group->ephemeral_disk->migrate);
    const char *first_node = request->only_node ? request->only_node->id
                             : is_sticky        ? previous->node_id
                                                : NULL;
    struct candidate *first = first_node ? find_candidate(placer, first_node) : NULL;
    if ((first && consider(placer, request, first, &choice)) || request->only_node)
        return choice;

    int64_t wanted =
        placer->affinities.len + placer->spreads.len == 0
            ? CHOICES
            : MAX(PREFERRED_CHOICES_MIN, PREFERRED_CHOICES_BUDGET / MAX(placer->group->count, 1));
    for (size_t left = placer->candidates.len; left > 0 && wanted > 0; left--) {
        read_ahead(placer);
        wanted -= consider(placer, request, &placer->candidates.items[placer->next], &choice);
        placer->next = (placer->next + 1) % placer->candidates.len;
    }
    return choice;
}

static void note_refusal(const struct placer *placer, const struct candidate *candidate,
                         struct placement_metrics *failure)
{
    const struct node *node = candidate->node;
    failure->nodes_in_pool = placer->nodes_in_pool;
    failure->nodes_evaluated++;
    ++*map_put(&failure->nodes_available, node->datacenter);
    ++*(candidate->is_exhausted ? &failure->nodes_exhausted : &failure->nodes_filtered);
    struct counts *reasons =
        candidate->is_exhausted ? &failure->dimension_exhausted : &failure->constraint_filtered;
    struct counts *classes = candidate->is_exhausted ? &failure->class_exhausted : &failure->class_filtered;
    ++*map_put(reasons, candidate->refusal);
    if (!text_is_empty(node->node_class))
        ++*map_put(classes, node->node_class);
}

void placer_explain(const struct placer *placer, const struct placement_request *request,
                    struct placement_metrics *failure)
{
    if (request->only_node) {
        const struct candidate *candidate = find_candidate(placer, request->only_node->id);
        if (candidate)
            note_refusal(placer, candidate, failure);
        return;
    }
    failure->nodes_in_pool = placer->nodes_in_pool;
    vec_each (datacenter, &placer->job->datacenters)
        if (!strchr(text_or_empty(*datacenter), '*'))
            map_put(&failure->nodes_available, text_or_empty(*datacenter));
    vec_each (candidate, &placer->candidates)
        note_refusal(placer, candidate, failure);
}

/* Further digits say nothing, and are slow to write. A score that applied must not become 0. */
static double rounded(double score)
{
    double millionths = round(score * 1e6);
    return millionths != 0 ? millionths / 1e6 : score;
}

static void settle(const struct placer *placer, const struct choice *choice, struct allocation *allocation)
{
    const struct node *node = choice->candidate->node;
    text_set(&allocation->node_id, node->id);
    text_set(&allocation->node_name, node->name);
    allocation->placement = (struct placement_note){placer->nodes_in_pool, choice->evaluated, choice->scores};
    struct node_scores *kept = &allocation->placement.scores;
    kept->binpack = rounded(kept->binpack);
    kept->job_anti_affinity = rounded(kept->job_anti_affinity);
    kept->affinity = rounded(kept->affinity);
    kept->spread = rounded(kept->spread);
}

bool placer_place(struct placer *placer, const struct placement_request *request,
                  struct allocation *allocation)
{
    catch_up(placer);
    list_candidates(placer);
    placer->attempt++;
    for (struct choice choice; (choice = choose(placer, request)).candidate;) {
        const struct node *node = choice.candidate->node;
        struct fit_request fit = {
            .group = placer->group,
            .node = node,
            .usage = ledger_usage(&placer->site->ledger, node->id),
            .replaced = request->previous_is_stopping ? request->previous : NULL,
            .random = placer->site->random,
            .oversubscribes_memory = placer->config->oversubscribes_memory,
        };
        AUTO(buf_clear) struct buf exhausted = {0};
        if (fit_assign(&fit, allocation, &exhausted)) {
            settle(placer, &choice, allocation);
            return true;
        }
        refuse(placer, choice.candidate, keep_reason(placer, &exhausted), true);
    }
    return false;
}
