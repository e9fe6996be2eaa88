/* The part of a group's reconciliation that its nodes cause: drains, partitions and returns. */
#include "scheduler/group_run.h"

#include "model/job_moves.h"

static const struct allocation **find_namesake(const struct pool *pool, const struct allocation *allocation)
{
    vec_each (holder, &pool->holders)
        if (text_equal((*holder)->name, allocation->name))
            return holder;
    return NULL;
}

static bool is_draining(const struct group_run *g, const struct allocation *allocation)
{
    const struct node *node = state_node(g->run->tx->state, allocation->node_id);
    return node && node->drain;
}

static bool is_serving(const struct group_run *g, const struct allocation *allocation)
{
    return allocation_is_serving(allocation, g->run->tx->now);
}

/* ---- Returns ---- */

static nanos running_since(const struct allocation *allocation)
{
    nanos latest = 0;
    vec_each (task, &allocation->task_states)
        latest = MAX(latest, task->value.started_at);
    return latest;
}

static bool keeps_original(const struct group_run *g, const struct allocation *original,
                           const struct allocation *replacement)
{
    if (allocation_has_ended(replacement) && replacement->client_status != CLIENT_COMPLETE)
        return true;
    if (replacement->job_index > original->job_index || original->client_status != CLIENT_RUNNING ||
        allocation_has_ended(replacement) || is_draining(g, original))
        return false;
    const char *rule = g->group->disconnect ? g->group->disconnect->reconcile : NULL;
    if (text_equal(rule, "keep_replacement") && replacement->client_status != CLIENT_UNKNOWN)
        return false;
    if (is_serving(g, original) != is_serving(g, replacement))
        return is_serving(g, original);
    if (text_equal(rule, "keep_original") || replacement->client_status != CLIENT_RUNNING)
        return true;
    if (text_equal(rule, "longest_running"))
        return running_since(original) <= running_since(replacement);
    return node_scores_total(&original->placement.scores) >=
           node_scores_total(&replacement->placement.scores);
}

static void reinstate(struct group_run *g, struct pool *pool, const struct allocation *original)
{
    struct allocation *holder = record_edit(original);
    text_set(&holder->next_allocation, NULL);
    transaction_put_allocation(g->run->tx, holder);
    const struct allocation **place = find_namesake(pool, original);
    if (place) {
        g->updates->stop += !allocation_has_ended(*place);
        run_stop(g->run, *place, STOP_RECONNECTED);
    } else {
        place = vec_add(&pool->holders);
        ++*pool_name_uses(pool, allocation_index(holder));
    }
    record_assign(place, holder);
}

void settle_returns(struct group_run *g, struct pool *pool)
{
    vec_each (entry, &pool->superseded) {
        const struct allocation *original = *entry;
        if (original->hands_over || original->desired_transition.migrate ||
            original->client_status == CLIENT_UNKNOWN || !run_has_room(g->run))
            continue;
        const struct allocation **replacement = find_namesake(pool, original);
        if (replacement ? keeps_original(g, original, *replacement)
                        : (int64_t)pool->holders.len < pool->size) {
            reinstate(g, pool, original);
        } else {
            g->updates->stop++;
            run_stop(g->run, original, STOP_RECONNECTED);
        }
    }
}

/* ---- Moves ---- */

static int64_t count_serving(const struct group_run *g, const struct pool *pool)
{
    int64_t serving = 0;
    vec_each (holder, &pool->holders)
        serving += is_serving(g, *holder) && !(*holder)->desired_transition.migrate;
    return serving;
}

static struct allocation *marked_to_migrate(const struct allocation *allocation)
{
    struct allocation *marked = record_edit(allocation);
    marked->desired_transition.migrate = true;
    return marked;
}

/* Returns how many are still under way. */
static int64_t end_hand_overs(struct group_run *g, struct pool *pool, bool all_serve)
{
    int64_t under_way = 0;
    vec_each (entry, &pool->superseded) {
        const struct allocation *old = *entry;
        if (!old->hands_over && !old->desired_transition.migrate)
            continue;
        const struct allocation **successor = find_namesake(pool, old);
        bool is_done =
            old->desired_transition.migrate || all_serve || (successor && is_serving(g, *successor));
        if (!is_done || !run_has_room(g->run)) {
            under_way++;
            continue;
        }
        AUTO(unref_record) struct allocation *marked = marked_to_migrate(old);
        g->updates->stop++;
        run_stop(g->run, marked, STOP_MIGRATED);
    }
    return under_way;
}

/* Gives the place to a new allocation, if there is room for one, and leaves the old one running. */
static void place_beside(struct group_run *g, struct pool *pool, const struct allocation **place)
{
    struct transaction *tx = g->run->tx;
    struct placement placement = pool_placement(g, pool, allocation_index(*place), *place);
    placement.overlaps = true;
    g->updates->place++;
    if (run_place(g->run, &placement))
        record_assign(place,
                      transaction_allocation(tx, transaction_allocation(tx, (*place)->id)->next_allocation));
}

/* Both versions must allow it, since either may be the one that cannot share its data. */
static bool starts_first(const struct group_run *g, const struct pool *pool, const struct allocation *old)
{
    return !pool->is_canary && old->client_status == CLIENT_RUNNING &&
           group_drains_start_first(g->run->job, g->group) &&
           group_drains_start_first(old->job, allocation_group(old));
}

/* How many more may be stopped, when `serving` are up. */
static int64_t stops_allowed(const struct group_run *g, const struct pool *pool, int64_t serving)
{
    int64_t limit = g->group->migrate->max_parallel, places = pool->size;
    if (g->is_deploying && !pool->is_canary)
        limit = MIN(limit, g->group->update->max_parallel);
    if (!pool_takes_newcomers(g, pool))
        places = MIN(places, (int64_t)(pool->holders.len + pool->vacated.len));
    return limit - (places - serving);
}

static bool is_settled(const struct allocation *holder)
{
    return !allocation_has_ended(holder) && !holder->desired_transition.migrate;
}

static void leave_draining_nodes(struct group_run *g, struct pool *pool, int64_t hand_overs)
{
    int64_t stops = stops_allowed(g, pool, count_serving(g, pool));
    int64_t starts = g->group->migrate->max_parallel - hand_overs;
    vec_each (place, &pool->holders) {
        const struct allocation *holder = *place;
        if (!is_settled(holder) || holder->client_status == CLIENT_UNKNOWN || !is_draining(g, holder) ||
            !run_has_room(g->run))
            continue;
        if (starts_first(g, pool, holder)) {
            if (starts-- > 0)
                place_beside(g, pool, place);
        } else if (!is_serving(g, holder) || stops-- > 0) { /* One that is down already costs nothing. */
            *place = marked_to_migrate(holder);
            record_unref(holder);
        } else {
            g->drain_waits = true;
        }
    }
}

void plan_moves(struct group_run *g, struct pool *pool)
{
    int64_t hand_overs = end_hand_overs(g, pool, count_serving(g, pool) >= pool->size);
    vec_each (place, &pool->holders)
        if ((*place)->client_status == CLIENT_UNKNOWN && is_settled(*place) &&
            group_replaces_unknown(allocation_group(*place)) && run_has_room(g->run))
            place_beside(g, pool, place);
    /* A batch job has until the deadline to finish where it is. */
    if (g->run->job->type == JOB_SERVICE &&
        cursor_first(state_find(g->run->tx->state, &nodes_table, NODES_BY_DUE, NO_KEY)))
        leave_draining_nodes(g, pool, hand_overs);
}
