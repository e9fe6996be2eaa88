#include "scheduler/backlog.h"

enum {
    /* Enough to outweigh a step's look at every node, and few enough to keep the loop only briefly. */
    CHORES_PER_STEP = 750
};

static void add_presence(struct backlog *backlog, const struct allocation *allocation, int change)
{
    if (backlog->only_stops)
        return;
    AUTO(buf_clear) struct buf key = {0};
    buf_reserve(&key, 2 * sizeof(struct uuid));
    buf_add_text(&key, allocation->node_id);
    buf_add_text(&key, allocation->task_group);
    struct presence *sum = dict_get(&backlog->presences, key.data);
    if (!sum) {
        dict_put(&backlog->presences, key.data, sum = NEW(struct presence));
        sum->allocation = record_ref(allocation);
    }
    sum->change += change;
}

static void account_for(struct backlog *backlog, const struct run *run, size_t first_presence)
{
    for (size_t at = first_presence; at < run->site.presences.len; at++)
        add_presence(backlog, run->site.presences.items[at].allocation, run->site.presences.items[at].change);
    backlog->own_batch = run->tx->batch.changes.len > 0 ? run->tx->batch.index : 0;
}

static uint64_t job_index_of(const struct run *run)
{
    return run->listing ? run->listing->job_index : 0;
}

static enum deployment_status deployment_status_of(const struct run *run)
{
    const struct deployment *deployment = transaction_deployment(run->tx, run->deployment_id);
    return deployment ? deployment->status : DEPLOYMENT_SUCCESSFUL;
}

static int compare_indexes(const void *a, const void *b)
{
    return COMPARE(((const struct chore *)a)->index, ((const struct chore *)b)->index);
}

/* Those that were made together lie together, in memory and on disk. */
static void sort_by_age(struct chores *stops)
{
    vec_each (stop, stops)
        stop->index =
            (int64_t)stop->allocation->record.create_index * (int64_t)stops->len + (stop - stops->items);
    vec_sort(stops, compare_indexes);
}

void backlog_keep(struct backlog *backlog, struct run *run)
{
    if (run->chores.len == 0)
        return;
    backlog_clear(backlog);
    *backlog = (struct backlog){record_ref(run->evaluation), job_index_of(run), deployment_status_of(run),
                                .chores = run->chores, .only_stops = true};
    vec_each (chore, &backlog->chores)
        backlog->only_stops &= chore->kind == CHORE_STOP;
    if (backlog->only_stops)
        sort_by_age(&backlog->chores);
    run->chores = (struct chores){0};
    account_for(backlog, run, 0);
}

/* False when the rest had better be decided anew. */
static bool do_chore(struct run *run, const char *group, const struct chore *chore)
{
    if (chore->kind == CHORE_PLACE)
        return run_place(run, &(struct placement){run->job, group, chore->index});
    const struct allocation *allocation = state_allocation(run->tx->state, chore->allocation->id);
    if (!allocation || allocation_is_terminal(allocation))
        return true;
    if (chore->kind == CHORE_STOP)
        run_stop(run, allocation, STOP_NOT_NEEDED);
    else if (allocation->job_index != run->job->job_modify_index && !allocation->desired_transition.migrate &&
             run_can_update_in_place(run, allocation))
        run_update_in_place(run, allocation);
    return true;
}

bool backlog_work(struct backlog *backlog, struct transaction *tx, const struct ledger *ledger,
                  const struct evaluation *evaluation)
{
    if (!backlog->evaluation || !text_equal(backlog->evaluation->id, evaluation->id))
        return false;
    AUTO(run_clear) struct run run;
    run_start_blind(&run, tx, ledger, evaluation);
    if (backlog->own_batch || backlog->job_index != job_index_of(&run) ||
        backlog->deployment_status != deployment_status_of(&run)) {
        backlog_clear(backlog);
        return false;
    }
    dict_each (sum, &backlog->presences, struct presence)
        vec_push(&run.site.presences, (struct presence){record_ref(sum->allocation), sum->change});
    size_t known = run.site.presences.len;

    bool goes_on = true;
    for (int left = CHORES_PER_STEP; left > 0 && goes_on && run_has_room(&run); left--) {
        struct chore *chore = &backlog->chores.items[backlog->done];
        goes_on = do_chore(&run, backlog->chores.group, chore) && ++backlog->done < backlog->chores.len;
        unref_record(&chore->allocation); /* Or the whole job would be in memory twice. */
    }
    if (goes_on)
        account_for(backlog, &run, known);
    else
        backlog_clear(backlog);
    return true;
}

/* False if someone else has placed one, or a write was taken back. */
static bool follow(struct backlog *backlog, const struct allocation *before, const struct allocation *after)
{
    const struct allocation *either = after ? after : before;
    if (!either || !text_equal(either->job_id, backlog->evaluation->job_id) ||
        !text_equal(either->namespace, backlog->evaluation->namespace))
        return true;
    bool was_live = before && !allocation_is_terminal(before),
         is_live = after && !allocation_is_terminal(after);
    if (was_live == is_live)
        return true;
    if (is_live || !after)
        return false;
    add_presence(backlog, after, -1);
    return true;
}

void backlog_observe(struct backlog *backlog, const struct batch *batch)
{
    if (!backlog->evaluation)
        return;
    if (batch->index == backlog->own_batch) {
        backlog->own_batch = 0;
        return;
    }
    vec_each (change, &batch->changes) {
        if (change->table == &allocations_table && change->before != change->after &&
            !follow(backlog, change->before, change->after)) {
            backlog_clear(backlog);
            return;
        }
    }
}

void backlog_clear(struct backlog *backlog)
{
    record_unref(backlog->evaluation);
    chores_clear(&backlog->chores);
    dict_each (sum, &backlog->presences, struct presence) {
        record_unref(sum->allocation);
        free(sum);
    }
    dict_clear(&backlog->presences);
    *backlog = (struct backlog){0};
}
