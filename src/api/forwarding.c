#include "api/forwarding.h"

#include "api/cluster/tunnels.h"
#include "api/nomad/access.h"
#include "api/nomad/requests.h"
#include "api/places.h"
#include "net/relay.h"
#include "node/runtime.h"

/* Longer than an election, and shorter than a node's patience with a call. */
#define PATIENCE (5 * SECOND)
#define RETRY_DELAY (50 * MILLISECOND)
#define BLOCKING_TIMEOUT (11 * MINUTE)
#define ANSWER_TIMEOUT (2 * MINUTE)

/* The role of the agent that sent a request on, which keeps it from going in circles. */
#define SENDER_HEADER "X-Muster-Forwarded-By"
/* On a 503: nothing was done, so another agent may be tried. */
#define UNTOUCHED_HEADER "X-Muster-Not-Served"

enum {
    PEER_MAX_CONNECTIONS = 65536 /* One for each blocking query, which the listeners limit. */
};

struct forwarder {
    struct forwarder_options options;
    struct store *store;
    struct store_duty duty;
    struct roster_observer roster_observer;
    struct dict peers; /* An HTTP client for each address. */
    struct list errands;
    struct deferred review;
    bool has_stepped_down;
};

/* A request that is waiting for a way, or is on it. */
struct errand {
    struct forwarder *forwarder;
    struct link link;
    struct http_request *request; /* Not to be used once the relay has replied. */
    enum place place;
    nanos deadline;
    struct waiter waiter;

    struct relay *relay;
    char *peer;                 /* NULL for a tunnel. */
    struct http_client *tunnel; /* Serves one request. */
};

struct way {
    enum {
        WAY_HERE,
        WAY_PEER,
        WAY_TUNNEL,
        WAY_WAIT,
        WAY_NONE,
    } kind;
    const char *to; /* An address, or a node's ID. */
};

int no_leader_error(const struct roster *roster, struct error *err)
{
    return error_of_kind(err, ERROR_UNAVAILABLE, "No cluster leader: %s",
                         !roster->is_shared ? "a snapshot is being restored"
                         : roster->trouble  ? roster->trouble
                                            : "the servers are electing one");
}

/* NULL or empty for none. Nomad's CLI names the node in the body when it changes meta. */
static char *named_node(const struct http_request *request)
{
    const char *in_query = http_query(request, "node_id");
    if (!text_is_empty(in_query) || !text_equal(request->route->pattern, "/v1/client/metadata"))
        return text_dup(in_query);
    AUTO(node_meta_request_clear) struct node_meta_request body = {0};
    json_decode(&type_node_meta_request, buf_text(&request->body), request->body.len, 0, &body, NULL);
    return TAKE(body.node_id);
}

static bool is_for_own_node(const struct forwarder *forwarder, const struct http_request *request)
{
    const char *allocation_id = http_param(request, "id");
    AUTO(free_text) char *node_id = named_node(request);
    struct node_runtime *node = forwarder->options.node;
    if (!allocation_id && text_is_empty(node_id))
        return true;
    if (!node)
        return false;
    return allocation_id ? node_runtime_find(node, allocation_id, NULL) != NULL
                         : text_equal(node_id, node_runtime_self(node)->id);
}

static struct way way_to_node(const struct forwarder *forwarder, const struct http_request *request,
                              struct error *err)
{
    const struct state *state = store_durable(forwarder->store);
    const char *allocation_id = http_param(request, "id");
    AUTO(free_text) char *named = named_node(request);
    const struct allocation *allocation = allocation_id ? state_allocation(state, allocation_id) : NULL;
    struct node_runtime *own = forwarder->options.node;
    if (allocation_id && own && (!allocation || text_equal(allocation->node_id, node_runtime_self(own)->id)))
        return (struct way){WAY_HERE}; /* It says best why it does not have it. */

    const char *node_id = allocation ? allocation->node_id : named;
    const struct node *node = state_node(state, text_or_empty(node_id));
    if (allocation_id && !allocation)
        error_of_kind(err, ERROR_NOT_FOUND, "Unknown allocation \"%s\"", allocation_id);
    else if (!node)
        error_of_kind(err, ERROR_NOT_FOUND, "Unknown node \"%s\"", node_id);
    else
        error_of_kind(err, ERROR_UNAVAILABLE, "No path to node \"%s\": it is not in touch with the servers",
                      node->name);
    if (err->kind == ERROR_NOT_FOUND || node->status == NODE_DOWN)
        return (struct way){WAY_NONE};
    return (struct way){WAY_TUNNEL, node->id};
}

/* By its ID, or by its name with or without the region. */
static bool member_is_named(const struct member *member, const char *name)
{
    AUTO(free_text) char *in_region = text_format("%s.%s", member->name, member->region);
    return text_equal(name, member->id) || text_equal(name, member->name) || text_equal(name, in_region);
}

static struct way way_to_server(const struct roster *roster, const struct http_request *request,
                                struct error *err)
{
    const char *wanted = http_query(request, "server_id");
    if (member_is_named(&roster->self, wanted))
        return (struct way){WAY_HERE};
    vec_each (member, &roster->members)
        if (member_is_named(member, wanted) && !text_equal(http_header(request, SENDER_HEADER), "server"))
            return (struct way){WAY_PEER, member->rpc_address};
    error_of_kind(err, ERROR_INVALID, "unknown server \"%s\"", wanted);
    return (struct way){WAY_NONE};
}

/* `err` is what to answer if there is no way, or if the wait for one is in vain. */
static struct way find_way(const struct forwarder *forwarder, const struct http_request *request,
                           enum place place, struct error *err)
{
    if (place == PLACE_HERE || (place == PLACE_NODE && is_for_own_node(forwarder, request)))
        return (struct way){WAY_HERE};
    if (!forwarder->store)
        return (struct way){WAY_PEER, server_link_address(forwarder->options.servers)};
    if (place == PLACE_NAMED_SERVER)
        return way_to_server(forwarder->options.roster, request, err);
    if (place == PLACE_SERVER && store_is_loaded(forwarder->store))
        return (struct way){WAY_HERE};
    if (store_is_leading(forwarder->store))
        return place == PLACE_NODE ? way_to_node(forwarder, request, err) : (struct way){WAY_HERE};

    const struct roster *roster = forwarder->options.roster;
    no_leader_error(roster, err);
    if (text_equal(http_header(request, SENDER_HEADER), "server") ||
        (!roster->leader && clock_monotonic() - roster->leaderless_since > PATIENCE))
        return (struct way){WAY_NONE};
    if (!roster->leader || text_equal(roster->leader, roster->self.rpc_address))
        return (struct way){WAY_WAIT};
    return (struct way){WAY_PEER, roster->leader};
}

static void drop_relay(struct errand *errand)
{
    relay_cancel(TAKE(errand->relay));
    http_client_free(TAKE(errand->tunnel));
    free_text(&errand->peer);
}

static void errand_free(void *context)
{
    struct errand *errand = context;
    drop_relay(errand);
    waiter_cancel(&errand->waiter);
    link_remove(&errand->link);
    free(errand);
}

static void give_up(struct errand *errand, const struct error *err)
{
    if (err->kind == ERROR_UNAVAILABLE && errand->place != PLACE_NODE && errand->place != PLACE_NAMED_SERVER)
        http_set_header(errand->request, UNTOUCHED_HEADER, "true");
    http_reply_error(errand->request, err);
    errand_free(errand);
}

static void advance(struct waiter *waiter, bool timed_out);

/* The relay has gone, without a reply to the caller. */
static void try_again(struct errand *errand, bool may_have_acted, const struct error *err)
{
    drop_relay(errand);
    http_hold(errand->request, errand_free, errand);
    if (may_have_acted && !is_repeatable(errand->request)) {
        http_reply_text(errand->request, 503,
                        "the request was sent on, and may or may not have taken effect: %s", err->message);
        errand_free(errand);
        return;
    }
    /* A blocking query may be minutes old, and has its patience anew. */
    nanos now = clock_monotonic();
    if (may_block(errand->request) && (may_have_acted || now > errand->deadline + PATIENCE))
        errand->deadline = now + PATIENCE;
    if (now < errand->deadline)
        waiter_park(&errand->waiter, now + RETRY_DELAY, advance);
    else
        give_up(errand, err);
}

static bool is_untouched(const struct http_response *response)
{
    return response->status == 503 && http_headers_get(&response->headers, UNTOUCHED_HEADER);
}

static void on_declined(void *context, const struct http_response *response,
                        const struct net_failure *failure)
{
    struct errand *errand = context;
    errand->relay = NULL;
    struct error err;
    if (!failure)
        error_of_kind(&err, ERROR_UNAVAILABLE, "%s", buf_text(&response->body));
    else
        error_of_kind(&err, ERROR_UNAVAILABLE, "%s: %s",
                      errand->tunnel                        ? "No path to node"
                      : errand->place == PLACE_NAMED_SERVER ? "No path to server"
                      : errand->forwarder->store            ? "No cluster leader in reach"
                                                            : "No server in reach",
                      failure->error.message);
    if (!errand->forwarder->store)
        server_link_pass_over(errand->forwarder->options.servers, errand->peer);
    try_again(errand, failure && failure->layer == NET_REPLY, &err);
}

static void on_ended(void *context)
{
    struct errand *errand = context;
    errand->relay = NULL;
    errand_free(errand);
}

static void send_on(struct errand *errand, struct http_client *client)
{
    static const struct relay_handler handler = {is_untouched, on_declined, on_ended};
    AUTO(http_pairs_clear) struct http_pairs own = {0};
    http_pairs_add(&own, SENDER_HEADER, errand->forwarder->store ? "server" : "node");
    errand->relay =
        relay_start(errand->request, client, &own,
                    may_block(errand->request) ? BLOCKING_TIMEOUT : ANSWER_TIMEOUT, &handler, errand);
}

static struct http_client *peer_client(struct forwarder *forwarder, const char *address, struct error *err)
{
    struct http_client *client = dict_get(&forwarder->peers, address);
    struct http_client_options options = {address, forwarder->options.tls,
                                          .max_connections = PEER_MAX_CONNECTIONS,
                                          .connect_timeout = 2 * SECOND};
    if (!client && (client = http_client_new(&options, err)))
        dict_put(&forwarder->peers, address, client);
    return client;
}

static void set_out(struct errand *errand, struct way way, struct error *err)
{
    const struct forwarder *forwarder = errand->forwarder;
    if (errand->place == PLACE_NODE && forwarder->store && store_is_leading(forwarder->store) &&
        !nomad_authorize(errand->request, forwarder->options.api)) {
        errand_free(errand);
        return;
    }
    struct tunnels *tunnels = forwarder->options.tunnels;
    struct http_client *client = NULL;
    if (way.kind == WAY_TUNNEL)
        client = errand->tunnel = tunnels_take(tunnels, way.to);
    else if (way.kind == WAY_PEER && (client = peer_client(errand->forwarder, way.to, err)))
        errand->peer = text_dup(way.to);
    if (client) {
        send_on(errand, client);
        return;
    }
    if (way.kind == WAY_PEER || way.kind == WAY_NONE || clock_monotonic() >= errand->deadline) {
        give_up(errand, err);
        return;
    }
    if (way.kind == WAY_TUNNEL)
        waiter_watch(&errand->waiter, &tunnels->offers, way.to);
    waiter_park(&errand->waiter, errand->deadline, advance);
}

static void advance(struct waiter *waiter, UNUSED bool timed_out)
{
    struct errand *errand = CONTAINER_OF(waiter, struct errand, waiter);
    waiter_cancel(waiter); /* A review may have parked it again since it woke. */
    struct http_request *request = errand->request;
    struct error err;
    struct way way = find_way(errand->forwarder, request, errand->place, &err);
    if (way.kind != WAY_HERE) {
        set_out(errand, way, &err);
        return;
    }
    errand_free(errand);
    http_route_again(request);
}

/* So that nodes learn of every server, and call the leader themselves. */
static void tell_of_servers(struct http_request *request, const struct roster *roster)
{
    AUTO(buf_clear) struct buf addresses = {0};
    vec_each (member, &roster->members)
        if (!member->failed_at)
            buf_printf(&addresses, "%s%s", addresses.len ? "," : "", member->rpc_address);
    http_set_header(request, CLUSTER_SERVERS_HEADER, buf_text(&addresses));
    http_set_header(request, CLUSTER_LEADER_HEADER, roster->self.rpc_address);
}

static void prepare_to_serve(const struct forwarder *forwarder, struct http_request *request,
                             enum place place)
{
    const struct roster *roster = forwarder->options.roster;
    request->is_movable = place == PLACE_LEADER && is_repeatable(request);
    if (!roster || !roster->is_shared)
        return;
    if (place == PLACE_LEADER && text_starts_with(request->path, CLUSTER_PREFIX))
        tell_of_servers(request, roster);
    if (place != PLACE_LEADER && !roster->leader) {
        http_set_header(request, "X-Nomad-KnownLeader", "false");
        http_set_header_uint(request, "X-Nomad-LastContact",
                             (uint64_t)((clock_monotonic() - roster->leaderless_since) / MILLISECOND));
    }
}

static bool admit(struct http_request *request, void *context)
{
    struct forwarder *forwarder = context;
    enum place place = place_of(request);
    struct error err;
    struct way way = find_way(forwarder, request, place, &err);
    if (way.kind == WAY_HERE) {
        prepare_to_serve(forwarder, request, place);
        return true;
    }
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){
        .forwarder = forwarder, .request = request, .place = place, .deadline = clock_monotonic() + PATIENCE};
    list_append(&forwarder->errands, &errand->link);
    http_hold(request, errand_free, errand);
    set_out(errand, way, &err);
    return false;
}

static bool admit_task(struct http_request *request, void *context)
{
    struct forwarder *forwarder = context;
    return guard_authenticate(forwarder->options.task_guard, request) && admit(request, forwarder);
}

/* A peer that was cut off says nothing, so what waits on it would wait for minutes. */
static void review_relay(struct errand *errand, const char *proper_peer)
{
    static const struct error moved = {ERROR_UNAVAILABLE, .message = "another server has taken over"};
    const struct forwarder *forwarder = errand->forwarder;
    if (!errand->peer || text_equal(errand->peer, proper_peer) ||
        (forwarder->store && errand->place == PLACE_NAMED_SERVER))
        return;
    bool is_replaced =
        forwarder->store ? proper_peer != NULL : server_link_shuns(forwarder->options.servers, errand->peer);
    if (relay_has_replied(errand->relay)) {
        if (is_replaced && errand->place != PLACE_NODE)
            errand_free(errand);
    } else if (is_replaced || is_repeatable(errand->request)) {
        errand->deadline = clock_monotonic() + PATIENCE;
        try_again(errand, true, &moved);
    }
}

static void review(struct deferred *deferred)
{
    struct forwarder *forwarder = CONTAINER_OF(deferred, struct forwarder, review);
    const struct forwarder_options *options = &forwarder->options;
    const char *proper_peer =
        forwarder->store ? options->roster->leader : server_link_address(options->servers);
    list_each (errand, &forwarder->errands, struct errand, link) {
        if (errand->relay)
            review_relay(errand, proper_peer);
        else if (forwarder->store)
            waiter_park(&errand->waiter, clock_monotonic(), advance);
    }
    if (forwarder->has_stepped_down) {
        forwarder->has_stepped_down = false;
        http_server_move_requests(options->http);
        http_server_move_requests(options->rpc);
        if (options->task_http)
            http_server_move_requests(options->task_http);
    }
}

static void review_soon(void *context)
{
    struct forwarder *forwarder = context;
    defer(&forwarder->review, review);
}

static void on_lead(struct store_duty *duty)
{
    review_soon(CONTAINER_OF(duty, struct forwarder, duty));
}

static void on_step_down(struct store_duty *duty)
{
    CONTAINER_OF(duty, struct forwarder, duty)->has_stepped_down = true;
    on_lead(duty);
}

static void on_roster_changed(struct roster_observer *observer)
{
    review_soon(CONTAINER_OF(observer, struct forwarder, roster_observer));
}

struct forwarder *forwarder_start(const struct forwarder_options *options)
{
    struct forwarder *forwarder = NEW(struct forwarder);
    *forwarder = (struct forwarder){
        .options = *options,
        .duty = {on_lead, on_step_down},
        .roster_observer.changed = on_roster_changed,
    };
    http_server_set_gate(options->http, admit, forwarder);
    if (options->task_http)
        http_server_set_gate(options->task_http, admit_task, forwarder);
    if (!options->server) {
        server_link_on_move(options->servers, review_soon, forwarder);
        return forwarder;
    }
    forwarder->store = server_store(options->server);
    http_server_set_gate(options->rpc, admit, forwarder);
    list_append(&options->roster->observers, &forwarder->roster_observer.link);
    store_add_duty(forwarder->store, &forwarder->duty);
    return forwarder;
}

void forwarder_stop(struct forwarder *forwarder)
{
    if (!forwarder)
        return;
    list_each (errand, &forwarder->errands, struct errand, link)
        errand_free(errand); /* Upgraded connections, which no HTTP server has any more. */
    dict_each (client, &forwarder->peers, struct http_client)
        http_client_free(client);
    dict_clear(&forwarder->peers);
    server_link_on_move(forwarder->options.servers, NULL, NULL);
    store_remove_duty(&forwarder->duty);
    link_remove(&forwarder->roster_observer.link);
    defer_cancel(&forwarder->review);
    free(forwarder);
}
