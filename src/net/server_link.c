#include "net/server_link.h"

#include "base/backoff.h"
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
/* A leader that this agent cannot reach itself is called through another server for so long. */
#define SHUNNING_TIME (30 * SECOND)

struct server_address {
    char *text;
    struct http_client *client; /* NULL when the text is no address. */
    nanos shunned_until;
};

/* A leader that is paused or cut off says nothing, and its nodes would wait for a heartbeat to time out. */
struct lookout {
    struct strlist followers; /* As last heard. */
    size_t server;
    struct http_call *http;
    struct timer timer;
    unsigned failures;
};

struct server_link {
    VEC(struct server_address) servers;
    size_t current;
    char *leader; /* As last heard. NULL with a single server. */
    struct lookout lookout;
    struct http_pairs headers;
    struct tls *tls;
    struct list calls;
    void (*moved)(void *context);
    void *moved_context;
};

struct server_call {
    struct server_link *link;
    struct link listed;
    size_t server, attempts;
    struct http_call *http;
    struct deferred refusal;
    struct server_request request; /* With its own path, and no body. */
    struct buf body;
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
    link->tls = tls;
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
    http_call_cancel(link->lookout.http);
    timer_stop(&link->lookout.timer);
    strlist_clear(&link->lookout.followers);
    free(link->leader);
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

void server_link_on_move(struct server_link *link, void (*moved)(void *context), void *context)
{
    link->moved = moved;
    link->moved_context = context;
}

static bool is_long_poll(const struct server_call *call)
{
    return call->request.timeout > DEFAULT_TIMEOUT;
}

static void send_call(struct server_call *call);
static void refuse_for_deposed(struct deferred *deferred);
static void post_lookout(struct timer *timer);

/* Long polls come along: on a server that has gone silent, they would hang for minutes. */
static void move_to(struct server_link *link, size_t server)
{
    if (server == link->current)
        return;
    link->current = server;
    list_each (call, &link->calls, struct server_call, listed)
        if (call->http && is_long_poll(call) && call->server != server)
            send_call(call);
    if (link->moved)
        link->moved(link->moved_context);
}

/* Several calls that fail together move on by one server only. */
void server_link_pass_over(struct server_link *link, const char *address)
{
    if (text_equal(address, server_link_address(link)))
        move_to(link, (link->current + 1) % link->servers.len);
}

bool server_link_shuns(const struct server_link *link, const char *address)
{
    vec_each (server, &link->servers)
        if (text_equal(server->text, address))
            return clock_monotonic() < server->shunned_until;
    return false;
}

static size_t find_or_add(struct server_link *link, const char *address)
{
    for (size_t i = 0; i < link->servers.len; i++)
        if (text_equal(link->servers.items[i].text, address))
            return i;
    vec_push(&link->servers, open_address(address, link->tls));
    return link->servers.len - 1;
}

bool server_link_add(struct server_link *link, const char *address)
{
    struct server_address *first = link->servers.items;
    if (!text_is_empty(first->text)) {
        size_t known = link->servers.len;
        return find_or_add(link, address) == known;
    }
    free(first->text); /* It stood in for the servers while there were none. */
    *first = open_address(address, link->tls);
    if (link->moved)
        link->moved(link->moved_context);
    return true;
}

/* Long polls are left to move_to. */
static void leave_deposed(struct server_link *link, size_t deposed)
{
    link->servers.items[deposed].shunned_until = clock_monotonic() + SHUNNING_TIME;
    list_each (call, &link->calls, struct server_call, listed)
        if (call->http && !is_long_poll(call) && call->server == deposed) {
            http_call_cancel(TAKE(call->http));
            defer(&call->refusal, refuse_for_deposed);
        }
}

static void review_lookout(struct server_link *link, const char *servers, bool has_new_leader)
{
    struct lookout *lookout = &link->lookout;
    AUTO(strlist_clear) struct strlist addresses = {0};
    strlist_split(&addresses, servers, ',');
    strlist_clear(&lookout->followers);
    vec_each (address, &addresses) {
        find_or_add(link, *address);
        if (!text_equal(*address, link->leader))
            strlist_add(&lookout->followers, *address);
    }
    if (has_new_leader || !strlist_has(&lookout->followers, link->servers.items[lookout->server].text))
        http_call_cancel(TAKE(lookout->http));
    if (!lookout->http && !timer_is_set(&lookout->timer))
        timer_set_after(&lookout->timer, 0, post_lookout);
}

static void learn_of_servers(struct server_link *link, size_t informant, const struct http_pairs *headers)
{
    const char *leader = http_headers_get(headers, CLUSTER_LEADER_HEADER);
    if (text_is_empty(leader))
        return;
    bool is_new = !text_equal(leader, link->leader);
    bool must_leave = is_new && text_equal(link->leader, server_link_address(link));
    if (is_new && link->leader)
        leave_deposed(link, find_or_add(link, link->leader));
    text_set(&link->leader, leader);
    review_lookout(link, http_headers_get(headers, CLUSTER_SERVERS_HEADER), is_new);
    if (!server_link_shuns(link, leader))
        move_to(link, find_or_add(link, leader));
    else if (must_leave)
        move_to(link, informant);
}

static void on_lookout_answer(struct http_response *response, const struct net_failure *failure,
                              void *context)
{
    struct server_link *link = context;
    struct lookout *lookout = &link->lookout;
    lookout->http = NULL;
    bool is_answer = !failure && response->status == 204;
    lookout->failures = is_answer ? 0 : lookout->failures + 1;
    timer_set_after(&lookout->timer, server_retry_delay(lookout->failures), post_lookout);
    if (is_answer)
        learn_of_servers(link, lookout->server, &response->headers);
}

static void post_lookout(struct timer *timer)
{
    struct server_link *link = CONTAINER_OF(timer, struct server_link, lookout.timer);
    struct lookout *lookout = &link->lookout;
    if (!lookout->followers.len)
        return;
    /* The clock spreads the nodes over the followers, and the tries of one. */
    size_t choice = (size_t)(clock_monotonic() / MILLISECOND) % lookout->followers.len;
    lookout->server = find_or_add(link, lookout->followers.items[choice]);
    struct http_client *client = link->servers.items[lookout->server].client;
    AUTO(buf_clear) struct buf target = {0};
    buf_add_text(&target, CLUSTER_SUCCESSION_PATH);
    http_add_query(&target, "leader", link->leader);
    struct http_call_options options = {.method = "POST",
                                        .target = buf_text(&target),
                                        .headers = &link->headers,
                                        .timeout = CLUSTER_WAIT_MAX + MINUTE,
                                        .long_lived = true};
    if (client)
        lookout->http = http_call_start(client, &options, on_lookout_answer, link);
}

static const char *server_of(const struct server_call *call)
{
    return call->link->servers.items[call->server].text;
}

static void finish(struct server_call *call, void *reply, const struct error *err)
{
    if (err && err->kind == ERROR_UNAVAILABLE)
        server_link_pass_over(call->link, server_of(call));
    link_remove(&call->listed);
    call->request.done(call->request.context, reply, err);
    server_call_cancel(call);
}

static void deliver(struct server_call *call, struct http_response *response)
{
    const struct type *type = call->request.reply_type;
    if (!type) {
        finish(call, TAKE(response->upgraded), NULL);
        return;
    }
    struct error err;
    void *reply = mem_alloc(1, type->size);
    if (json_decode(type, buf_text(&response->body), response->body.len, JSON_INTERNAL, reply, &err) < 0) {
        error_wrap(&err, "the reply of server %s", server_of(call));
        err.kind = ERROR_UNAVAILABLE;
        finish(call, NULL, &err);
    } else {
        finish(call, reply, NULL);
    }
    type_free(type, reply);
}

static void on_failure(struct server_call *call, const struct net_failure *failure)
{
    struct server_link *link = call->link;
    link->servers.items[call->server].shunned_until = clock_monotonic() + SHUNNING_TIME;
    if (failure->layer == NET_REPLY || ++call->attempts >= link->servers.len) {
        finish(call, NULL, &failure->error);
        return;
    }
    server_link_pass_over(link, server_of(call));
    send_call(call);
}

static void on_response(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct server_call *call = context;
    call->http = NULL;
    struct error err;
    if (failure) {
        on_failure(call, failure);
    } else if (!(call->request.upgrade && response->upgraded) && http_response_check(response, &err) < 0) {
        finish(call, NULL, &err);
    } else {
        learn_of_servers(call->link, call->server, &response->headers);
        deliver(call, response);
    }
}

static void refuse_for_deposed(struct deferred *deferred)
{
    struct server_call *call = CONTAINER_OF(deferred, struct server_call, refusal);
    struct error err;
    error_of_kind(&err, ERROR_UNAVAILABLE, "server %s ceased to be the leader before it answered",
                  server_of(call));
    finish(call, NULL, &err);
}

static void refuse_address(struct deferred *deferred)
{
    struct server_call *call = CONTAINER_OF(deferred, struct server_call, refusal);
    struct error err;
    if (call->link->servers.items[call->server].client || text_is_empty(server_of(call)))
        error_of_kind(&err, ERROR_UNAVAILABLE, "no server has been found yet");
    else
        error_of_kind(&err, ERROR_UNAVAILABLE, "\"%s\" is not a server's address: set client { servers }",
                      server_of(call));
    finish(call, NULL, &err);
}

static void send_call(struct server_call *call)
{
    struct server_link *link = call->link;
    http_call_cancel(TAKE(call->http));
    call->server = link->current;
    struct http_client *client = link->servers.items[link->current].client;
    if (!client) {
        defer(&call->refusal, refuse_address);
        return;
    }
    struct http_call_options options = {
        .method = "POST",
        .target = call->request.path,
        .headers = &link->headers,
        .body = call->body.data,
        .body_len = call->body.len,
        .timeout = call->request.timeout ? call->request.timeout : DEFAULT_TIMEOUT,
        .long_lived = is_long_poll(call),
        .upgrade = call->request.upgrade,
    };
    call->http = http_call_start(client, &options, on_response, call);
}

struct server_call *server_link_call(struct server_link *link, const struct server_request *request)
{
    struct server_call *call = NEW(struct server_call);
    *call = (struct server_call){.link = link, .request = *request};
    call->request.path = text_dup(request->path);
    call->request.body = NULL;
    if (request->body_type)
        json_encode(request->body_type, request->body, JSON_INTERNAL, &call->body);
    list_append(&link->calls, &call->listed);
    send_call(call);
    return call;
}

void server_call_cancel(struct server_call *call)
{
    if (!call)
        return;
    link_remove(&call->listed);
    defer_cancel(&call->refusal);
    http_call_cancel(call->http);
    buf_clear(&call->body);
    free((char *)call->request.path);
    free(call);
}

nanos server_retry_delay(unsigned failures)
{
    return backoff(10 * MILLISECOND, failures, 2 * SECOND);
}
