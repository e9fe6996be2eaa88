#include "scheduler/drain.h"

#include "model/job_moves.h"
#include "scheduler/node_edits.h"
#include "scheduler/node_loss.h"

static void add_event(struct transaction *tx, struct node *node, const char *message)
{
    node_add_event(node, "Drain", message, tx->now, tx->batch.index);
}

static void begin(struct transaction *tx, struct node *node, const struct drain_spec *spec)
{
    add_event(tx, node, node->drain ? "Node drain strategy updated" : "Node drain strategy set");
    if (!node->drain) {
        node->drain = NEW(struct node_drain);
        node->drain->started_at = tx->now;
        type_free(&type_drain_history, node->last_drain);
        node->last_drain = NEW(struct drain_history);
        *node->last_drain = (struct drain_history){tx->now, .status = DRAIN_STATUS_DRAINING};
    }
    node->last_drain->updated_at = tx->now;
    node->drain->spec = *spec;
    node->drain->stage = DRAIN_BEGUN;
    node->drain->force_deadline = spec->deadline ? nanos_add(tx->now, MAX(spec->deadline, 0)) : 0;
    node->eligibility = NODE_INELIGIBLE;
}

static void end(struct transaction *tx, struct node *node, enum drain_status status, const char *event)
{
    type_free(&type_node_drain, TAKE(node->drain));
    node->last_drain->status = status;
    node->last_drain->updated_at = tx->now;
    add_event(tx, node, event);
}

int node_set_drain(struct transaction *tx, const char *id, const struct drain_order *order, struct error *err)
{
    const struct node *known = node_find(tx, id, err);
    if (!known)
        return -1;
    struct node *node = batch_edit(&tx->batch, &nodes_table, known);
    if (order->spec)
        begin(tx, node, order->spec);
    else if (node->drain)
        end(tx, node, DRAIN_STATUS_CANCELED, "Node drain disabled");
    if (order->spec || known->drain) {
        if (order->meta)
            strmap_set_all(&node->last_drain->meta, order->meta);
        if (!text_is_empty(order->accessor_id))
            text_set(&node->last_drain->accessor_id, order->accessor_id);
    }
    if (!order->spec && order->mark_eligible)
        node->eligibility = NODE_ELIGIBLE;
    if (node_takes_work(node) && !node_takes_work(known))
        node_wake_system_jobs(tx, node);
    return 0;
}

static void set_stage(struct transaction *tx, const struct node *node, enum drain_stage stage)
{
    ((struct node *)batch_edit(&tx->batch, &nodes_table, node))->drain->stage = stage;
}

static void announce(struct transaction *tx, const struct node *node)
{
    cursor_each (allocation, struct allocation, state_node_allocations(tx->state, node->id)) {
        if (batch_is_full(&tx->batch))
            return;
        if (!allocation_is_terminal(allocation) && allocation->job->type == JOB_SERVICE)
            transaction_wake_for(tx, allocation, TRIGGER_NODE_DRAIN);
    }
    set_stage(tx, node, DRAIN_MOVING);
}

static void evict(struct transaction *tx, const struct allocation *allocation)
{
    if (allocation_is_terminal(allocation) || allocation->desired_transition.migrate)
        return;
    if (allocation->client_status == CLIENT_UNKNOWN && group_replaces_unknown(allocation_group(allocation))) {
        allocation_lose(tx, allocation, TRIGGER_NODE_DRAIN);
        return;
    }
    struct allocation *marked = record_edit(allocation);
    marked->desired_transition.migrate = true;
    transaction_wake_for(tx, marked, TRIGGER_NODE_DRAIN);
    transaction_put_allocation(tx, marked);
}

/* Looks at the system jobs' allocations, or at all others. True once none of them is left. */
static bool clear_out(struct transaction *tx, const struct node *node, bool system, bool evicts)
{
    bool is_clear = true;
    cursor_each (allocation, struct allocation, state_node_allocations(tx->state, node->id)) {
        if (allocation_has_ended(allocation) || (allocation->job->type == JOB_SYSTEM) != system)
            continue;
        if (batch_is_full(&tx->batch))
            return false;
        if (evicts)
            evict(tx, allocation);
        /* A node that is cut off cannot report an end. */
        is_clear &= allocation->client_status == CLIENT_UNKNOWN && allocation_is_terminal(allocation);
    }
    return is_clear;
}

void drain_advance(struct transaction *tx, const struct node *node)
{
    const struct node_drain *drain = node->drain;
    bool is_forced = drain->stage == DRAIN_FORCED;
    if (!is_forced && drain->force_deadline && drain->force_deadline <= tx->now) {
        set_stage(tx, node, DRAIN_FORCED);
    } else if (drain->stage == DRAIN_BEGUN) {
        announce(tx, node);
    } else if (clear_out(tx, node, false, is_forced) &&
               (drain->spec.ignore_system_jobs || clear_out(tx, node, true, true))) {
        struct node *drained = batch_edit(&tx->batch, &nodes_table, node);
        end(tx, drained, DRAIN_STATUS_COMPLETE, "Node drain complete");
        if (is_forced)
            strmap_set(&drained->events.items[drained->events.len - 1].details, "deadline_reached", "true");
    }
}

/* The first live allocation of the same group, or NULL. */
static const struct allocation *find_sibling(struct cursor cursor, const struct allocation *allocation)
{
    cursor_each (other, struct allocation, cursor)
        if (!allocation_is_terminal(other) && text_equal(other->job_id, allocation->job_id) &&
            text_equal(other->task_group, allocation->task_group) &&
            text_equal(other->namespace, allocation->namespace))
            return other;
    return NULL;
}

void drain_notice(struct transaction *tx, const struct allocation *allocation)
{
    if (allocation->job->type != JOB_SERVICE)
        return;
    /* A hand-over outlasts a drain that is cancelled. */
    const struct allocation *waiting =
        find_sibling(state_find(tx->state, &allocations_table, ALLOCATIONS_HANDING_OVER,
                                KEY(allocation->namespace, allocation->job_id)),
                     allocation);
    cursor_each (node, struct node, state_find(tx->state, &nodes_table, NODES_BY_DUE, NO_KEY))
        if (!waiting && node->drain)
            waiting = find_sibling(state_node_allocations(tx->state, node->id), allocation);
    if (waiting)
        transaction_wake_for(tx, waiting, TRIGGER_NODE_DRAIN);
}
