#include "store/etcd_client.h"

#include "base/log.h"
#include "net/http_client.h"

#include <string.h>

#define CONNECT_TIMEOUT SECOND
#define WATCH_HEAD_TIMEOUT (5 * SECOND)
#define MESSAGE_MAX_BYTES ((size_t)1024 * 1024 * 1024)

enum grpc_code {
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_NOT_FOUND = 5,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_OUT_OF_RANGE = 11,
};

#define AT(member) offsetof(struct etcd_config, member)
static const struct field config_fields[] = {
    {"Endpoints", "endpoints", &type_strlist, AT(endpoints)},
    {"Prefix", "prefix", &type_string, AT(prefix), .fallback = "/muster/"},
    {"CAFile", "ca_file", &type_string, AT(ca_file)},
    {"CertFile", "cert_file", &type_string, AT(cert_file)},
    {"KeyFile", "key_file", &type_string, AT(key_file)},
    {0},
};
#undef AT
const struct type type_etcd_config = STRUCT_TYPE(struct etcd_config, config_fields);

struct etcd_client {
    VEC(struct http_client *) endpoints;
    size_t current;
    struct list calls; /* All on the current endpoint. */
    struct error failure;
    int64_t revision;
};

DEFINE_CLEAR(reply_clear, struct etcd_reply, type_etcd_reply)
DEFINE_CLEANUP(free_client, struct etcd_client, etcd_client_free)

struct etcd_client *etcd_client_new(const struct etcd_config *config, struct error *err)
{
    AUTO(unref_tls) struct tls *tls = NULL;
    struct tls_options files = {
        .ca_file = config->ca_file, .cert_file = config->cert_file, .key_file = config->key_file};
    if (text_or(files.ca_file, text_or(files.cert_file, NULL)) && !(tls = tls_client_new(&files, err)))
        return NULL;
    /* A member without a leader then refuses at once, and ends its watches. */
    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    http_pairs_add(&headers, "Grpc-Metadata-Hasleader", "true");

    AUTO(free_client) struct etcd_client *client = NEW(struct etcd_client);
    vec_each (address, &config->endpoints) {
        struct http_client_options options = {*address, tls, .headers = &headers,
                                              .connect_timeout = CONNECT_TIMEOUT};
        struct http_client *endpoint = http_client_new(&options, err);
        if (!endpoint)
            return NULL;
        vec_push(&client->endpoints, endpoint);
    }
    return TAKE(client);
}

void etcd_client_free(struct etcd_client *client)
{
    vec_each (endpoint, &client->endpoints)
        http_client_free(*endpoint);
    vec_clear(&client->endpoints);
    free(client);
}

int64_t etcd_client_revision(const struct etcd_client *client)
{
    return client->revision;
}

void etcd_call_cancel(struct etcd_call *call)
{
    http_call_cancel(TAKE(call->http));
    link_remove(&call->link);
    defer_cancel(&call->abandon);
    buf_clear(&call->line);
    call->client = NULL;
    call->serial++;
}

static void on_abandoned(struct deferred *abandon)
{
    struct etcd_call *call = CONTAINER_OF(abandon, struct etcd_call, abandon);
    struct error failure = call->client->failure;
    etcd_call_cancel(call);
    call->done(call, NULL, &failure);
}

static void fail(struct etcd_call *call, const struct error *err)
{
    struct etcd_client *client = call->client;
    etcd_call_cancel(call);
    if (err->kind == ERROR_UNAVAILABLE) {
        log_debug("etcd", "%s", err->message);
        client->failure = *err;
        client->current = (client->current + 1) % client->endpoints.len;
        list_each (other, &client->calls, struct etcd_call, link) {
            http_call_cancel(TAKE(other->http));
            link_remove(&other->link);
            defer(&other->abandon, on_abandoned);
        }
    }
    call->done(call, NULL, err);
}

/* A stream's error is an object, and any other a string beside its code. */
static int check_reply(const struct etcd_reply *reply, struct error *err)
{
    if (reply->error.kind == VALUE_NULL)
        return 0;
    const struct value *inner_code = value_get(&reply->error, "grpc_code");
    int64_t code = inner_code && inner_code->kind == VALUE_INT ? inner_code->integer : reply->code;
    const char *said = text_or_empty(
        reply->error.kind == VALUE_STRING ? reply->error.string : value_get_string(&reply->error, "message"));
    if (strstr(said, "database space exceeded"))
        return error_of_kind(
            err, ERROR_TOO_LARGE,
            "etcd is full (%s). Raise its --quota-backend-bytes or run `etcdctl defrag`, and "
            "then `etcdctl alarm disarm`",
            said);
    enum error_kind kind = code == GRPC_RESOURCE_EXHAUSTED                       ? ERROR_TOO_LARGE
                           : code == GRPC_NOT_FOUND || code == GRPC_OUT_OF_RANGE ? ERROR_NOT_FOUND
                           : code == GRPC_INVALID_ARGUMENT                       ? ERROR_FAILED
                                                                                 : ERROR_UNAVAILABLE;
    return error_of_kind(err, kind, "etcd refused: %s", said);
}

/* `response` is NULL for a message of a watch, which goes on. */
static void deliver(struct etcd_call *call, const char *text, size_t len,
                    const struct http_response *response)
{
    AUTO(reply_clear) struct etcd_reply whole = {0};
    struct error err;
    bool is_json = json_decode(&type_etcd_reply, text, len, 0, &whole, &err) == 0;
    if (is_json && check_reply(&whole, &err) < 0) {
        fail(call, &err);
        return;
    }
    if ((response && http_response_check(response, &err) < 0) || !is_json) {
        error_wrap(&err, "no answer from etcd's JSON gateway (is enable-grpc-gateway on?)");
        err.kind = ERROR_UNAVAILABLE;
        fail(call, &err);
        return;
    }
    struct etcd_reply *reply = whole.result ? whole.result : &whole;
    call->client->revision = MAX(call->client->revision, etcd_number(reply->header.revision));
    if (response)
        etcd_call_cancel(call);
    call->done(call, reply, NULL);
}

static void on_response(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct etcd_call *call = context;
    call->http = NULL;
    if (failure)
        fail(call, &failure->error);
    else
        deliver(call, buf_text(&response->body), response->body.len, response);
}

static void on_watch_end(struct http_response *response, const struct net_failure *failure, void *context)
{
    static const struct net_failure ended = {.error = {ERROR_UNAVAILABLE, .message = "etcd ended a watch"}};
    on_response(response, !failure && response->status == 200 ? &ended : failure, context);
}

static void on_watch_data(const char *data, size_t len, void *context)
{
    struct etcd_call *call = context;
    unsigned serial = call->serial;
    for (const char *end; (end = memchr(data, '\n', len));) {
        buf_add(&call->line, data, (size_t)(end - data));
        len -= (size_t)(end + 1 - data);
        data = end + 1;
        AUTO(buf_clear) struct buf line = call->line;
        call->line = (struct buf){0};
        deliver(call, buf_text(&line), line.len, NULL);
        if (call->serial != serial || !call->http)
            return;
    }
    buf_add(&call->line, data, len);
    if (call->line.len > MESSAGE_MAX_BYTES)
        fail(call, &(struct error){ERROR_TOO_LARGE, .message = "a message of etcd's is too long"});
}

static struct http_client *enlist(struct etcd_call *call, struct etcd_client *client, etcd_done *done)
{
    etcd_call_cancel(call);
    call->client = client;
    call->done = done;
    list_append(&client->calls, &call->link);
    return client->endpoints.items[client->current];
}

void etcd_call_start(struct etcd_call *call, struct etcd_client *client, const char *path,
                     const struct buf *body, nanos timeout, etcd_done *done)
{
    struct http_call_options options = {"POST", path, .body = body->data, .body_len = body->len,
                                        .timeout = timeout};
    call->http = http_call_start(enlist(call, client, done), &options, on_response, call);
}

void etcd_watch_start(struct etcd_call *call, struct etcd_client *client, const struct buf *body,
                      etcd_done *done)
{
    static const struct http_stream_handler handler = {.data = on_watch_data, .done = on_watch_end};
    struct http_call_options options = {"POST",
                                        "/v3/watch",
                                        .body = body->data,
                                        .body_len = body->len,
                                        .timeout = WATCH_HEAD_TIMEOUT,
                                        .long_lived = true};
    call->http = http_call_stream(enlist(call, client, done), &options, &handler, call);
}
