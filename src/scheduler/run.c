#include "scheduler/run.h"

#include <inttypes.h>

/* Allocations that fail together are rescheduled by one evaluation. */
#define FOLLOWUP_WINDOW SECOND

/* What is worked out once for each version of the job that a group has to do with. */
struct version_in_use {
    const struct job *job;
    struct placer *placer;
    bool is_compared, is_destructive; /* Against the current version. */
    bool is_full;                     /* A placement failed, and nothing has been stopped since. */
};

static void note_presence(struct run *run, const struct allocation *allocation, int change)
{
    *vec_add(&run->site.presences) = (struct presence){record_ref(allocation), change};
}

static bool is_live(const struct allocation *allocation)
{
    return allocation && !allocation_is_terminal(allocation);
}

static void account(struct run *run, const struct allocation *before, const struct allocation *after)
{
    ledger_move(&run->site.ledger, before, after);
    if (is_live(before) != is_live(after))
        note_presence(run, after ? after : before, is_live(after) ? 1 : -1);
}

void run_start_blind(struct run *run, struct transaction *tx, const struct ledger *ledger,
                     const struct evaluation *evaluation)
{
    const struct listing *listing = transaction_listing(tx, evaluation->namespace, evaluation->job_id);
    *run = (struct run){
        .tx = tx,
        .evaluation = evaluation,
        .listing = listing,
        .job = listing && !listing->job->stop && !job_is_parent(listing->job) ? listing->job : NULL,
        .site = {.state = tx->state, .random = tx->random, .ledger = {.base = ledger}},
    };
    const struct deployment *latest = listing ? state_latest_deployment(tx->state, listing) : NULL;
    if (latest && latest->job_spec_modify_index == listing->job_index)
        run->deployment_id = text_dup(latest->id);
}

void run_start(struct run *run, struct transaction *tx, const struct ledger *ledger,
               const struct evaluation *evaluation)
{
    run_start_blind(run, tx, ledger, evaluation);
    cursor_each (allocation, struct allocation,
                 state_job_allocations(tx->state, evaluation->namespace, evaluation->job_id)) {
        struct allocations *group = map_put(&run->by_group, allocation->task_group);
        vec_push(group, allocation);
        if (is_live(allocation))
            note_presence(run, allocation, 1);
    }
}

void chores_clear(struct chores *chores)
{
    vec_each (chore, chores)
        record_unref(chore->allocation);
    free(chores->items);
    free(chores->group);
    *chores = (struct chores){0};
}

void run_put_off(struct run *run, const char *group, struct chore chore)
{
    if (!run->chores.group)
        run->chores.group = text_dup(group);
    if (!text_equal(run->chores.group, group))
        return;
    record_ref(chore.allocation);
    vec_push(&run->chores, chore);
}

void run_end_group(struct run *run)
{
    vec_each (version, &run->versions)
        if (version->placer)
            placer_free(version->placer);
    vec_clear(&run->versions);
}

void run_clear(struct run *run)
{
    run_end_group(run);
    free(run->deployment_id);
    chores_clear(&run->chores);
    vec_each (group, &run->by_group)
        vec_clear(&group->value);
    map_clear(&run->by_group);
    type_clear(&type_placement_failures, &run->failures);
    map_clear(&run->queued);
    map_clear(&run->updates.groups);
    ledger_clear(&run->site.ledger);
    vec_each (presence, &run->site.presences)
        record_unref(presence->allocation);
    vec_clear(&run->site.presences);
    vec_clear(&run->followups);
}

bool run_has_room(struct run *run)
{
    if (!run->is_dry && !run->is_unfinished)
        run->is_unfinished = batch_is_full(&run->tx->batch);
    return !run->is_unfinished;
}

const struct allocations *run_allocations(const struct run *run, const char *group)
{
    static const struct allocations none;
    const struct allocations *allocations = map_find(&run->by_group, group);
    return allocations ? allocations : &none;
}

struct group_updates *run_updates(struct run *run, const char *group)
{
    return map_put(&run->updates.groups, group);
}

static struct version_in_use *version_in_use(struct run *run, const struct job *job)
{
    vec_each (version, &run->versions)
        if (version->job->job_modify_index == job->job_modify_index)
            return version;
    struct version_in_use *version = vec_add(&run->versions);
    version->job = job;
    return version;
}

static struct placer *placer_of(struct run *run, struct version_in_use *version, const char *group)
{
    if (!version->placer)
        version->placer = placer_new(&run->site, version->job, job_find_group(version->job, group));
    return version->placer;
}

struct placer *run_placer(struct run *run, const char *group)
{
    return placer_of(run, version_in_use(run, run->job), group);
}

bool run_is_unpromoted_canary(const struct run *run, const struct allocation *allocation)
{
    if (!allocation_is_canary(allocation))
        return false;
    const struct deployment *deployment = transaction_deployment(run->tx, allocation->deployment_id);
    const struct deployment_group *group = deployment_group(deployment, allocation->task_group);
    return !group || !group->promoted;
}

bool run_can_update_in_place(struct run *run, const struct allocation *allocation)
{
    struct version_in_use *version = version_in_use(run, allocation->job);
    if (!version->is_compared) {
        version->is_compared = true;
        version->is_destructive =
            allocation->job->is_stand_in ||
            job_change_is_destructive(allocation->job, run->job, allocation->task_group);
    }
    const struct node *node = state_node(run->tx->state, allocation->node_id);
    return !version->is_destructive && node &&
           placer_accepts(run_placer(run, allocation->task_group), node, true);
}

static struct allocation *stopped_copy(const struct run *run, const struct allocation *allocation,
                                       const char *description)
{
    struct allocation *stopped = record_edit(allocation);
    stopped->desired_status = DESIRED_STOP;
    text_set(&stopped->desired_description, description);
    stopped->desired_transition.no_shutdown_delay |= run->evaluation->no_shutdown_delay;
    if (allocation_is_held_back(stopped) && !allocation_has_ended(stopped)) {
        stopped->client_status = CLIENT_COMPLETE; /* No node knows of it, so none will report its end. */
        text_set(&stopped->client_description, "Stopped before it was started");
    }
    return stopped;
}

const struct allocation *run_stop(struct run *run, const struct allocation *allocation,
                                  const char *description)
{
    struct allocation *stopped = stopped_copy(run, allocation, description);
    account(run, allocation, stopped);
    transaction_send_allocation(run->tx, stopped);
    vec_each (version, &run->versions)
        version->is_full = false;
    return stopped;
}

void run_stop_all(struct run *run, const char *group)
{
    vec_each (allocation, run_allocations(run, group)) {
        if (!is_live(*allocation))
            continue;
        if (!run_has_room(run)) {
            run_put_off(run, group, (struct chore){CHORE_STOP, *allocation});
            continue;
        }
        run_stop(run, *allocation, STOP_NOT_NEEDED);
        run_updates(run, group)->stop++;
    }
}

static void set_version(struct run *run, struct allocation *allocation, const struct job *job, bool canary)
{
    record_assign(&allocation->job, job);
    allocation->job_index = job->job_modify_index;
    text_set(&allocation->eval_id, run->evaluation->id);

    const struct deployment *deployment = transaction_deployment(run->tx, run->deployment_id);
    bool joins = job->job_modify_index == run->job->job_modify_index && deployment_is_active(deployment) &&
                 deployment_group(deployment, allocation->task_group);
    text_set(&allocation->deployment_id, joins ? deployment->id : NULL);
    type_free(&type_allocation_deployment, TAKE(allocation->deployment_status));
    if (canary) {
        allocation->deployment_status = NEW(struct allocation_deployment);
        allocation->deployment_status->canary = true;
    }
}

const struct allocation *run_update_in_place(struct run *run, const struct allocation *allocation)
{
    struct allocation *updated = record_edit(allocation);
    updated->was_serving = allocation_is_serving(allocation, NANOS_NEVER);
    updated->awaits_verdict &= allocation_verdict(allocation) == VERDICT_NONE;
    set_version(run, updated, run->job, false);
    updated->awaits_verdict &= text_is_empty(updated->deployment_id);
    transaction_send_allocation(run->tx, updated);
    return updated;
}

static struct allocation *new_allocation(struct run *run, const struct placement *placement)
{
    const struct job *job = placement->job;
    struct allocation *allocation = record_new(&type_allocation);
    allocation->id = text_dup(random_uuid(run->tx->random).text);
    allocation->namespace = text_dup(job->namespace);
    allocation->job_id = text_dup(job->id);
    allocation->task_group = text_dup(placement->group);
    allocation->name = text_format("%s.%s[%" PRId64 "]", job->id, placement->group, placement->index);
    allocation->create_time = run->tx->now;
    allocation->reschedule_tracker = type_dup(&type_reschedule_tracker, placement->tracker);
    set_version(run, allocation, job, placement->canary);
    return allocation;
}

static void await(struct run *run, struct allocation *allocation, const char *id)
{
    if (allocation_must_wait(allocation, transaction_allocation(run->tx, id)) &&
        !strlist_has(&allocation->waits_for, id))
        strlist_add(&allocation->waits_for, id);
}

/* Two copies of one instance never run together: a database on shared storage would not survive it. */
static void succeed(struct run *run, struct allocation *allocation, struct allocation *previous,
                    const struct placement *placement)
{
    allocation->awaits_verdict = allocation->job->type == JOB_SERVICE &&
                                 text_is_empty(allocation->deployment_id) &&
                                 !text_equal(allocation->node_id, previous->node_id);
    previous->hands_over |= placement->overlaps && previous->client_status != CLIENT_UNKNOWN;
    allocation->previous_allocation = text_dup(previous->id);
    text_set(&previous->next_allocation, allocation->id);
    (placement->stop_previous ? transaction_send_allocation : transaction_put_allocation)(run->tx, previous);
    if (placement->overlaps)
        return;
    await(run, allocation, previous->id);
    vec_each (id, &previous->waits_for)
        await(run, allocation, *id);
}

static bool find_place(struct run *run, const struct placement *placement, struct allocation *allocation)
{
    struct placement_request request = {
        .previous = placement->previous,
        .previous_is_stopping = placement->stop_previous && is_live(placement->previous),
        .only_node = placement->only_node,
    };
    struct version_in_use *version = version_in_use(run, placement->job);
    struct placer *placer = placer_of(run, version, placement->group);
    bool is_like_the_last = !request.previous_is_stopping && !request.only_node;
    if (!(is_like_the_last && version->is_full) && placer_place(placer, &request, allocation))
        return true;
    version->is_full |= is_like_the_last;

    bool is_first = !map_find(&run->failures, placement->group);
    struct placement_metrics *failure = map_put(&run->failures, placement->group);
    if (is_first || request.only_node)
        placer_explain(placer, &request, failure);
    failure->coalesced_failures += !is_first;
    ++*map_put(&run->queued, placement->group);
    return false;
}

bool run_place(struct run *run, const struct placement *placement)
{
    const struct allocation *previous = placement->previous;
    AUTO(unref_record) struct allocation *allocation = new_allocation(run, placement);
    AUTO(unref_record)
    struct allocation *replaced = !previous ? NULL
                                  : placement->stop_previous
                                      ? stopped_copy(run, previous, placement->stop_previous)
                                      : record_edit(previous);
    account(run, previous, replaced);
    if (!find_place(run, placement, allocation)) {
        account(run, replaced, previous);
        return false;
    }
    if (replaced)
        succeed(run, allocation, TAKE(replaced), placement);
    /* The store would pack it anyway. Now its parts are still in the cache, and the next one reuses them. */
    struct allocation *packed = record_pack(allocation);
    account(run, NULL, packed);
    transaction_send_allocation(run->tx, packed);
    return true;
}

void run_fail_alike(struct run *run, const char *group, int64_t count)
{
    map_put(&run->failures, group)->coalesced_failures += count;
    *map_put(&run->queued, group) += count;
}

static bool is_due_soon_after(const struct evaluation *evaluation, nanos time)
{
    return evaluation->wait_until >= time && evaluation->wait_until - time < FOLLOWUP_WINDOW;
}

const char *run_follow_up(struct run *run, nanos time, enum evaluation_trigger trigger)
{
    vec_each (followup, &run->followups)
        if (is_due_soon_after(*followup, time))
            return (*followup)->id;
    cursor_each (open, struct evaluation,
                 state_open_evaluations(run->tx->state, run->job->namespace, run->job->id))
        if (open != run->evaluation && open->triggered_by == trigger && is_due_soon_after(open, time))
            return open->id;

    struct evaluation *followup = transaction_add_evaluation(run->tx, run->job, trigger);
    followup->wait_until = time;
    followup->previous_eval = text_dup(run->evaluation->id);
    if (trigger == TRIGGER_ALLOC_FAILURE)
        followup->status_description = text_dup("created for delayed rescheduling");
    vec_push(&run->followups, followup);
    return followup->id;
}
