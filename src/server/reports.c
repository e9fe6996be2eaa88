/* Takes the reports that arrive in one turn of the loop together. Every report changes its job's summary and
 * deployment, which are then copied and stored once for many. */
#include "server/internal.h"

struct deliveries {
    VEC_OF(struct delivery *);
};

/* False if the batch filled up first. A report is two steps: its reasons go first, so that whoever sees a
 * change can also see why. */
static bool take(struct transaction *tx, struct delivery *delivery)
{
    if (!state_node(tx->state, delivery->node_id))
        return true; /* It has just been deleted. */
    for (size_t *step = &delivery->steps_done; *step < 2 * delivery->status.reports.len; ++*step) {
        if (batch_is_full(&tx->batch))
            return false;
        struct allocation_report *report = &delivery->status.reports.items[*step / 2];
        (*step % 2 ? node_report : node_report_reasons)(tx, delivery->node_id, report);
        if (*step % 2)
            type_clear(&type_allocation_report, report); /* While it is in the cache. */
    }
    return true;
}

static void commit_some(struct server *server)
{
    AUTO(transaction_clear) struct transaction tx = server_begin(server);
    AUTO(free_vec) struct deliveries taken = {0};
    struct delivery *next;
    while ((next = list_head(&server->deliveries, struct delivery, link)) && take(&tx, next)) {
        link_remove(&next->link);
        vec_push(&taken, next);
    }

    struct error err;
    bool has_failed = server_commit(server, &tx, NULL, NULL, &err) < 0;
    if (has_failed && next && next->steps_done > 0) {
        link_remove(&next->link);
        vec_push(&taken, next);
    }
    /* An empty batch shares the fate of those before it. */
    vec_each (delivery, &taken) {
        struct batch nothing = batch_start(store_pending(server->store));
        if (has_failed)
            (*delivery)->done((*delivery)->context, 0, &err);
        else
            store_commit(server->store, &nothing, (*delivery)->done, (*delivery)->context, NULL);
    }
}

static void commit_all(struct deferred *deferred)
{
    struct server *server = CONTAINER_OF(deferred, struct server, delivering);
    while (list_first(&server->deliveries))
        commit_some(server);
}

void server_deliver(struct server *server, struct delivery *delivery)
{
    list_append(&server->deliveries, &delivery->link);
    defer(&server->delivering, commit_all);
}

void server_drop_deliveries(struct server *server)
{
    defer_cancel(&server->delivering);
    list_each (delivery, &server->deliveries, struct delivery, link)
        link_remove(&delivery->link);
}
