/* Exposed HTTP/1 paths: each request is passed on only if it is for one of them. */
#include "net/http_forward.h"
#include "proxy/path_filter.h"
#include "proxy/sidecar.h"

#include <string.h>

struct passage {
    struct http_client *client;
    struct traffic *traffic;
};

static void on_ended(void *context, const struct http_response *response)
{
    struct passage *passage = context;
    ++*(response ? &passage->traffic->carried : &passage->traffic->failed);
    passage->traffic->bytes_out += response ? response->body.len : 0;
    passage->traffic->open--;
    http_client_free(passage->client);
    free(passage);
}

static void pass_on(struct http_request *request, void *context)
{
    struct lane *lane = &((struct door *)context)->lane;
    const struct registration_path *path =
        path_find(lane->settings, lane->port, request->target, strlen(request->target));
    if (!path) {
        lane->traffic.refused++;
        http_reply_text(request, 404, "this path is not exposed");
        return;
    }

    struct error err;
    AUTO(free_text) char *address = host_port_join("127.0.0.1", path->local_path_port);
    struct http_client *client = http_client_new(&(struct http_client_options){.address = address}, &err);
    if (!client) {
        http_reply_error(request, &err);
        return;
    }
    struct passage *passage = NEW(struct passage);
    *passage = (struct passage){client, &lane->traffic};
    lane->traffic.open++;
    lane->traffic.bytes_in += request->body.len;
    http_forward(request, &(struct http_forwarding){client, .keeps_host = true, .ended = on_ended,
                                                    .context = passage});
}

const struct route exposed_routes[] = {
    {METHOD_ANY, "/*path", 0, pass_on},
    {0},
};
