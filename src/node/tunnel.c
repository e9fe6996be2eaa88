#include "node/tunnel.h"

#include "model/cluster_protocol.h"
#include "net/loop.h"

struct tunnel {
    struct server_link *servers;
    struct http_server *http;
    struct server_call *call;
    struct timer retry;
    unsigned failures;
};

static void offer(struct timer *retry);

static void on_answer(void *context, void *reply, const struct error *err)
{
    struct tunnel *tunnel = context;
    tunnel->call = NULL;
    if (err) {
        timer_set_after(&tunnel->retry, server_retry_delay(tunnel->failures++), offer);
        return;
    }
    tunnel->failures = 0;
    if (reply)
        http_server_adopt(tunnel->http, reply);
    offer(&tunnel->retry);
}

static void offer(struct timer *retry)
{
    struct tunnel *tunnel = CONTAINER_OF(retry, struct tunnel, retry);
    struct server_request request = {.path = CLUSTER_TUNNEL_PATH,
                                     .timeout = CLUSTER_WAIT_MAX + MINUTE,
                                     .done = on_answer,
                                     .context = tunnel,
                                     .upgrade = CLUSTER_TUNNEL_PROTOCOL};
    tunnel->call = server_link_call(tunnel->servers, &request);
}

struct tunnel *tunnel_start(struct server_link *servers, struct http_server *http)
{
    struct tunnel *tunnel = NEW(struct tunnel);
    *tunnel = (struct tunnel){.servers = servers, .http = http};
    offer(&tunnel->retry);
    return tunnel;
}

void tunnel_stop(struct tunnel *tunnel)
{
    if (!tunnel)
        return;
    server_call_cancel(tunnel->call);
    timer_stop(&tunnel->retry);
    free(tunnel);
}
