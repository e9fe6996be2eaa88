/* One call of gRPC's standard health service, over HTTP/2. */
#include "node/probes/probe_run.h"

#include "base/encoding.h"
#include "node/probes/grpc_health.h"

#include <inttypes.h>
#include <nghttp2/nghttp2.h>
#include <string.h>

#define MAX_REPLY_BYTES 4096
#define MAX_HEADER_VALUE_BYTES 500

struct grpc_probe {
    struct probe probe;
    nghttp2_session *session;
    struct buf request, reply;
    char *http_status, *grpc_status, *grpc_message;
    bool ended;
    uint32_t reset_code;
};

static void clear(struct probe *probe)
{
    struct grpc_probe *grpc = CONTAINER_OF(probe, struct grpc_probe, probe);
    nghttp2_session_del(grpc->session);
    buf_clear(&grpc->request);
    buf_clear(&grpc->reply);
    free(grpc->http_status);
    free(grpc->grpc_status);
    free(grpc->grpc_message);
}

static ssize_t give_request(UNUSED nghttp2_session *session, UNUSED int32_t id, uint8_t *into, size_t room,
                            uint32_t *flags, UNUSED nghttp2_data_source *source, void *context)
{
    struct buf *request = &((struct grpc_probe *)context)->request;
    size_t len = MIN(room, request->len);
    memcpy(into, request->data, len);
    buf_consume(request, len);
    if (request->len == 0)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)len;
}

static int on_header(UNUSED nghttp2_session *session, UNUSED const nghttp2_frame *frame, const uint8_t *name,
                     UNUSED size_t name_len, const uint8_t *value, size_t len, UNUSED uint8_t flags,
                     void *context)
{
    struct grpc_probe *grpc = context;
    const char *key = (const char *)name; /* The library ends it with a NUL. */
    char **holder = text_equal(key, ":status")        ? &grpc->http_status
                    : text_equal(key, "grpc-status")  ? &grpc->grpc_status
                    : text_equal(key, "grpc-message") ? &grpc->grpc_message
                                                      : NULL;
    if (holder)
        text_replace(holder, mem_dup(value, MIN(len, MAX_HEADER_VALUE_BYTES)));
    return 0;
}

static int on_data(UNUSED nghttp2_session *session, UNUSED uint8_t flags, UNUSED int32_t id,
                   const uint8_t *data, size_t len, void *context)
{
    struct buf *reply = &((struct grpc_probe *)context)->reply;
    buf_add(reply, data, MIN(len, MAX_REPLY_BYTES - reply->len));
    return 0;
}

static int on_call_ended(UNUSED nghttp2_session *session, UNUSED int32_t id, uint32_t code, void *context)
{
    struct grpc_probe *grpc = context;
    grpc->ended = true;
    grpc->reset_code = code;
    return 0;
}

static const char *code_name(const char *code)
{
    static const char *const names[] = {
        "OK",       "Canceled",        "Unknown",          "InvalidArgument",   "DeadlineExceeded",
        "NotFound", "AlreadyExists",   "PermissionDenied", "ResourceExhausted", "FailedPrecondition",
        "Aborted",  "OutOfRange",      "Unimplemented",    "Internal",          "Unavailable",
        "DataLoss", "Unauthenticated",
    };
    uint64_t number;
    return text_to_uint(code, &number) && number < ARRAY_LEN(names) ? names[number] : code;
}

static int judge(const struct grpc_probe *grpc, struct error *err)
{
    static const char *const serving_names[] = {"UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"};
    if (!grpc->grpc_status && grpc->reset_code)
        return error_set(err, "the call was reset: %s", nghttp2_http2_strerror(grpc->reset_code));
    if (!grpc->grpc_status)
        return error_set(err, "HTTP status %s without a gRPC status", text_or(grpc->http_status, "missing"));
    if (!text_equal(grpc->grpc_status, "0")) {
        const char *escaped = text_or_empty(grpc->grpc_message);
        AUTO(buf_clear) struct buf message = {0};
        bool decoded = url_unescape(escaped, strlen(escaped), false, &message);
        return error_set(err, "rpc error: code = %s desc = %s", code_name(grpc->grpc_status),
                         decoded ? buf_text(&message) : escaped);
    }
    uint64_t serving;
    if (!grpc_health_read_reply((const uint8_t *)grpc->reply.data, grpc->reply.len, &serving))
        return error_set(err, "it is not a health check's reply");
    if (serving != GRPC_SERVING)
        return error_set(err, "serving status: %s",
                         serving_names[serving < ARRAY_LEN(serving_names) ? serving : 0]);
    return 0;
}

static void flush(struct grpc_probe *grpc)
{
    AUTO(buf_clear) struct buf out = {0};
    const uint8_t *data;
    for (ssize_t len; (len = nghttp2_session_mem_send(grpc->session, &data)) > 0;)
        buf_add(&out, data, (size_t)len);
    stream_write(grpc->probe.stream, out.data, out.len);
}

static void on_readable(struct stream *stream, void *context)
{
    struct grpc_probe *grpc = context;
    size_t len;
    const char *data = stream_input(stream, &len);
    ssize_t used = nghttp2_session_mem_recv(grpc->session, (const uint8_t *)data, len);
    stream_consume(stream, len);
    if (used >= 0)
        flush(grpc);

    struct error err;
    if (grpc->ended && judge(grpc, &err) == 0)
        probe_finish(&grpc->probe, &(struct probe_result){PROBE_PASSING, "success"});
    else if (grpc->ended)
        probe_reject(&grpc->probe, err.message);
    else if (used < 0 || !nghttp2_session_want_read(grpc->session) ||
             stream_unsent(stream) > HTTP_MAX_HEADER_BYTES)
        probe_reject(&grpc->probe, "the server does not speak HTTP/2");
}

static void on_closed(UNUSED struct stream *stream, const struct net_failure *failure, void *context)
{
    if (failure)
        probe_fail(context, failure);
    else
        probe_reject(context, "the connection closed before it came");
}

static int open_session(struct grpc_probe *grpc)
{
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks) < 0)
        return -1;
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_call_ended);
    int code = nghttp2_session_client_new(&grpc->session, callbacks, grpc);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_settings_entry no_push = {NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    return code < 0 ? -1 : nghttp2_submit_settings(grpc->session, NGHTTP2_FLAG_NONE, &no_push, 1);
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

static int submit_call(struct grpc_probe *grpc, const char *authority, bool tls)
{
    const nghttp2_nv headers[] = {
        header(":method", "POST"),
        header(":scheme", tls ? "https" : "http"),
        header(":path", "/grpc.health.v1.Health/Check"),
        header(":authority", authority),
        header("content-type", "application/grpc"),
        header("te", "trailers"),
        header("user-agent", "Consul Health Check"),
    };
    nghttp2_data_provider body = {.read_callback = give_request};
    return nghttp2_submit_request(grpc->session, NULL, headers, ARRAY_LEN(headers), &body, NULL);
}

struct probe *grpc_probe_new(void)
{
    struct grpc_probe *grpc = NEW(struct grpc_probe);
    grpc->probe.clear = clear;
    return &grpc->probe;
}

int grpc_probe_begin(struct probe *probe, const struct probe_options *options, struct error *err)
{
    static const struct stream_handler handler = {.readable = on_readable, .closed = on_closed};
    struct grpc_probe *grpc = CONTAINER_OF(probe, struct grpc_probe, probe);
    const char *target = text_or_empty(options->target), *slash = strchrnul(target, '/');
    AUTO(free_text) char *address = mem_dup(target, (size_t)(slash - target));
    probe->title = text_format("gRPC check %s", target);
    if (probe_connect_to(probe, address, options->use_tls, true, &handler, err) < 0)
        return -1;

    grpc_health_write_request(*slash ? slash + 1 : "", &grpc->request);
    const char *authority = options->use_tls ? text_or(options->tls_server_name, address) : address;
    if (open_session(grpc) < 0 || submit_call(grpc, authority, options->use_tls) < 0) {
        stream_free(TAKE(probe->stream));
        return error_set(err, "cannot set up HTTP/2");
    }
    flush(grpc);
    return 0;
}
