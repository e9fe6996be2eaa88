#include "scheduler/node_edits.h"

const struct node *node_find(const struct transaction *tx, const char *id, struct error *err)
{
    const struct node *node = state_node(tx->state, text_or_empty(id));
    if (!node)
        error_of_kind(err, ERROR_NOT_FOUND, "node not found");
    return node;
}

void node_set_status(struct transaction *tx, struct node *node, enum node_status status, const char *event)
{
    node->status = status;
    node->status_updated_at = tx->now / SECOND;
    node_add_event(node, NODE_EVENT_CLUSTER, event, tx->now, tx->batch.index);
}

void node_wake_system_jobs(struct transaction *tx, const struct node *node)
{
    cursor_each (listing, struct listing,
                 state_find(tx->state, &listings_table, LISTINGS_ON_EVERY_NODE, NO_KEY)) {
        struct evaluation *evaluation =
            transaction_wake_job(tx, listing->namespace, listing->id, TRIGGER_NODE_UPDATE);
        if (evaluation)
            evaluation->node_id = text_dup(node->id);
    }
}
