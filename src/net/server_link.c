#include "net/server_link.h"

#include "base/json.h"
#include "model/cluster_protocol.h"
#include "net/http_client.h"
#include "net/loop.h"

enum {
    DEFAULT_RPC_PORT = 4647,
    /* Each allocation that waits for a restart slot holds one. */
    MAX_CONNECTIONS = 256
};
#define DEFAULT_TIMEOUT (10 * SECOND)

struct server_address {
    char *text;
    struct http_client *client; /* NULL when the text is no address. */
};

struct server_link {
    VEC(struct server_address) servers;
    size_t current;
    struct http_pairs headers;
};

struct server_call {
    struct server_link *link;
    size_t server;
    struct http_call *http;
    struct deferred refusal;
    const struct type *reply_type;
    void (*done)(void *context, void *reply, const struct error *err);
    void *context;
};

static struct server_address open_address(const char *text, struct tls *tls)
{
    AUTO(free_text) char *host = NULL;
    uint16_t port = DEFAULT_RPC_PORT;
    if (!host_port_split(text, &host, &port))
        return (struct server_address){.text = text_dup(text)};

    struct server_address address = {.text = host_port_join(host, port)};
    struct http_client_options options = {.address = address.text,
                                          .tls = tls,
                                          .max_connections = MAX_CONNECTIONS,
                                          .connect_timeout = 3 * SECOND};
    struct error ignored;
    address.client = http_client_new(&options, &ignored);
    return address;
}

struct server_link *server_link_new(const struct strlist *addresses, struct tls *tls)
{
    struct server_link *link = NEW(struct server_link);
    vec_each (address, addresses)
        vec_push(&link->servers, open_address(*address, tls));
    if (!link->servers.len)
        vec_push(&link->servers, (struct server_address){.text = text_dup("")});
    return link;
}

void server_link_free(struct server_link *link)
{
    if (!link)
        return;
    vec_each (server, &link->servers) {
        http_client_free(server->client);
        free(server->text);
    }
    vec_clear(&link->servers);
    http_pairs_clear(&link->headers);
    free(link);
}

void server_link_set_identity(struct server_link *link, const char *node_id, const char *secret)
{
    http_pairs_clear(&link->headers);
    http_pairs_add(&link->headers, CLUSTER_NODE_HEADER, node_id);
    http_pairs_add(&link->headers, CLUSTER_SECRET_HEADER, secret);
}

const char *server_link_address(const struct server_link *link)
{
    return link->servers.items[link->current].text;
}

static void fail(struct server_call *call, const struct error *err)
{
    struct server_link *link = call->link;
    /* Several calls that fail together move on by one server only. */
    if (err->kind == ERROR_UNAVAILABLE && link->current == call->server)
        link->current = (link->current + 1) % link->servers.len;
    call->done(call->context, NULL, err);
}

static void deliver(struct server_call *call, const struct buf *body)
{
    if (!call->reply_type) {
        call->done(call->context, NULL, NULL);
        return;
    }
    struct error err;
    void *reply = mem_alloc(1, call->reply_type->size);
    if (json_decode(call->reply_type, buf_text(body), body->len, JSON_INTERNAL, reply, &err) < 0) {
        error_wrap(&err, "the reply of server %s", call->link->servers.items[call->server].text);
        err.kind = ERROR_UNAVAILABLE;
        fail(call, &err);
    } else {
        call->done(call->context, reply, NULL);
    }
    type_free(call->reply_type, reply);
}

static void on_response(struct http_response *response, const struct net_failure *failure, void *context)
{
    AUTO(free_memory) struct server_call *call = context;
    struct error err;
    if (failure)
        fail(call, &failure->error);
    else if (http_response_check(response, &err) < 0)
        fail(call, &err);
    else
        deliver(call, &response->body);
}

static void refuse_address(struct deferred *deferred)
{
    AUTO(free_memory) struct server_call *call = CONTAINER_OF(deferred, struct server_call, refusal);
    struct error err;
    error_of_kind(&err, ERROR_UNAVAILABLE, "\"%s\" is not a server's address: set client { servers }",
                  call->link->servers.items[call->server].text);
    fail(call, &err);
}

struct server_call *server_link_call(struct server_link *link, const struct server_request *request)
{
    struct server_call *call = NEW(struct server_call);
    *call = (struct server_call){.link = link,
                                 .server = link->current,
                                 .reply_type = request->reply_type,
                                 .done = request->done,
                                 .context = request->context};
    struct http_client *client = link->servers.items[link->current].client;
    if (!client) {
        defer(&call->refusal, refuse_address);
        return call;
    }

    AUTO(buf_clear) struct buf body = {0};
    if (request->body_type)
        json_encode(request->body_type, request->body, JSON_INTERNAL, &body);
    struct http_call_options options = {
        .method = "POST",
        .target = request->path,
        .headers = &link->headers,
        .body = body.data,
        .body_len = body.len,
        .timeout = request->timeout ? request->timeout : DEFAULT_TIMEOUT,
        .long_lived = request->timeout > DEFAULT_TIMEOUT,
    };
    call->http = http_call_start(client, &options, on_response, call);
    return call;
}

void server_call_cancel(struct server_call *call)
{
    if (!call)
        return;
    defer_cancel(&call->refusal);
    http_call_cancel(call->http);
    free(call);
}

nanos server_retry_delay(unsigned failures)
{
    return MIN((10 * MILLISECOND) << MIN(failures, 10U), 2 * SECOND);
}
