#include "scheduler/node_loss.h"

#include "model/job_moves.h"
#include "scheduler/node_edits.h"

void allocation_mark_lost(struct allocation *allocation)
{
    allocation->client_status = CLIENT_LOST;
    allocation->lost_at = 0;
    if (allocation->desired_status != DESIRED_RUN)
        return;
    allocation->desired_status = DESIRED_STOP;
    text_set(&allocation->desired_description, "alloc is lost since its node is down");
}

void allocation_lose(struct transaction *tx, const struct allocation *allocation,
                     enum evaluation_trigger trigger)
{
    struct allocation *lost = record_edit(allocation);
    if (lost->desired_status == DESIRED_RUN)
        transaction_wake_for(tx, lost, trigger);
    allocation_mark_lost(lost);
    lost->may_still_run = !allocation_is_held_back(lost);
    transaction_send_allocation(tx, lost);
}

static bool is_worth_waiting_for(const struct allocation *allocation)
{
    const struct task_group *group = allocation_group(allocation);
    if (!group_disconnect_patience(group) || allocation_is_held_back(allocation))
        return false;
    /* Whatever may be running keeps a group that must not overlap from starting another. */
    if (!group_replaces_unknown(group))
        return true;
    return allocation->client_status == CLIENT_RUNNING && allocation->desired_status == DESIRED_RUN &&
           !allocation->desired_transition.migrate && !allocation_is_canary(allocation);
}

/* Returns when it will be lost. */
static nanos make_unknown(struct transaction *tx, const struct allocation *allocation)
{
    struct allocation *unknown = record_edit(allocation);
    unknown->client_status = CLIENT_UNKNOWN;
    text_set(&unknown->client_description, "alloc is unknown since its node is disconnected");
    unknown->lost_at = nanos_add(tx->now, group_disconnect_patience(allocation_group(allocation)));
    if (unknown->desired_status == DESIRED_RUN)
        transaction_wake_for(tx, unknown, TRIGGER_NODE_UPDATE);
    transaction_send_allocation(tx, unknown); /* Which has its node report on it again. */
    return unknown->lost_at;
}

/* Of two times, where 0 is none. */
static nanos earlier(nanos a, nanos b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

static void mark_down(struct transaction *tx, struct node *node)
{
    node_set_status(tx, node, NODE_DOWN, "Node heartbeat missed");
    if (tx->hooks)
        list_each (hook, tx->hooks, struct transaction_hook, link)
            if (hook->node_lost)
                hook->node_lost(hook, &tx->batch, node);
}

bool node_lose(struct transaction *tx, const struct node *node)
{
    nanos next_loss = 0;
    cursor_each (allocation, struct allocation, state_node_allocations(tx->state, node->id)) {
        if (allocation_has_ended(allocation) || allocation->client_status == CLIENT_UNKNOWN)
            next_loss = earlier(next_loss, allocation->lost_at);
        else if (batch_is_full(&tx->batch))
            return false;
        else if (is_worth_waiting_for(allocation))
            next_loss = earlier(next_loss, make_unknown(tx, allocation));
        else
            allocation_lose(tx, allocation, TRIGGER_NODE_UPDATE);
    }
    struct node *silent = batch_edit(&tx->batch, &nodes_table, node);
    silent->next_loss_at = next_loss;
    if (next_loss)
        node_set_status(tx, silent, NODE_DISCONNECTED, "Node heartbeat missed");
    else
        mark_down(tx, silent);
    return true;
}

void node_delete(struct transaction *tx, const struct node *node)
{
    if (tx->hooks)
        list_each (hook, tx->hooks, struct transaction_hook, link)
            if (hook->node_collected)
                hook->node_collected(hook, &tx->batch, node);
    batch_delete(&tx->batch, &nodes_table, node);
}

/* False if the batch filled up first. */
static bool purge(struct transaction *tx, const struct node *node)
{
    cursor_each (allocation, struct allocation, state_node_allocations(tx->state, node->id)) {
        if (allocation_has_ended(allocation))
            continue;
        if (batch_is_full(&tx->batch))
            return false;
        allocation_lose(tx, allocation, TRIGGER_NODE_UPDATE);
    }
    node_delete(tx, node);
    return true;
}

int node_purge(struct transaction *tx, const char *id, struct error *err)
{
    const struct node *node = node_find(tx, id, err);
    if (!node)
        return -1;
    if (!purge(tx, node))
        ((struct node *)batch_edit(&tx->batch, &nodes_table, node))->is_purged = true;
    return 0;
}

static void give_up_unknown(struct transaction *tx, const struct node *node)
{
    nanos next_loss = 0;
    cursor_each (allocation, struct allocation, state_node_allocations(tx->state, node->id)) {
        if (allocation->client_status != CLIENT_UNKNOWN)
            continue;
        if (allocation->lost_at > tx->now)
            next_loss = earlier(next_loss, allocation->lost_at);
        else if (batch_is_full(&tx->batch))
            return;
        else
            allocation_lose(tx, allocation, TRIGGER_DISCONNECT_TIMEOUT);
    }
    if (next_loss == node->next_loss_at)
        return;
    struct node *edited = batch_edit(&tx->batch, &nodes_table, node);
    edited->next_loss_at = next_loss;
    if (!next_loss && node->status == NODE_DISCONNECTED)
        mark_down(tx, edited);
}

void node_loss_advance(struct transaction *tx, const struct node *node)
{
    if (node->is_purged)
        purge(tx, node);
    else if (node->next_loss_at)
        give_up_unknown(tx, node);
}
