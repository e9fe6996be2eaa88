/* The life of a probe, and the TCP kind, which needs nothing more. */
#include "node/probes/probe_run.h"

#include "base/utf8.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_TIMEOUT (10 * SECOND)
/* The wait for a batch must be a small part of it. */
#define SHORTEST_BATCHED_TIMEOUT (200 * MILLISECOND)

void probe_cancel(struct probe *probe)
{
    if (!probe)
        return;
    if (probe->clear)
        probe->clear(probe);
    stream_free(probe->stream);
    timer_stop(&probe->timer);
    free(probe->title);
    free(probe->refusal);
    free(probe->tls_server_name);
    free(probe);
}

/* Each stray byte becomes one "?", so that the output keeps its bound. */
static void add_as_utf8(struct buf *out, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        size_t valid = utf8_valid_length(text, left);
        buf_add(out, text, valid);
        if (valid == left)
            return;
        buf_add_char(out, '?');
        text += valid + 1;
        left -= valid + 1;
    }
}

void probe_finish(struct probe *probe, const struct probe_result *result)
{
    AUTO(buf_clear) struct buf output = {0};
    add_as_utf8(&output, probe->title);
    buf_add_text(&output, ": ");
    add_as_utf8(&output, result->output);
    size_t body_at = output.len;
    add_as_utf8(&output, text_or_empty(result->body));

    struct probe_result whole = *result;
    whole.output = output.data;
    whole.body = output.data + body_at;
    struct probe ended = *probe;
    probe_cancel(probe);
    ended.done(&whole, ended.context);
}

void probe_fail(struct probe *probe, const struct net_failure *failure)
{
    probe_finish(probe, &(struct probe_result){PROBE_CRITICAL, failure->error.message,
                                               .timed_out = failure->timed_out,
                                               .was_not_run = failure->is_shortage});
}

void probe_reject(struct probe *probe, const char *problem)
{
    struct net_failure failure;
    stream_blame(probe->stream, 0, problem, &failure);
    probe_fail(probe, &failure);
}

static void on_timeout(struct timer *timer)
{
    struct probe *probe = CONTAINER_OF(timer, struct probe, timer);
    if (probe->refusal) {
        probe_finish(probe, &(struct probe_result){PROBE_CRITICAL, probe->refusal});
        return;
    }
    if (probe->conclude_early && probe->conclude_early(probe))
        return;
    struct net_failure failure;
    stream_blame(probe->stream, ETIMEDOUT, NULL, &failure);
    probe_fail(probe, &failure);
}

int probe_connect(struct probe *probe, const struct probe_peer *peer, const struct stream_handler *handler,
                  struct error *err)
{
    /* The stream is told the time that is left so that it can share it among a name's addresses. */
    struct stream_target target = {
        .host = peer->host,
        .port = peer->port,
        .server_name = probe->tls_server_name,
        .speaks_first = peer->speaks_first,
        .timeout = MAX(1, probe->timer.deadline - clock_monotonic()),
    };
    target.is_brief = target.timeout >= SHORTEST_BATCHED_TIMEOUT;
    if (peer->tls && !(target.tls = tls_client_shared(probe->tls_skip_verify, peer->http2, err)))
        return -1;
    stream_free(probe->stream);
    probe->stream = stream_connect(&target, handler, probe);
    return 0;
}

int probe_connect_to(struct probe *probe, const char *address, bool tls, bool http2,
                     const struct stream_handler *handler, struct error *err)
{
    AUTO(free_text) char *host = NULL;
    uint16_t port = 0;
    if (!host_port_split(address, &host, &port) || port == 0)
        return error_set(err, "the address must be host:port");
    return probe_connect(probe, &(struct probe_peer){text_or(host, "localhost"), port, tls, http2}, handler,
                         err);
}

static void tcp_connected(UNUSED struct stream *stream, void *context)
{
    probe_finish(context, &(struct probe_result){PROBE_PASSING, "Success"});
}

static void tcp_closed(UNUSED struct stream *stream, const struct net_failure *failure, void *context)
{
    probe_fail(context, failure); /* An orderly end comes only after `connected`. */
}

static struct probe *tcp_probe_new(void)
{
    return NEW(struct probe);
}

static int tcp_probe_begin(struct probe *probe, const struct probe_options *options, struct error *err)
{
    static const struct stream_handler handler = {.connected = tcp_connected, .closed = tcp_closed};
    probe->title =
        text_format("TCP%s connect %s", options->use_tls ? "+TLS" : "", text_or_empty(options->target));
    return probe_connect_to(probe, options->target, options->use_tls, false, &handler, err);
}

static const struct {
    struct probe *(*make)(void);
    int (*begin)(struct probe *probe, const struct probe_options *options, struct error *err);
} kinds[] = {
    [PROBE_HTTP] = {http_probe_new, http_probe_begin},
    [PROBE_TCP] = {tcp_probe_new, tcp_probe_begin},
    [PROBE_GRPC] = {grpc_probe_new, grpc_probe_begin},
};

struct probe *probe_start(const struct probe_options *options,
                          void (*done)(const struct probe_result *result, void *context), void *context)
{
    struct probe *probe = kinds[options->kind].make();
    probe->done = done;
    probe->context = context;
    probe->tls_skip_verify = options->tls_skip_verify;
    probe->tls_server_name = text_dup(options->tls_server_name);
    timer_set_after(&probe->timer, options->timeout > 0 ? MIN(options->timeout, 24 * HOUR) : DEFAULT_TIMEOUT,
                    on_timeout);

    struct error err;
    if (kinds[options->kind].begin(probe, options, &err) < 0) {
        probe->refusal = text_dup(err.message);
        timer_set(&probe->timer, 0, on_timeout);
    }
    return probe;
}
