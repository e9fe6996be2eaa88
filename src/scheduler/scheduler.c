#include "scheduler/scheduler.h"

#include "scheduler/deployment_operations.h"
#include "scheduler/drain.h"
#include "scheduler/evaluate.h"
#include "scheduler/node_loss.h"

#define TOO_LARGE "One step would be larger than the 1.25 MiB that a write may be: split the job"

static struct cursor queue(const struct state *state, const char *name)
{
    return state_find(state, &evaluations_table, EVALUATIONS_BY_QUEUE, KEY(name));
}

static struct cursor waiters_of(const struct state *state, const char *id)
{
    return state_find(state, &allocations_table, ALLOCATIONS_BY_AWAITED, KEY(id));
}

void scheduler_retry_blocked(struct scheduler *scheduler)
{
    scheduler->retries_blocked = true;
    scheduler->blocked_rank = 0;
}

static void check_wait(struct scheduler *scheduler, const struct state *state,
                       const struct allocation *waiter)
{
    const char *id = waiter->waits_for.items[0];
    if (!allocation_must_wait(waiter, state_allocation(state, id)))
        strlist_add(&scheduler->ended, id);
}

static struct cursor tended_nodes(const struct state *state)
{
    return state_find(state, &nodes_table, NODES_BY_DUE, NO_KEY);
}

static void note_node(struct scheduler *scheduler, const struct node *node)
{
    if (node && node_needs_tending(node) && !strlist_has(&scheduler->nodes, node->id))
        strlist_add(&scheduler->nodes, node->id);
}

void scheduler_open(struct scheduler *scheduler, const struct state *state)
{
    *scheduler = (struct scheduler){.retries_blocked = true};
    cursor_each (allocation, struct allocation, state_all(state, &allocations_table))
        ledger_move(&scheduler->ledger, NULL, allocation);
    cursor_each (waiter, struct allocation,
                 state_find(state, &allocations_table, ALLOCATIONS_BY_AWAITED, NO_KEY))
        check_wait(scheduler, state, waiter);
    cursor_each (node, struct node, tended_nodes(state))
        note_node(scheduler, node);
}

void scheduler_close(struct scheduler *scheduler)
{
    ledger_clear(&scheduler->ledger);
    backlog_clear(&scheduler->backlog);
    strlist_clear(&scheduler->ended);
    strlist_clear(&scheduler->nodes);
}

/* Higher as an allocation gives up more of its node. */
static int departure(const struct allocation *allocation)
{
    return !allocation ? 3
                       : allocation_is_terminal(allocation) + allocation_has_ended(allocation) +
                             !allocation_holds_resources(allocation);
}

static bool observe_allocation(struct scheduler *scheduler, const struct state *state,
                               const struct allocation *before, const struct allocation *after)
{
    ledger_move(&scheduler->ledger, before, after);
    if (after && cursor_first(tended_nodes(state)))
        note_node(scheduler, state_node(state, after->node_id));
    if (after && allocation_is_held_back(after) && !allocation_has_ended(after))
        check_wait(scheduler, state, after);
    if (departure(after) <= departure(before))
        return scheduler->ended.len > 0;
    scheduler_retry_blocked(scheduler);
    if (cursor_first(waiters_of(state, before->id)))
        strlist_add(&scheduler->ended, before->id);
    return true;
}

bool scheduler_observe(struct scheduler *scheduler, const struct state *state, const struct batch *batch)
{
    backlog_observe(&scheduler->backlog, batch);
    bool matters = false;
    vec_each (change, &batch->changes) {
        if (change->before == change->after)
            continue;
        if (change->table == &allocations_table) {
            matters |= observe_allocation(scheduler, state, change->before, change->after);
        } else if (change->table == &nodes_table && change->after) {
            note_node(scheduler, change->after);
            if (node_takes_work(change->after))
                scheduler_retry_blocked(scheduler);
            matters = true;
        } else {
            matters |= change->table == &evaluations_table || change->table == &deployments_table;
        }
    }
    return matters || scheduler->nodes.len > 0;
}

/* False if the batch filled up first. */
static bool release_waiters(struct transaction *tx, const char *id)
{
    cursor_each (waiter, struct allocation, waiters_of(tx->state, id)) {
        if (allocation_must_wait(waiter, state_allocation(tx->state, id)))
            continue;
        if (batch_is_full(&tx->batch))
            return false;
        struct allocation *released = record_edit(waiter);
        strlist_clear(&released->waits_for);
        vec_each (awaited, &waiter->waits_for)
            if (allocation_must_wait(waiter, state_allocation(tx->state, *awaited)))
                strlist_add(&released->waits_for, *awaited);
        transaction_send_allocation(tx, released);
    }
    return true;
}

static void release_ended(struct scheduler *scheduler, struct transaction *tx)
{
    struct strlist *ended = &scheduler->ended;
    strlist_sort_unique(ended);
    while (ended->len > 0 && release_waiters(tx, ended->items[ended->len - 1]))
        free(ended->items[--ended->len]);
}

static const struct deployment *next_deployment(const struct scheduler *scheduler, const struct state *state,
                                                nanos *due)
{
    const struct deployment *deployment =
        cursor_first(state_find(state, &deployments_table, DEPLOYMENTS_BY_DUE, NO_KEY));
    *due = NANOS_NEVER;
    if (deployment && deployment_next_move(deployment, due) == DEPLOYMENT_DO_FAIL_LATE)
        *due = MAX(*due, scheduler->patient_until);
    return deployment;
}

static const struct evaluation *next_blocked(struct scheduler *scheduler, const struct state *state)
{
    if (!scheduler->retries_blocked)
        return NULL;
    struct cursor cursor = queue(state, QUEUE_BLOCKED);
    cursor_seek(&cursor, NUMBERED_KEY(scheduler->blocked_rank, QUEUE_BLOCKED));
    const struct evaluation *blocked = cursor_next(&cursor);
    scheduler->retries_blocked = blocked != NULL;
    return blocked;
}

/* Work that can never be stored must not hold up the work behind it. Empties the transaction if so. */
static bool drop_if_too_large(struct transaction *tx)
{
    transaction_finish(tx);
    if (tx->batch.changes.len <= BATCH_MAX_RECORDS && batch_size(&tx->batch) <= BATCH_MAX_BYTES)
        return false;
    transaction_clear(tx);
    *tx = transaction_start(tx->state, tx->now, tx->random, tx->hooks);
    return true;
}

static void process(struct scheduler *scheduler, struct transaction *tx, const struct evaluation *evaluation)
{
    /* A batch makes at most one blocked evaluation, so no two share a rank. */
    if (evaluate(tx, &scheduler->ledger, &scheduler->backlog, evaluation) &&
        evaluation->status == EVALUATION_BLOCKED)
        scheduler->blocked_rank = evaluation_rank(evaluation) + 1;
    if (!drop_if_too_large(tx))
        return;
    struct evaluation *failed = batch_edit(&tx->batch, &evaluations_table, evaluation);
    failed->status = EVALUATION_FAILED;
    failed->modify_time = tx->now;
    text_set(&failed->status_description, TOO_LARGE);
}

static void advance(struct transaction *tx, const struct deployment *deployment)
{
    deployment_advance(tx, deployment);
    if (!drop_if_too_large(tx))
        return;
    struct deployment *failed = transaction_edit_deployment(tx, deployment);
    failed->status = DEPLOYMENT_FAILED;
    text_set(&failed->status_description, TOO_LARGE);
}

static bool evaluate_next(struct scheduler *scheduler, struct transaction *tx)
{
    const struct evaluation *delayed = cursor_first(queue(tx->state, QUEUE_DELAYED));
    const struct evaluation *waiting[] = {
        cursor_first(queue(tx->state, QUEUE_READY)),
        delayed && delayed->wait_until <= tx->now ? delayed : NULL,
        next_blocked(scheduler, tx->state),
    };
    const struct evaluation *first = NULL;
    for (size_t i = 0; i < ARRAY_LEN(waiting); i++)
        if (waiting[i] && (!first || evaluation_rank(waiting[i]) < evaluation_rank(first)))
            first = waiting[i];
    if (first)
        process(scheduler, tx, first);
    return first != NULL;
}

/* A node stays listed until a look at it changes nothing, so work that fills a batch just goes on. */
static void tend_next_node(struct scheduler *scheduler, struct transaction *tx)
{
    struct strlist *ids = &scheduler->nodes;
    const struct node *node = state_node(tx->state, ids->items[ids->len - 1]);
    if (node)
        node_loss_advance(tx, node);
    if (node && node->drain && tx->batch.changes.len == 0)
        drain_advance(tx, node);
    if (tx->batch.changes.len == 0)
        free(ids->items[--ids->len]);
}

bool scheduler_step(struct scheduler *scheduler, struct transaction *tx)
{
    if (scheduler->ended.len > 0) {
        release_ended(scheduler, tx);
        return true;
    }
    const struct node *node = cursor_first(tended_nodes(tx->state));
    if (node && node_next_due(node) <= tx->now)
        note_node(scheduler, node);
    if (scheduler->nodes.len > 0) {
        tend_next_node(scheduler, tx);
        return true;
    }
    nanos due;
    const struct deployment *deployment = next_deployment(scheduler, tx->state, &due);
    if (due <= tx->now) {
        advance(tx, deployment);
        return true;
    }
    return evaluate_next(scheduler, tx);
}

nanos scheduler_next_due(const struct scheduler *scheduler, const struct state *state)
{
    nanos due;
    next_deployment(scheduler, state, &due);
    const struct node *node = cursor_first(tended_nodes(state));
    due = node ? MIN(due, node_next_due(node)) : due;
    const struct evaluation *delayed = cursor_first(queue(state, QUEUE_DELAYED));
    return delayed ? MIN(due, delayed->wait_until) : due;
}
