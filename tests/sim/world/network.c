/* In place of the HTTP client and the server's connections: a wire that loses, delays and repeats. */
#include "net/http_client.h"
#include "net/http_connection.h"
#include "sim/world/world.h"

#include <string.h>

#define LATENCY (4 * MILLISECOND)
#define LATENESS (12 * SECOND) /* Past the timeouts of ordinary calls. */
#define TIME_TO_BREAK (3 * SECOND)

struct http_client {
    struct host *host;
    bool is_to_consul;
};

struct http_call {
    struct host *host;
    struct message *message; /* NULL once it is answered or lost. */
    struct timer timer;      /* For its timeout, or its end if that is sooner. */
    nanos ends_at;
    struct http_response response; /* With no status, it fails. */
    http_done *done;
    void *context;
};

/* A request on its way, or held by the server. */
struct message {
    struct link link;
    struct http_client client;
    struct http_call *call; /* NULL when nobody waits for the reply. */
    char *method, *target;
    struct http_pairs headers;
    struct buf body, reply;
    bool loses_reply;
    struct timer timer;
    struct http_connection connection;
};

static struct list messages;

/* ---- The caller's end ---- */

struct http_client *http_client_new(const struct http_client_options *options, UNUSED struct error *err)
{
    struct http_client *client = NEW(struct http_client);
    *client = (struct http_client){world.current, text_equal(options->address, CONSUL_ADDRESS)};
    return client;
}

void http_client_free(struct http_client *client)
{
    free(client);
}

static void on_hang_up(struct timer *timer);

static void detach(struct http_call *call)
{
    struct message *message = TAKE(call->message);
    if (!message)
        return;
    message->call = NULL;
    if (message->connection.exchange && !timer_is_set(&message->timer))
        host_after(OUTSIDE, &message->timer, LATENCY, on_hang_up);
}

void http_call_cancel(struct http_call *call)
{
    if (!call)
        return;
    detach(call);
    timer_stop(&call->timer);
    http_pairs_clear(&call->response.headers);
    buf_clear(&call->response.body);
    free(call);
}

static void on_call_ended(struct timer *timer)
{
    static const struct net_failure broken = {
        NET_REPLY, .error = {ERROR_UNAVAILABLE, .message = "the connection failed"}};
    struct http_call *call = CONTAINER_OF(timer, struct http_call, timer);
    detach(call);
    if (!call->response.status)
        host_trouble(call->host, world.now);
    call->done(&call->response, call->response.status ? NULL : &broken, call->context);
    http_call_cancel(call);
}

/* Ends the message's call after `delay`, unless it times out first. A status of 0 breaks it. */
static void answer(struct message *message, nanos delay, int status, const char *body, size_t len)
{
    struct http_call *call = TAKE(message->call);
    if (!call)
        return;
    call->message = NULL;
    if (!status || delay > LATENCY)
        host_trouble(call->host, MIN(world.now + delay, call->ends_at));
    if (world.now + delay >= call->ends_at)
        return;
    call->response.status = status;
    buf_add(&call->response.body, body, len);
    host_after(call->host, &call->timer, delay, on_call_ended);
}

/* ---- The wire ---- */

static void message_free(struct message *message)
{
    struct exchange *exchange = message->connection.exchange;
    if (exchange) {
        ON_HOST(SERVER);
        if (exchange->state != EXCHANGE_ENDED && exchange->cancelled) {
            exchange->state = EXCHANGE_ENDED;
            exchange->cancelled(exchange->context);
        }
        request_clear(&exchange->request);
        http_pairs_clear(&exchange->reply_headers);
        free(exchange);
    }
    link_remove(&message->link);
    timer_stop(&message->timer);
    http_pairs_clear(&message->headers);
    buf_clear(&message->body);
    buf_clear(&message->reply);
    free(message->method);
    free(message->target);
    free(message);
}

static void on_hang_up(struct timer *timer)
{
    message_free(CONTAINER_OF(timer, struct message, timer));
}

static void drop(struct message *message, nanos noticed_after)
{
    answer(message, noticed_after, 0, "", 0);
    message_free(message);
}

static nanos time_cut_off(const struct message *message)
{
    return message->client.is_to_consul ? 0 : MAX(message->client.host->cut_off_until - world.now, 0);
}

static void send_reply(struct message *message, int status, const char *body, size_t len)
{
    bool is_late = chance(world.loss_percent);
    trace("  %d%s for %s %s", status,
          message->loses_reply ? " (lost)"
          : is_late            ? " (late)"
                               : "",
          message->client.host->name, message->target);
    if (message->loses_reply)
        answer(message, up_to(TIME_TO_BREAK), 0, "", 0);
    else
        answer(message, time_cut_off(message) + up_to(is_late ? TIME_TO_BREAK : LATENCY), status, body, len);
    message_free(message);
}

/* ---- The server's end ---- */

void connection_write(struct http_connection *connection, const void *data, size_t len)
{
    buf_add(&CONTAINER_OF(connection, struct message, connection)->reply, data, len);
}

static void on_replied(struct timer *timer)
{
    struct message *message = CONTAINER_OF(timer, struct message, timer);
    const char *text = buf_text(&message->reply), *body = strstr(text, "\r\n\r\n") + 4;
    send_reply(message, (int)strtol(text + strlen("HTTP/1.1 "), NULL, 10), body,
               message->reply.len - (size_t)(body - text));
}

void connection_changed(struct http_connection *connection)
{
    host_after(OUTSIDE, &CONTAINER_OF(connection, struct message, connection)->timer, 0, on_replied);
}

static void hand_to_server(struct message *message)
{
    struct exchange *exchange = NEW(struct exchange);
    exchange->request = (struct http_request){.method = METHOD_POST,
                                              .method_name = message->method,
                                              .target = text_dup(message->target),
                                              .path = text_dup(message->target),
                                              .headers = message->headers,
                                              .body = message->body};
    message->headers = (struct http_pairs){0};
    message->body = (struct buf){0};
    exchange->connection = &message->connection;
    exchange->is_http_1_1 = true;
    message->connection = (struct http_connection){.server = world.rpc, .exchange = exchange};
    if (!message->call)
        timer_set_after(&message->timer, 30 * MILLISECOND, on_hang_up);
    ON_HOST(SERVER);
    route_exchange(exchange);
}

static void hand_to_consul(struct message *message)
{
    struct host *caller = message->client.host;
    AUTO(buf_clear) struct buf reply = {0};
    int status = consul_agent_serve(caller->consul, caller, message->method, message->target,
                                    buf_text(&message->body), &reply);
    send_reply(message, status, reply.data, reply.len);
}

static void on_arrival(struct timer *timer)
{
    struct message *message = CONTAINER_OF(timer, struct message, timer);
    const struct http_client *client = &message->client;
    if (client->is_to_consul ? world.now < client->host->consul->down_until : !SERVER->is_up) {
        drop(message, LATENCY);
    } else if (time_cut_off(message)) {
        drop(message, up_to(TIME_TO_BREAK));
    } else if (!client->is_to_consul && world.now < SERVER->paused_until) {
        timer_set_after(timer, SERVER->paused_until - world.now, on_arrival);
    } else {
        trace("%s: %s %s %s", client->host->name, message->method, message->target, buf_text(&message->body));
        (client->is_to_consul ? hand_to_consul : hand_to_server)(message);
    }
}

static struct message *post(const struct http_client *client, const struct http_call_options *options,
                            nanos delay)
{
    struct message *message = NEW(struct message);
    message->client = *client;
    message->method = text_dup(text_or(options->method, "GET"));
    message->target = text_dup(options->target);
    http_pairs_add_all(&message->headers, options->headers);
    buf_add(&message->body, options->body, options->body_len);
    list_append(&messages, &message->link);
    host_after(OUTSIDE, &message->timer, delay, on_arrival);
    if (delay > LATENCY)
        host_trouble(client->host, world.now + delay);
    return message;
}

enum fate {
    FATE_LOST,
    FATE_REPLY_LOST,
    FATE_LATE,
    FATE_REPEATED,
    FATE_DELIVERED
};

struct http_call *http_call_start(struct http_client *client, const struct http_call_options *options,
                                  http_done *done, void *context)
{
    static const char *const fates[] = {"is lost", "will lose its reply", "is late", "will be repeated"};
    struct http_call *call = NEW(struct http_call);
    nanos timeout = options->timeout ? options->timeout : 30 * SECOND;
    *call = (struct http_call){
        .host = client->host, .ends_at = nanos_add(world.now, timeout), .done = done, .context = context};
    timer_set_after(&call->timer, timeout, on_call_ended);
    if (client->host->is_dying)
        return call;

    /* Listings are so many that the same odds would leave no quiet moment. */
    bool is_read = text_equal(text_or(options->method, "GET"), "GET");
    enum fate fate = chance(world.loss_percent) && (!is_read || chance(20)) ? (enum fate)below(FATE_DELIVERED)
                                                                            : FATE_DELIVERED;
    if (!is_read)
        client->host->wrote_at = world.now;
    if (fate != FATE_DELIVERED)
        trace("%s %s", options->target, fates[fate]);
    call->message = post(client, options, up_to(fate == FATE_LATE ? LATENESS : LATENCY));
    call->message->call = call;
    call->message->loses_reply = fate == FATE_REPLY_LOST;
    if (fate == FATE_REPEATED)
        post(client, options, LATENCY + up_to(TIME_TO_BREAK));
    else if (fate == FATE_LOST)
        drop(call->message, up_to(TIME_TO_BREAK));
    return call;
}

void network_reset(const struct host *host)
{
    list_each (message, &messages, struct message, link)
        if (host == SERVER ? !message->client.is_to_consul : message->client.host == host)
            drop(message, time_cut_off(message) + LATENCY);
}

void network_clear(void)
{
    list_each (message, &messages, struct message, link)
        message_free(message);
}
