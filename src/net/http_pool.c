#include "net/http_pool.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_MAX_CONNECTIONS 64
#define DEFAULT_CONNECT_TIMEOUT (10 * SECOND)
/* Less than servers commonly allow, so that it is we who close. */
#define IDLE_TIME (55 * SECOND)

struct idle_connection {
    struct link link;
    struct stream *stream;
    struct timer timer;
};

static struct stream *leave_idle(struct idle_connection *idle)
{
    struct stream *stream = idle->stream;
    link_remove(&idle->link);
    timer_stop(&idle->timer);
    free(idle);
    return stream;
}

static void idle_expired(struct timer *timer)
{
    stream_free(leave_idle(CONTAINER_OF(timer, struct idle_connection, timer)));
}

static void idle_spoke(UNUSED struct stream *stream, void *context)
{
    stream_free(leave_idle(context));
}

static void idle_closed(struct stream *stream, UNUSED const struct net_failure *failure, void *context)
{
    idle_spoke(stream, context);
}

static void keep_idle(struct http_client *client, struct stream *stream)
{
    static const struct stream_handler handler = {.readable = idle_spoke, .closed = idle_closed};
    struct idle_connection *idle = NEW(struct idle_connection);
    idle->stream = stream;
    list_append(&client->idle, &idle->link);
    timer_set_after(&idle->timer, IDLE_TIME, idle_expired);
    stream_set_handler(stream, &handler, idle);
}

/* The loop may not have noticed yet that the peer has closed. */
static bool is_quiet(const struct stream *stream)
{
    return recv(stream_fd(stream), &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

/* The newest, so that those left from a burst expire. A call that cannot be repeated looks before it leaps.
 */
static struct stream *take_idle(struct http_client *client, bool idempotent)
{
    while (list_first(&client->idle)) {
        struct stream *stream =
            leave_idle(CONTAINER_OF(client->idle.ring.previous, struct idle_connection, link));
        if (idempotent || is_quiet(stream))
            return stream;
        stream_free(stream);
    }
    return NULL;
}

struct stream *pool_connect(struct http_client *client)
{
    if (client->given)
        return TAKE(client->given);
    struct stream_target target = {
        .unix_path = client->unix_path,
        .host = client->url.host,
        .port = client->url.port,
        .tls = client->tls,
        .server_name = client->server_name,
        .timeout = client->connect_timeout,
    };
    return stream_connect(&target, NULL, NULL);
}

static struct http_call *next_to_start(struct http_client *client)
{
    if (client->busy >= client->max_connections)
        return NULL;
    struct http_call *call = list_head(&client->waiting[false], struct http_call, link);
    size_t max_long_lived = MAX(1, client->max_connections * 3 / 4);
    if (!call && client->busy_long_lived < max_long_lived)
        call = list_head(&client->waiting[true], struct http_call, link);
    return call;
}

static void start_waiting_calls(struct http_client *client)
{
    for (struct http_call *call; (call = next_to_start(client));) {
        link_remove(&call->link);
        list_append(&client->started, &call->link);
        client->busy++;
        client->busy_long_lived += call->long_lived;
        struct stream *idle = take_idle(client, call->idempotent);
        call_begin(call, idle ? idle : pool_connect(client), idle != NULL);
    }
}

void pool_enqueue(struct http_client *client, struct http_call *call)
{
    call->client = client;
    list_append(call->refusal ? &client->started : &client->waiting[call->long_lived], &call->link);
    start_waiting_calls(client);
}

void pool_release(struct http_call *call, bool reusable)
{
    struct http_client *client = TAKE(call->client);
    struct stream *stream = TAKE(call->stream);
    link_remove(&call->link);
    if (!stream)
        return;
    client->busy--;
    client->busy_long_lived -= call->long_lived;
    if (reusable)
        keep_idle(client, stream);
    else if (stream != call->response.upgraded)
        stream_free(stream);
    start_waiting_calls(client);
}

static int set_address(struct http_client *client, const struct http_client_options *options,
                       struct error *err)
{
    const char *address = text_or_empty(options->address);
    const char *path = text_after(address, "unix://");
    if (path) {
        client->unix_path = text_dup(path);
        client->peer = text_dup(path);
        return *path ? url_parse("http://localhost", &client->url, err)
                     : error_of_kind(err, ERROR_INVALID, "expected a path after unix://");
    }
    const char *scheme = strstr(address, "://") ? "" : options->tls ? "https://" : "http://";
    AUTO(free_text) char *url = text_format("%s%s", scheme, address);
    if (url_parse(url, &client->url, err) < 0)
        return -1;
    client->peer = host_port_join(client->url.host, client->url.port);
    return 0;
}

static void trim_prefix(char *prefix)
{
    size_t len = strcspn(prefix, "?");
    while (len > 0 && prefix[len - 1] == '/')
        len--;
    prefix[len] = '\0';
}

struct http_client *http_client_new(const struct http_client_options *options, struct error *err)
{
    AUTO(free_http_client) struct http_client *client = NEW(struct http_client);
    if (set_address(client, options, err) < 0) {
        const char *address = text_or_empty(options->address), *after_credentials = strrchr(address, '@');
        error_wrap(err, "address \"%s\"", after_credentials ? after_credentials + 1 : address);
        return NULL;
    }
    if (client->url.is_https) {
        client->tls = tls_ref(options->tls ? options->tls : tls_client_shared(false, false, err));
        if (!client->tls)
            return NULL;
    }
    trim_prefix(client->url.target);
    http_pairs_add_all(&client->headers, options->headers);
    url_authorize(&client->url, &client->headers);
    client->server_name = text_dup(options->server_name);
    client->max_connections = options->max_connections ? options->max_connections : DEFAULT_MAX_CONNECTIONS;
    client->connect_timeout = options->connect_timeout ? options->connect_timeout : DEFAULT_CONNECT_TIMEOUT;
    return TAKE(client);
}

struct http_client *http_client_over(struct stream *stream)
{
    /* An address that cannot be dialled, should anybody make a second call. */
    struct http_client *client = http_client_new(&(struct http_client_options){"unix:///dev/null"}, NULL);
    stream_set_handler(stream, NULL, NULL);
    client->given = stream;
    return client;
}

static void cancel_calls(struct list *calls)
{
    list_each (call, calls, struct http_call, link)
        http_call_cancel(call);
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    /* Those that wait go first, or they would be started in place of the others. */
    cancel_calls(&client->waiting[false]);
    cancel_calls(&client->waiting[true]);
    cancel_calls(&client->started);
    list_each (idle, &client->idle, struct idle_connection, link)
        stream_free(leave_idle(idle));
    stream_free(client->given);
    url_clear(&client->url);
    http_pairs_clear(&client->headers);
    tls_unref(client->tls);
    free(client->unix_path);
    free(client->server_name);
    free(client->peer);
    free(client);
}
