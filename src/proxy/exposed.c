/* Exposed HTTP/1 paths: each request is passed on only if it is for one of them. */
#include "net/http_client.h"
#include "proxy/path_filter.h"
#include "proxy/sidecar.h"

#include <string.h>

#define REPLY_MAX_BYTES ((size_t)16 * 1024 * 1024)

struct passage {
    struct http_request *request;
    struct http_client *client;
    struct traffic *traffic;
};

static void passage_free(void *context)
{
    struct passage *passage = context;
    passage->traffic->open--;
    http_client_free(passage->client);
    free(passage);
}

static void on_reply(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct passage *passage = context;
    if (failure) {
        passage->traffic->failed++;
        http_reply_text(passage->request, 503, "%s", failure->error.message);
    } else {
        passage->traffic->carried++;
        passage->traffic->bytes_out += response->body.len;
        vec_each (header, &response->headers)
            if (http_header_is_end_to_end(header->name) && !text_equal_nocase(header->name, "Content-Type"))
                http_set_header(passage->request, header->name, header->value);
        http_reply(passage->request, response->status, http_headers_get(&response->headers, "Content-Type"),
                   response->body.data, response->body.len);
    }
    passage_free(passage);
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
    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    vec_each (header, &request->headers)
        if (http_header_is_end_to_end(header->name) || text_equal_nocase(header->name, "Host"))
            http_pairs_add(&headers, header->name, header->value);

    struct passage *passage = NEW(struct passage);
    *passage = (struct passage){request, client, &lane->traffic};
    lane->traffic.open++;
    lane->traffic.bytes_in += request->body.len;
    struct http_call_options options = {.method = request->method_name,
                                        .target = request->target,
                                        .headers = &headers,
                                        .body = request->body.data,
                                        .body_len = request->body.len,
                                        .max_body_bytes = REPLY_MAX_BYTES};
    http_call_start(client, &options, on_reply, passage);
    http_hold(request, passage_free, passage);
}

const struct route exposed_routes[] = {
    {METHOD_ANY, "/*path", 0, pass_on},
    {0},
};
