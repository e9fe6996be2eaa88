#include "api/cluster/catalog_routes.h"

#include "state/node_services.h"

struct held_poll {
    struct catalog_routes *routes;
    struct http_request *request;
    struct catalog_poll poll;
    struct waiter waiter;
};

struct held_write {
    struct http_request *request;
    struct catalog_call *call;
};

DEFINE_CLEAR(changes_clear, struct catalog_changes, type_catalog_changes)
DEFINE_CLEAR(write_clear, struct catalog_write, type_catalog_write)

static void end_poll(void *context)
{
    struct held_poll *held = context;
    waiter_cancel(&held->waiter);
    type_clear(&type_catalog_poll, &held->poll);
    free(held);
}

static void answer_poll(struct waiter *waiter, UNUSED bool timed_out)
{
    struct held_poll *held = CONTAINER_OF(waiter, struct held_poll, waiter);
    AUTO(changes_clear) struct catalog_changes reply = {0};
    catalog_feed_read(held->routes->feed, &held->poll.position, &reply);
    reply.uses_consul = held->routes->catalog->uses_consul;
    http_reply_json(held->request, &type_catalog_changes, &reply, JSON_INTERNAL);
    end_poll(held);
}

static void handle_changes(struct http_request *request, void *context)
{
    struct held_poll *held = NEW(struct held_poll);
    *held = (struct held_poll){.routes = context, .request = request};
    if (!http_decode_body(request, &type_catalog_poll, JSON_INTERNAL, &held->poll)) {
        end_poll(held);
    } else if (!held->poll.may_wait || catalog_feed_has_news(held->routes->feed, &held->poll.position)) {
        answer_poll(&held->waiter, false);
    } else {
        http_hold(request, end_poll, held);
        replica_watch(held->routes->catalog->replica, &held->waiter, TOPIC_PROGRESS, NULL);
        waiter_park(&held->waiter, clock_monotonic() + CATALOG_CHANGES_WAIT, answer_poll);
    }
}

static void on_written(void *context, const struct catalog_result *result, const struct error *err)
{
    AUTO(free_memory) struct held_write *held = context;
    if (err && err->kind == ERROR_UNAVAILABLE) {
        http_reply_error(held->request, err);
        return;
    }
    struct catalog_result refusal = {0};
    if (err)
        refusal = (struct catalog_result){.error = (char *)err->message, .error_kind = err->kind};
    http_reply_json(held->request, &type_catalog_result, err ? &refusal : result, JSON_INTERNAL);
}

static void on_write_cancelled(void *context)
{
    struct held_write *held = context;
    catalog_call_cancel(held->call);
    free(held);
}

/* Without ACLs, anyone may ask any agent for any service's certificate, so there is nothing to withhold. */
static int check_leaf(const struct catalog_routes *routes, const struct catalog_write *write,
                      struct error *err)
{
    if (write->operation != CATALOG_SIGN_LEAF || !routes->catalog->guard ||
        text_equal(write->node_id, CLUSTER_SERVER_CALLER) ||
        node_runs_service(store_durable(routes->store), write->node_id, write->id))
        return 0;
    return error_of_kind(err, ERROR_DENIED, "no allocation on this node declares that service");
}

static void handle_write(struct http_request *request, void *context)
{
    const struct catalog_routes *routes = context;
    AUTO(write_clear) struct catalog_write write = {0};
    if (!http_decode_body(request, &type_catalog_write, JSON_INTERNAL, &write))
        return;
    write.node_id = cluster_caller(request);
    struct held_write *held = NEW(struct held_write);
    held->request = request;
    struct error err;
    if (check_leaf(routes, &write, &err) < 0) {
        on_written(held, NULL, &err);
        return;
    }
    held->call = catalog_submit(routes->catalog, &write, on_written, held);
    http_hold(request, on_write_cancelled, held);
}

static const struct route table[] = {
    {METHOD_POST, CLUSTER_CATALOG_CHANGES_PATH, CLUSTER_KNOWN_NODE, handle_changes},
    {METHOD_POST, CLUSTER_CATALOG_WRITE_PATH, CLUSTER_KNOWN_AGENT, handle_write},
    {0},
};

void catalog_routes_mount(struct http_server *http, struct server *server, struct catalog_routes *routes)
{
    routes->store = server_store(server);
    cluster_api_mount_routes(http, server, table, routes);
}
