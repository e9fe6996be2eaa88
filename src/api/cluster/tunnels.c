#include "api/cluster/tunnels.h"

struct offer {
    struct tunnels *tunnels;
    struct http_request *request;
    struct timer timer;
};

static void withdraw(void *context)
{
    struct offer *offer = context;
    struct dict *by_node = &offer->tunnels->by_node;
    dict_remove(by_node, cluster_caller(offer->request));
    if (by_node->len == 0)
        dict_clear(by_node);
    timer_stop(&offer->timer);
    free(offer);
}

static void release(struct timer *timer)
{
    struct offer *offer = CONTAINER_OF(timer, struct offer, timer);
    struct http_request *request = offer->request;
    withdraw(offer);
    http_reply(request, 204, NULL, NULL, 0);
}

static void handle_offer(struct http_request *request, void *context)
{
    struct tunnels *tunnels = context;
    struct offer *earlier = dict_get(&tunnels->by_node, cluster_caller(request));
    if (earlier) {
        /* An error, so that two agents with one identity do not displace each other without pause. */
        struct http_request *displaced = earlier->request;
        withdraw(earlier);
        http_reply_text(displaced, 409, "this node has made a later call");
    }
    struct offer *offer = NEW(struct offer);
    *offer = (struct offer){tunnels, request};
    dict_put(&tunnels->by_node, cluster_caller(request), offer);
    timer_set_after(&offer->timer, CLUSTER_WAIT_MAX, release);
    http_hold(request, withdraw, offer);
    topics_wake(&tunnels->offers, cluster_caller(request));
}

static struct http_client *reach_own_node(const struct tunnels *tunnels)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    http_server_adopt(tunnels->own_http, stream_adopt(ends[0], NULL, NULL, NULL));
    return http_client_over(stream_adopt(ends[1], NULL, NULL, NULL));
}

struct http_client *tunnels_take(struct tunnels *tunnels, const char *node_id)
{
    if (tunnels->own_http && text_equal(node_id, tunnels->own_node_id))
        return reach_own_node(tunnels);
    struct offer *offer = dict_get(&tunnels->by_node, node_id);
    if (!offer)
        return NULL;
    struct http_request *request = offer->request;
    withdraw(offer);
    struct stream *stream = http_upgrade(request, CLUSTER_TUNNEL_PROTOCOL);
    return stream ? http_client_over(stream) : NULL;
}

void tunnels_mount(struct http_server *http, struct server *server, struct tunnels *tunnels)
{
    static const struct route routes[] = {
        {METHOD_POST, CLUSTER_TUNNEL_PATH, CLUSTER_KNOWN_NODE, handle_offer},
        {0},
    };
    cluster_api_mount_routes(http, server, routes, tunnels);
}
