#include "api/cluster/cluster_api.h"

#include "scheduler/node_changes.h"

/* Short enough that a slot which lapsed, and so changed nothing, is soon found free. */
#define SLOT_WAIT (5 * SECOND)

/* A request that is being held. */
struct call {
    struct server *server;
    struct http_request *request;
    struct waiter waiter;
    struct deferred turn;
    nanos deadline;
    struct cluster_poll poll;
    struct cluster_slot_request slot;
    struct delivery delivery;
};

const char *cluster_caller(const struct http_request *request)
{
    return text_or_empty(http_header(request, CLUSTER_NODE_HEADER));
}

static void call_free(void *context)
{
    struct call *call = context;
    store_forget(server_store(call->server), call);
    waiter_cancel(&call->waiter);
    defer_cancel(&call->turn);
    link_remove(&call->delivery.link);
    type_clear(&type_cluster_status, &call->delivery.status);
    type_clear(&type_cluster_poll, &call->poll);
    type_clear(&type_cluster_slot_request, &call->slot);
    free(call);
}

static struct call *call_hold(struct server *server, struct http_request *request)
{
    struct call *call = NEW(struct call);
    *call = (struct call){.server = server, .request = request};
    http_hold(request, call_free, call);
    return call;
}

static void call_fail(struct call *call, const struct error *err)
{
    http_reply_error(call->request, err);
    call_free(call);
}

/* The node should try again, whatever kept the store from writing. */
static void call_fail_to_store(struct call *call, const struct error *err)
{
    struct error unavailable = *err;
    unavailable.kind = ERROR_UNAVAILABLE;
    call_fail(call, &unavailable);
}

static void call_answer(struct call *call, const struct type *type, const void *value)
{
    http_reply_json(call->request, type, value, JSON_INTERNAL);
    call_free(call);
}

static void answer_session(void *context, UNUSED uint64_t index, const struct error *err)
{
    struct call *call = context;
    if (err) {
        call_fail_to_store(call, err);
        return;
    }
    struct cluster_session session = {0};
    server_describe_session(call->server, cluster_caller(call->request), &session);
    call_answer(call, &type_cluster_session, &session);
    type_clear(&type_cluster_session, &session);
}

static void handle_register(struct http_request *request, void *server)
{
    AUTO(unref_record) struct node *node = record_new(&type_node);
    if (!http_decode_body(request, &type_node, JSON_INTERNAL, node))
        return;
    if (!text_equal(node->id, cluster_caller(request))) {
        http_reply_text(request, 400, "the node's ID differs from the " CLUSTER_NODE_HEADER " header");
        return;
    }
    struct call *call = call_hold(server, request);
    struct error err;
    if (server_register_node(server, node, http_header(request, CLUSTER_SECRET_HEADER), answer_session, call,
                             &err) < 0)
        call_fail(call, &err);
}

static void handle_heartbeat(struct http_request *request, void *server)
{
    const struct node *node = state_node(store_pending(server_store(server)), cluster_caller(request));
    struct call *call = call_hold(server, request);
    struct error err;
    if (server_heartbeat(server, node, answer_session, call, &err) < 0)
        call_fail(call, &err);
}

static void on_node_changed(struct waiter *waiter, bool timed_out);

static void answer_poll(struct deferred *turn)
{
    struct call *call = CONTAINER_OF(turn, struct call, turn);
    struct store *store = server_store(call->server);
    const char *node_id = cluster_caller(call->request);
    struct cluster_changes changes = {0};
    if (node_changes(store_durable(store), node_id, &call->poll,
                     server_collected_index(call->server, node_id), &changes) ||
        clock_monotonic() >= call->deadline) {
        call_answer(call, &type_cluster_changes, &changes);
    } else {
        store_watch(store, &call->waiter, &allocations_table, ALLOCATIONS_BY_NODE, KEY(node_id));
        waiter_park(&call->waiter, call->deadline, on_node_changed);
    }
    type_clear(&type_cluster_changes, &changes);
}

static void on_node_changed(struct waiter *waiter, UNUSED bool timed_out)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    server_pace(call->server, &call->turn, answer_poll);
}

static void handle_poll(struct http_request *request, void *server)
{
    struct cluster_poll poll = {0};
    if (!http_decode_body(request, &type_cluster_poll, JSON_INTERNAL, &poll))
        return;
    struct call *call = call_hold(server, request);
    call->poll = poll;
    call->deadline = clock_monotonic() + CLUSTER_WAIT_MAX;
    answer_poll(&call->turn);
}

static void answer_status(void *context, UNUSED uint64_t index, const struct error *err)
{
    struct call *call = context;
    if (err) {
        call_fail_to_store(call, err);
        return;
    }
    http_reply(call->request, 200, "application/json", "{}", 2);
    call_free(call);
}

static int admit_reports(struct call *call, const struct cluster_status *status, struct error *err)
{
    /* Reports may get through before the next heartbeat does, and only a ready node's are believed. */
    const struct node *node =
        state_node(store_pending(server_store(call->server)), cluster_caller(call->request));
    if (node->status == NODE_DISCONNECTED && server_heartbeat(call->server, node, NULL, NULL, err) < 0)
        return -1;
    if (!server_admit_status(call->server, cluster_caller(call->request), status))
        return error_of_kind(err, ERROR_CONFLICT, "later reports have overtaken these");
    return 0;
}

static void handle_status(struct http_request *request, void *server)
{
    struct cluster_status status = {0};
    if (!http_decode_body(request, &type_cluster_status, JSON_INTERNAL | JSON_FROM_PEER, &status))
        return;
    struct call *call = call_hold(server, request);
    call->delivery = (struct delivery){cluster_caller(request), status, answer_status, call};
    struct error err;
    if (admit_reports(call, &status, &err) < 0)
        call_fail(call, &err);
    else
        server_deliver(server, &call->delivery);
}

static void answer_slot(void *context, UNUSED uint64_t index, const struct error *err)
{
    struct call *call = context;
    if (err)
        call_fail_to_store(call, err);
    else
        call_answer(call, &type_cluster_slot_reply,
                    &(struct cluster_slot_reply){.granted = !call->slot.release});
}

static void try_slot(struct waiter *waiter, bool timed_out)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    AUTO(transaction_clear) struct transaction tx = server_begin(call->server);
    const struct allocation *allocation = transaction_allocation(&tx, call->slot.allocation_id);
    /* One that the servers do not count on may do as it likes. A 404 would mean an unknown node. */
    bool counts = allocation && text_equal(allocation->node_id, cluster_caller(call->request));
    struct error err;
    if (counts && call->slot.release) {
        restart_slot_release(&tx, allocation);
    } else if (counts && !restart_slot_take(&tx, allocation)) {
        if (timed_out) {
            call_answer(call, &type_cluster_slot_reply, &(struct cluster_slot_reply){.granted = false});
            return;
        }
        store_watch(server_store(call->server), waiter, &allocations_table, ALLOCATIONS_BY_JOB,
                    KEY(allocation->namespace, allocation->job_id));
        waiter_park(waiter, call->deadline, try_slot);
        return;
    }
    if (server_commit(call->server, &tx, answer_slot, call, &err) < 0)
        call_fail(call, &err);
}

static void handle_slot(struct http_request *request, void *server)
{
    struct cluster_slot_request slot = {0};
    if (!http_decode_body(request, &type_cluster_slot_request, JSON_INTERNAL, &slot))
        return;
    struct call *call = call_hold(server, request);
    call->slot = slot;
    call->deadline = clock_monotonic() + SLOT_WAIT;
    try_slot(&call->waiter, false);
}

/* A 404 would tell the node to register again, for ever. */
static void handle_other_version(struct http_request *request, UNUSED void *server)
{
    if (text_starts_with(request->path, CLUSTER_PREFIX "/"))
        http_reply_text(request, 400, "this server does not know that call");
    else
        http_reply_text(request, 400,
                        "this server speaks " CLUSTER_PREFIX " only: upgrade the servers before the nodes");
}

static const struct route cluster_routes[] = {
    {METHOD_POST, CLUSTER_REGISTER_PATH, CLUSTER_ANY_NODE, handle_register},
    {METHOD_POST, CLUSTER_HEARTBEAT_PATH, CLUSTER_KNOWN_NODE, handle_heartbeat},
    {METHOD_POST, CLUSTER_ALLOCATIONS_PATH, CLUSTER_KNOWN_NODE, handle_poll},
    {METHOD_POST, CLUSTER_STATUS_PATH, CLUSTER_KNOWN_NODE, handle_status},
    {METHOD_POST, CLUSTER_SLOT_PATH, CLUSTER_KNOWN_NODE, handle_slot},
    {METHOD_ANY, "/cluster/*call", CLUSTER_ANY_NODE, handle_other_version},
    {0},
};

static bool authenticate(struct http_request *request, void *server)
{
    struct error err;
    const char *caller = cluster_caller(request), *secret = http_header(request, CLUSTER_SECRET_HEADER);
    if (request->route->permission == CLUSTER_ANY_NODE ||
        (request->route->permission == CLUSTER_KNOWN_AGENT && server_is_peer(server, caller, secret)) ||
        server_authenticate_node(server, caller, secret, &err))
        return true;
    http_reply_error(request, &err);
    return false;
}

void cluster_api_mount_routes(struct http_server *http, struct server *server, const struct route *routes,
                              void *context)
{
    http_server_mount(http, &(struct mount){routes, context, authenticate, server, .is_gated = true});
}

void cluster_api_mount(struct http_server *http, struct server *server)
{
    cluster_api_mount_routes(http, server, cluster_routes, server);
}
