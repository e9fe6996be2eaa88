#include "catalog/catalog.h"

#define CATCH_UP_TIMEOUT (10 * SECOND)

struct catalog_call {
    struct catalog *catalog;
    void *submitted;
    void (*cancel)(void *submitted); /* The sink may have changed since. */
    struct catalog_result result;
    struct waiter waiter;
    nanos deadline;
    catalog_write_done *done;
    void *context;
};

void catalog_call_cancel(struct catalog_call *call)
{
    if (!call)
        return;
    if (call->submitted)
        call->cancel(call->submitted);
    waiter_cancel(&call->waiter);
    type_clear(&type_catalog_result, &call->result);
    free(call);
}

static void finish(struct catalog_call *call, const struct error *err)
{
    call->done(call->context, err ? NULL : &call->result, err);
    catalog_call_cancel(call);
}

static void await_replica(struct waiter *waiter, bool timed_out)
{
    struct catalog_call *call = CONTAINER_OF(waiter, struct catalog_call, waiter);
    struct replica *replica = call->catalog->replica;
    if (replica_index(replica) >= call->result.index) {
        finish(call, NULL);
    } else if (timed_out) {
        struct error err;
        error_of_kind(&err, ERROR_UNAVAILABLE,
                      "the servers took the request, but this agent has not caught up with them");
        finish(call, &err);
    } else {
        replica_watch(replica, waiter, TOPIC_PROGRESS, NULL);
        waiter_park(waiter, call->deadline, await_replica);
    }
}

static void on_written(void *context, const struct catalog_result *result, const struct error *err)
{
    struct catalog_call *call = context;
    call->submitted = NULL;
    if (err) {
        finish(call, err);
        return;
    }
    type_copy(&type_catalog_result, &call->result, result);
    call->deadline = clock_monotonic() + CATCH_UP_TIMEOUT;
    await_replica(&call->waiter, false);
}

struct catalog_call *catalog_submit(struct catalog *catalog, const struct catalog_write *write,
                                    catalog_write_done *done, void *context)
{
    struct catalog_call *call = NEW(struct catalog_call);
    *call = (struct catalog_call){
        .catalog = catalog, .cancel = catalog->sink->cancel, .done = done, .context = context};
    struct catalog_write signed_write = *write;
    signed_write.node_id = text_or(write->node_id, catalog->node_id);
    call->submitted = catalog->sink->submit(catalog->sink, &signed_write, on_written, call);
    return call;
}

const struct catalog_node *catalog_self(const struct catalog *catalog)
{
    return state_get(replica_state(catalog->replica), &catalog_nodes_table, KEY(catalog->node_id));
}

bool catalog_has_datacenter(const struct catalog *catalog, const char *name)
{
    return text_equal(name, catalog->datacenter) ||
           cursor_first(state_find(replica_state(catalog->replica), &catalog_nodes_table,
                                   CATALOG_NODES_BY_DATACENTER, KEY(name)));
}

bool instances_next(const struct state *state, struct cursor *entries, struct instance *instance)
{
    while ((instance->entry = cursor_next(entries))) {
        if (!instance->node || !text_equal(instance->node->id, instance->entry->node_id))
            instance->node = state_get(state, &catalog_nodes_table, KEY(instance->entry->node_id));
        if (instance->node)
            return true;
    }
    return false;
}

enum health_status instance_status(struct instance instance)
{
    enum health_status own = registration_status(&instance.entry->service);
    enum health_status of_node = health_checks_status(&instance.node->checks);
    return MIN(own, of_node);
}

const char *instance_address(struct instance instance)
{
    return text_or(instance.entry->service.address, text_or_empty(instance.node->address));
}

bool instance_has_tag(struct instance instance, const char *tag)
{
    vec_each (own, &instance.entry->service.tags)
        if (text_equal_nocase(*own, tag))
            return true;
    return false;
}
