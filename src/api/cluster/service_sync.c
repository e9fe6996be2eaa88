#include "api/cluster/service_sync.h"

#include "base/entropy.h"
#include "model/registration_mark.h"
#include "model/registration_own.h"
#include "model/registration_sync.h"
#include "state/catalog_entries.h"

struct node_session {
    struct uuid id;
    uint64_t sequence;
};

struct service_sync {
    struct server *server;
    struct transaction_hook hook;
    struct store_duty duty;
    struct dict sessions; /* A node's ID to its node_session. Not stored: a node just lists again. */
};

struct sync_call {
    struct service_sync *sync;
    struct http_request *request;
    struct uuid session; /* Set when the call asks for the list. */
};

DEFINE_CLEAR(sync_clear, struct registration_sync, type_registration_sync)
DEFINE_CLEAR(reply_clear, struct registration_sync_reply, type_registration_sync_reply)

static void on_allocation_ended(UNUSED struct transaction_hook *hook, struct batch *batch,
                                const struct allocation *allocation)
{
    catalog_entries_remove_allocation(batch, allocation->id);
}

static void on_node_collected(struct transaction_hook *hook, UNUSED struct batch *batch,
                              const struct node *node)
{
    free(dict_remove(&CONTAINER_OF(hook, struct service_sync, hook)->sessions, node->id));
}

static void on_durable(void *context, UNUSED uint64_t index, const struct error *err)
{
    AUTO(free_memory) struct sync_call *call = context;
    if (err) {
        http_reply_text(call->request, 503, "%s", err->message);
        return;
    }
    AUTO(reply_clear) struct registration_sync_reply reply = {.session = text_dup(call->session.text)};
    if (!text_is_empty(reply.session))
        catalog_entries_list(store_durable(server_store(call->sync->server)), cluster_caller(call->request),
                             &reply.entries);
    http_reply_json(call->request, &type_registration_sync_reply, &reply, JSON_INTERNAL);
}

static void on_cancelled(void *context)
{
    struct sync_call *call = context;
    store_forget(server_store(call->sync->server), call);
    free(call);
}

static int apply(struct transaction *tx, const char *node_id, const struct registration_sync *changes,
                 struct error *err)
{
    vec_each (id, &changes->removals)
        catalog_entries_remove(&tx->batch, node_id, text_or_empty(*id));
    vec_each (entry, &changes->entries) {
        for (const struct registration *part = entry; part; part = part->sidecar)
            if (!registration_is_owned_by(part, node_id) || text_is_empty(part->name))
                return error_of_kind(err, ERROR_INVALID, "entry \"%s\" lacks a name, or this node's mark",
                                     text_or_empty(part->id));
        const char *owner = text_or_empty(strmap_get(&entry->meta, REGISTRATION_ALLOCATION_KEY));
        const struct allocation agent = {.id = (char *)REGISTRATION_OF_AGENT, .node_id = (char *)node_id};
        const struct allocation *allocation =
            text_equal(owner, agent.id) ? &agent : state_allocation(tx->state, owner);
        if (allocation && !allocation_has_ended(allocation) && text_equal(allocation->node_id, node_id))
            catalog_entries_put(&tx->batch, allocation, entry);
    }
    return 0;
}

static struct uuid open_session(struct service_sync *sync, const char *node_id)
{
    struct node_session session = {entropy_uuid()};
    free(dict_put(&sync->sessions, node_id, mem_dup(&session, sizeof session)));
    return session.id;
}

static bool admit(struct node_session *session, const struct registration_sync *changes)
{
    if (!session || !text_equal(session->id.text, changes->session) || changes->sequence <= session->sequence)
        return false;
    session->sequence = changes->sequence;
    return true;
}

static void handle_sync(struct http_request *request, void *context)
{
    struct service_sync *sync = context;
    AUTO(sync_clear) struct registration_sync changes = {0};
    if (!http_decode_body(request, &type_registration_sync, JSON_INTERNAL, &changes))
        return;

    const char *node_id = cluster_caller(request);
    struct node_session *session = dict_get(&sync->sessions, node_id);
    bool asks_for_list = text_is_empty(changes.session);
    if (!asks_for_list && !admit(session, &changes)) {
        http_reply_text(request, 409, "the session has ended: list the entries again");
        return;
    }

    AUTO(free_memory) struct sync_call *call = NEW(struct sync_call);
    *call = (struct sync_call){sync, request};
    if (asks_for_list)
        call->session = open_session(sync, node_id);
    struct error err;
    AUTO(transaction_clear) struct transaction tx = server_begin(sync->server);
    if ((!asks_for_list && apply(&tx, node_id, &changes, &err) < 0) ||
        server_commit(sync->server, &tx, on_durable, call, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    http_hold(request, on_cancelled, TAKE(call));
}

static const struct route routes[] = {
    {METHOD_POST, CLUSTER_SERVICES_PATH, CLUSTER_KNOWN_NODE, handle_sync},
    {0},
};

/* Under another leader, a node may have had another session. */
static void end_sessions(struct store_duty *duty)
{
    struct service_sync *sync = CONTAINER_OF(duty, struct service_sync, duty);
    dict_each (session, &sync->sessions, struct node_session)
        free(session);
    dict_clear(&sync->sessions);
}

struct service_sync *service_sync_mount(struct http_server *http, struct server *server)
{
    struct service_sync *sync = NEW(struct service_sync);
    sync->server = server;
    sync->hook.allocation_ended = on_allocation_ended;
    sync->hook.node_collected = on_node_collected;
    server_add_hook(server, &sync->hook);
    sync->duty.stop = end_sessions;
    store_add_duty(server_store(server), &sync->duty);
    cluster_api_mount_routes(http, server, routes, sync);
    return sync;
}

void service_sync_free(struct service_sync *sync)
{
    if (!sync)
        return;
    link_remove(&sync->hook.link);
    store_remove_duty(&sync->duty);
    free(sync);
}
