#include "scheduler/reconcile.h"

#include "scheduler/group_run.h"
#include "scheduler/reschedule.h"

static void pool_clear(struct pool *pool)
{
    vec_each (holder, &pool->holders)
        record_unref(*holder);
    vec_clear(&pool->holders);
    vec_clear(&pool->vacated);
    vec_clear(&pool->superseded);
    vec_clear(&pool->name_uses);
}

int64_t *pool_name_uses(struct pool *pool, int64_t index)
{
    while ((int64_t)pool->name_uses.len <= index)
        vec_add(&pool->name_uses);
    return &pool->name_uses.items[index];
}

static int64_t take_free_name(struct pool *pool, int64_t from)
{
    while (*pool_name_uses(pool, from) > 0)
        from++;
    ++*pool_name_uses(pool, from);
    return from;
}

static bool is_current(const struct run *run, const struct allocation *allocation)
{
    return allocation->job_index == run->job->job_modify_index;
}

/* Whether one that no longer runs has any bearing on this version. A batch job starts over with each. */
static bool still_matters(const struct run *run, const struct allocation *allocation)
{
    return text_is_empty(allocation->next_allocation) &&
           listing_has_version(run->listing, allocation->job_index) &&
           (!job_is_batch(run->job) || is_current(run, allocation));
}

static void stop(struct group_run *g, const struct allocation *allocation)
{
    if (!run_has_room(g->run)) {
        run_put_off(g->run, g->group->name, (struct chore){CHORE_STOP, allocation});
        return;
    }
    run_stop(g->run, allocation, STOP_NOT_NEEDED);
    g->updates->stop += !allocation_has_ended(allocation);
}

static const struct allocation *promote(struct group_run *g, const struct allocation *canary)
{
    if (!run_has_room(g->run))
        return canary;
    struct allocation *promoted = record_edit(canary);
    promoted->deployment_status->canary = false;
    promoted->deployment_status->modify_index = g->run->tx->batch.index;
    transaction_send_allocation(g->run->tx, promoted);
    return promoted;
}

static void sort_into_pools(struct group_run *g)
{
    struct run *run = g->run;
    vec_each (entry, run_allocations(run, g->group->name)) {
        const struct allocation *allocation = *entry;
        if (allocation_is_terminal(allocation) && !still_matters(run, allocation))
            continue;
        bool is_canary = run_is_unpromoted_canary(run, allocation);
        bool is_abandoned =
            is_canary && !(g->is_deploying && text_equal(allocation->deployment_id, run->deployment_id));
        struct pool *pool = is_canary ? &g->canaries : &g->main;
        if (allocation->desired_status != DESIRED_RUN) {
            if (!is_abandoned &&
                (allocation->client_status == CLIENT_LOST || allocation->desired_transition.migrate))
                vec_push(&pool->vacated, allocation);
        } else if (is_abandoned) {
            stop(g, allocation);
        } else if (allocation_is_superseded(allocation)) {
            vec_push(&pool->superseded, allocation);
        } else {
            vec_push(&pool->holders,
                     record_ref(allocation_is_canary(allocation) && !is_canary ? promote(g, allocation)
                                                                               : allocation));
            ++*pool_name_uses(pool, allocation_index(allocation));
        }
    }
}

/* By name, and of two with one name, the newer first. */
static int compare_by_name(const void *left, const void *right)
{
    const struct allocation *a = *(const struct allocation *const *)left,
                            *b = *(const struct allocation *const *)right;
    int order = COMPARE(allocation_index(a), allocation_index(b));
    order = order ? order : COMPARE(b->job_index, a->job_index);
    order = order ? order : COMPARE(b->record.create_index, a->record.create_index);
    return order ? order : text_compare(a->id, b->id);
}

/* Lower goes first: the broken, then those that may be up, then those that are. */
static int worth_keeping(const struct allocation *allocation, nanos now)
{
    if (allocation_is_serving(allocation, now))
        return 2;
    return allocation->client_status == CLIENT_RUNNING && allocation_verdict(allocation) != VERDICT_UNHEALTHY;
}

/* The same, with those that have ended before all others. */
static int worth_as_surplus(const struct allocation *allocation, nanos now)
{
    return allocation_has_ended(allocation) ? 0 : 1 + worth_keeping(allocation, now);
}

/* Batch work, and a volume for each allocation, are known by their index. */
static bool needs_lowest_names(const struct group_run *g)
{
    vec_each (volume, &g->group->volumes)
        if (volume->value.per_alloc)
            return true;
    return job_is_batch(g->run->job);
}

/* Those that promoted canaries stand in for go first, then those that are down, and of equals the highest
 * names. So a smaller count never leaves fewer in service than it has to. */
static void trim(struct group_run *g, struct pool *pool)
{
    int64_t surplus = (int64_t)pool->holders.len - pool->size;
    if (surplus <= 0)
        return;
    vec_sort(&pool->holders, compare_by_name);
    bool by_name_only = needs_lowest_names(g);
    for (int worth = -1; worth <= 3; worth++) {
        for (size_t at = pool->holders.len; at-- > 0 && surplus > 0;) {
            const struct allocation **holder = &pool->holders.items[at];
            if (!*holder)
                continue;
            int64_t *uses = pool_name_uses(pool, allocation_index(*holder));
            if (worth < 0 ? *uses == 1 : !by_name_only && worth_as_surplus(*holder, g->run->tx->now) > worth)
                continue;
            --*uses;
            surplus--;
            stop(g, *holder);
            unref_record(holder);
        }
    }
    size_t kept = 0;
    vec_each (holder, &pool->holders)
        if (*holder)
            pool->holders.items[kept++] = *holder;
    pool->holders.len = kept;
}

/* Its own, unless that is shared or beyond the count: so the names drift back to the lowest. */
static int64_t successor_name(struct pool *pool, const struct allocation *holder)
{
    int64_t index = allocation_index(holder);
    if (pool->is_canary || (*pool_name_uses(pool, index) == 1 && index < pool->size))
        return index;
    --*pool_name_uses(pool, index);
    return take_free_name(pool, 0);
}

/* Until a version has proved itself, it does not spread by way of failures. */
static bool keeps_versions(const struct group_run *g, const struct pool *pool)
{
    return !pool->is_canary && (g->awaits_promotion || g->is_paused || g->has_failed);
}

struct placement pool_placement(const struct group_run *g, const struct pool *pool, int64_t index,
                                const struct allocation *previous)
{
    const struct run *run = g->run;
    bool keeps = previous && keeps_versions(g, pool) && !previous->job->is_stand_in &&
                 listing_has_version(run->listing, previous->job_index);
    return (struct placement){
        .job = keeps ? previous->job : run->job,
        .group = g->group->name,
        .index = index,
        .canary = pool->is_canary,
        .previous = previous,
    };
}

static void migrate(struct group_run *g, struct pool *pool, const struct allocation *allocation)
{
    struct placement placement = pool_placement(g, pool, successor_name(pool, allocation), allocation);
    placement.stop_previous = STOP_MIGRATED;
    g->updates->migrate++;
    if (!run_place(g->run, &placement))
        run_stop(g->run, allocation, STOP_MIGRATED);
}

static nanos reschedule_time(const struct group_run *g, const struct allocation *failed)
{
    const struct run *run = g->run;
    if (run->evaluation->force_reschedule)
        return 0;
    if (g->has_failed && text_equal(failed->deployment_id, run->deployment_id) &&
        allocation_verdict(failed) != VERDICT_HEALTHY)
        return NANOS_NEVER;
    if (!text_is_empty(failed->followup_eval_id)) {
        const struct evaluation *followup = transaction_evaluation(run->tx, failed->followup_eval_id);
        return followup && !evaluation_has_ended(followup) ? followup->wait_until : 0;
    }
    return nanos_add(failed->modify_time,
                     reschedule_delay(g->group->reschedule, failed->reschedule_tracker, failed->modify_time));
}

static void reschedule(struct group_run *g, struct pool *pool, const struct allocation *failed)
{
    struct run *run = g->run;
    /* A new version owes nothing to the failures of an old one. */
    bool starts_over = !is_current(run, failed) && !keeps_versions(g, pool);
    nanos time = starts_over ? 0 : reschedule_time(g, failed);
    if (time > run->tx->now) {
        g->updates->ignore++;
        if (time != NANOS_NEVER && text_is_empty(failed->followup_eval_id)) {
            struct allocation *waiting = record_edit(failed);
            waiting->followup_eval_id = text_dup(run_follow_up(run, time, TRIGGER_ALLOC_FAILURE));
            transaction_put_allocation(run->tx, waiting);
        }
        return;
    }
    struct placement placement = pool_placement(g, pool, successor_name(pool, failed), failed);
    struct reschedule_tracker *tracker =
        starts_over ? NULL : reschedule_track(g->group->reschedule, failed, run->tx->now);
    placement.stop_previous = STOP_RESCHEDULED;
    placement.tracker = tracker;
    g->updates->place++;
    g->updates->stop++;
    run_place(run, &placement);
    type_free(&type_reschedule_tracker, tracker);
}

static void tend_holders(struct group_run *g, struct pool *pool)
{
    struct run *run = g->run;
    vec_each (entry, &pool->holders) {
        const struct allocation *holder = *entry;
        if (!run_has_room(run)) {
            if (!is_current(run, holder) && !keeps_versions(g, pool))
                run_put_off(run, g->group->name, (struct chore){CHORE_UPDATE, holder});
            continue;
        }
        bool is_done = job_is_batch(run->job) && holder->client_status == CLIENT_COMPLETE;
        if (holder->desired_transition.migrate && !is_done) {
            migrate(g, pool, holder);
        } else if (allocation_has_ended(holder) && !is_done) {
            reschedule(g, pool, holder);
        } else if (is_current(run, holder) || holder->client_status == CLIENT_UNKNOWN) {
            g->updates->ignore++;
        } else if (!run_can_update_in_place(run, holder)) {
            vec_push(&g->outdated, holder);
        } else if (keeps_versions(g, pool)) {
            g->updates->ignore++;
        } else {
            g->updates->in_place++;
            run_update_in_place(run, holder);
        }
    }
}

bool pool_takes_newcomers(const struct group_run *g, const struct pool *pool)
{
    if (g->is_paused || (g->awaits_promotion && !pool->is_canary))
        return false;
    /* After a failure the version may still fill its own group, as when room comes late. */
    vec_each (holder, &pool->holders)
        if (g->has_failed && !is_current(g->run, *holder))
            return false;
    return true;
}

/* A canary takes the name of an allocation that it will replace, while there are such. */
static int64_t name_canary(struct group_run *g, size_t *next_outdated)
{
    while (*next_outdated < g->outdated.len) {
        int64_t index = allocation_index(g->outdated.items[(*next_outdated)++]);
        if (*pool_name_uses(&g->canaries, index) == 0)
            return take_free_name(&g->canaries, index);
    }
    int64_t index = 0;
    while (*pool_name_uses(&g->main, index) > 0 || *pool_name_uses(&g->canaries, index) > 0)
        index++;
    return take_free_name(&g->canaries, index);
}

static bool fill_place(struct group_run *g, struct pool *pool, int64_t index,
                       const struct allocation *previous)
{
    struct placement placement = pool_placement(g, pool, index, previous);
    ++*(pool->is_canary ? &g->updates->canary : &g->updates->place);
    return run_place(g->run, &placement);
}

/* Returns how many vacancies are left. One whose name is beyond the count comes last, and gets a new name. */
static int64_t succeed_vacated(struct group_run *g, struct pool *pool, int64_t vacancies)
{
    vec_sort(&pool->vacated, compare_by_name);
    vec_each (previous, &pool->vacated) {
        int64_t index = allocation_index(*previous);
        bool is_beyond = !pool->is_canary && index >= pool->size;
        if (vacancies == 0 || !run_has_room(g->run))
            return 0;
        if (*pool_name_uses(pool, index) > 0 || (is_beyond && needs_lowest_names(g)))
            continue;
        fill_place(g, pool, take_free_name(pool, is_beyond ? 0 : index), *previous);
        vacancies--;
    }
    return vacancies;
}

static void fill_vacancies(struct group_run *g, struct pool *pool)
{
    int64_t vacancies = succeed_vacated(g, pool, pool->size - (int64_t)pool->holders.len);
    if (!pool_takes_newcomers(g, pool))
        return;
    size_t next_outdated = 0;
    for (int64_t index = 0; vacancies-- > 0;) {
        if (pool->is_canary && !run_has_room(g->run))
            return;
        index = pool->is_canary ? name_canary(g, &next_outdated) : take_free_name(pool, index);
        if (!run_has_room(g->run)) {
            run_put_off(g->run, g->group->name, (struct chore){CHORE_PLACE, .index = index});
        } else if (!fill_place(g, pool, index, NULL)) {
            *(pool->is_canary ? &g->updates->canary : &g->updates->place) += vacancies;
            run_fail_alike(g->run, g->group->name, vacancies);
            return;
        }
    }
}

/* How many more allocations may be replaced now. */
struct budget {
    int64_t any;     /* Bounds how many of the new version are on their way up. */
    int64_t serving; /* Bounds how many instances are down, whatever the cause. */
};

/* Taken before this run changes anything, so places that it fills count as being on their way up. */
static struct budget budget_of(const struct group_run *g)
{
    if (!g->is_deploying && !g->has_failed)
        return (struct budget){INT64_MAX, INT64_MAX};
    if (keeps_versions(g, &g->main))
        return (struct budget){0};
    int64_t down = g->main.size, old_and_down = 0;
    vec_each (entry, &g->main.holders) {
        const struct allocation *holder = *entry;
        if (is_current(g->run, holder) && allocation_verdict(holder) == VERDICT_UNHEALTHY)
            return (struct budget){0};
        if (holder->desired_transition.migrate || allocation_has_ended(holder))
            continue;
        if (allocation_is_serving(holder, g->run->tx->now))
            down--;
        else if (!is_current(g->run, holder))
            old_and_down++;
    }
    int64_t limit = g->group->update->max_parallel;
    return (struct budget){.any = limit - (down - old_and_down), .serving = limit - down};
}

static void replace(struct group_run *g, const struct allocation *old)
{
    struct placement placement = pool_placement(g, &g->main, successor_name(&g->main, old), old);
    placement.stop_previous = STOP_UPDATED;
    g->updates->destructive++;
    run_place(g->run, &placement);
}

/* Returns how many it left for later. */
static int64_t replace_outdated(struct group_run *g, struct budget budget)
{
    int64_t left = (int64_t)g->outdated.len;
    for (int worth = 0; worth <= 2; worth++) {
        vec_each (old, &g->outdated) {
            if (worth_keeping(*old, g->run->tx->now) != worth)
                continue;
            if (budget.any <= 0 || (worth == 2 && budget.serving <= 0) || !run_has_room(g->run))
                return left;
            budget.any--;
            budget.serving -= worth == 2;
            left--;
            replace(g, *old);
        }
    }
    return left;
}

/* Makes sure that the job is looked at again when more of the budget comes free. */
static void defer_the_rest(struct group_run *g, bool update_waits)
{
    struct run *run = g->run;
    const struct deployment *deployment = transaction_deployment(run->tx, run->deployment_id);
    if (g->is_deploying && deployment_group(deployment, g->group->name)->has_deferred_work != update_waits)
        map_find(&transaction_edit_deployment(run->tx, deployment)->groups, g->group->name)
            ->has_deferred_work = update_waits;
    if (!update_waits && !g->drain_waits)
        return;

    nanos lapse = NANOS_NEVER;
    vec_each (holder, run_allocations(run, g->group->name))
        if (!allocation_is_terminal(*holder) && (*holder)->restart_slot_until > run->tx->now)
            lapse = MIN(lapse, (*holder)->restart_slot_until);
    if (lapse != NANOS_NEVER)
        run_follow_up(run, lapse, update_waits ? TRIGGER_DEPLOYMENT_WATCHER : TRIGGER_NODE_DRAIN);
}

static struct group_run start_group(struct run *run, const struct task_group *group)
{
    const struct deployment *deployment = transaction_deployment(run->tx, run->deployment_id);
    const struct deployment_group *progress = deployment_group(deployment, group->name);
    struct group_run g = {
        .run = run,
        .group = group,
        .updates = run_updates(run, group->name),
        .is_deploying = progress && deployment_is_active(deployment),
        .is_paused = progress && deployment->status == DEPLOYMENT_PAUSED,
        .has_failed = progress && deployment->status == DEPLOYMENT_FAILED,
        .awaits_promotion = deployment_group_awaits_promotion(progress),
        .main = {.size = group->count},
        .canaries = {.is_canary = true},
    };
    if (g.is_deploying && g.awaits_promotion)
        g.canaries.size = progress->desired_canaries;
    return g;
}

void reconcile_group(struct run *run, const struct task_group *group)
{
    struct group_run g = start_group(run, group);
    sort_into_pools(&g);
    settle_returns(&g, &g.main);
    trim(&g, &g.main);
    trim(&g, &g.canaries);
    plan_moves(&g, &g.main);
    plan_moves(&g, &g.canaries);

    struct budget budget = budget_of(&g);
    tend_holders(&g, &g.main);
    fill_vacancies(&g, &g.main);
    vec_sort(&g.outdated, compare_by_name);
    tend_holders(&g, &g.canaries);
    fill_vacancies(&g, &g.canaries);
    int64_t left = replace_outdated(&g, budget);
    g.updates->ignore += left;
    if (!run->is_unfinished)
        defer_the_rest(&g, g.is_deploying && left > 0 && !g.awaits_promotion);

    pool_clear(&g.main);
    pool_clear(&g.canaries);
    vec_clear(&g.outdated);
}
