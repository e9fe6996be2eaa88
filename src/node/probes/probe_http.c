/* HTTP probes read straight from a stream: they keep only the end of a body, and share no connection. */
#include "node/probes/probe_run.h"

#include "net/http_reader.h"
#include "net/http_writer.h"
#include "net/url.h"

#include <string.h>

#define MAX_REDIRECTS 10

struct http_probe {
    struct probe probe;
    struct url url;
    char *method, *body;
    struct http_pairs headers;
    bool follows_redirects;
    int redirects;
    size_t max_output_bytes;
    struct http_reader *reader;
};

static void clear(struct probe *probe)
{
    struct http_probe *http = CONTAINER_OF(probe, struct http_probe, probe);
    url_clear(&http->url);
    free(http->method);
    free(http->body);
    http_pairs_clear(&http->headers);
    http_reader_free(http->reader);
}

static enum probe_verdict verdict_of(int status)
{
    return status / 100 == 2 ? PROBE_PASSING : status == 429 ? PROBE_WARNING : PROBE_CRITICAL;
}

static void conclude(struct http_probe *http)
{
    const struct http_reader *reader = http->reader;
    for (size_t at = 0; at < reader->body.len; at++)
        if (reader->body.data[at] == '\0')
            reader->body.data[at] = '?';
    AUTO(free_text) char *output = text_format("%d %.200s Output: ", reader->status, buf_text(&reader->line));
    probe_finish(&http->probe, &(struct probe_result){verdict_of(reader->status), output, reader->status,
                                                      buf_text(&reader->body)});
}

static bool is_redirect(const struct http_probe *http)
{
    int status = http->reader->status;
    bool redirects = (status >= 301 && status <= 303) || status == 307 || status == 308;
    return redirects && http->follows_redirects && http_headers_get(&http->reader->headers, "Location");
}

/* What was meant for one server is not told to another, nor in the clear after TLS. */
static void adjust_for_redirect(struct http_probe *http, const struct url *next)
{
    if (!text_equal_nocase(next->authority, http->url.authority))
        http_headers_remove(&http->headers, "Host");
    if (!text_equal_nocase(next->host, http->url.host) || (http->url.is_https && !next->is_https)) {
        http_headers_remove(&http->headers, "Authorization");
        http_headers_remove(&http->headers, "Cookie");
    }
    if (http->reader->status <= 303) {
        text_set(&http->body, NULL);
        if (!text_equal(http->method, "HEAD"))
            text_set(&http->method, "GET");
    }
}

static int send_request(struct http_probe *http, struct error *err);

static int follow_redirect(struct http_probe *http, struct error *err)
{
    if (++http->redirects > MAX_REDIRECTS)
        return error_set(err, "stopped after %d redirects", MAX_REDIRECTS);
    struct url next;
    if (url_follow(&http->url, http_headers_get(&http->reader->headers, "Location"), &next, err) < 0)
        return error_wrap(err, "the redirect's Location");
    adjust_for_redirect(http, &next);
    url_clear(&http->url);
    http->url = next;
    return send_request(http, err);
}

static void on_readable(struct stream *stream, void *context)
{
    struct http_probe *http = context;
    struct error err;
    enum http_progress progress;
    do
        progress = http_reader_take(http->reader, stream, &err);
    while (progress == HTTP_GOT_HEAD && !is_redirect(http));

    struct buf *body = &http->reader->body;
    if (body->len > http->max_output_bytes)
        buf_consume(body, body->len - http->max_output_bytes);
    if (progress == HTTP_GOT_END)
        conclude(http);
    else if (progress == HTTP_GOT_ERROR || (progress == HTTP_GOT_HEAD && follow_redirect(http, &err) < 0))
        probe_reject(&http->probe, err.message);
}

/* Once there is a status, it is the verdict: servers reset, miscount their body, or never end it. */
static bool conclude_early(struct probe *probe)
{
    struct http_probe *http = CONTAINER_OF(probe, struct http_probe, probe);
    if (!http->reader->has_head)
        return false;
    conclude(http);
    return true;
}

static void on_closed(UNUSED struct stream *stream, const struct net_failure *failure, void *context)
{
    struct http_probe *http = context;
    struct error err;
    if (conclude_early(&http->probe))
        return;
    if (failure)
        probe_fail(&http->probe, failure);
    else if (http_reader_close(http->reader, &err) < 0)
        probe_reject(&http->probe, err.message);
}

static int send_request(struct http_probe *http, struct error *err)
{
    static const struct stream_handler handler = {.readable = on_readable, .closed = on_closed};
    /* Applications and their log filters know health checks by these. */
    static struct http_pair usual[] = {{"User-Agent", "Consul Health Check"},
                                       {"Accept", "text/plain, text/*, */*"}};

    url_authorize(&http->url, &http->headers);
    struct http_origin origin = {http->url.authority,
                                 .headers = &(struct http_pairs){usual, ARRAY_LEN(usual)}, .close = true};
    struct http_call_options options = {
        .method = http->method,
        .target = http->url.target,
        .headers = &http->headers,
        .content_type = "",
        .body = http->body,
        .body_len = strlen(text_or_empty(http->body)),
    };
    AUTO(buf_clear) struct buf request = {0};
    struct probe_peer peer = {http->url.host, http->url.port, http->url.is_https, .speaks_first = true};
    if (http_write_request(&origin, &options, &request, err) < 0 ||
        probe_connect(&http->probe, &peer, &handler, err) < 0)
        return -1;
    stream_write(http->probe.stream, request.data, request.len);

    http_reader_free(http->reader);
    http->reader = http_reader_new(
        text_equal(http->method, "HEAD") ? HTTP_READ_REPLY_TO_HEAD : HTTP_READ_REPLY, SIZE_MAX);
    return 0;
}

struct probe *http_probe_new(void)
{
    struct http_probe *http = NEW(struct http_probe);
    http->probe.clear = clear;
    http->probe.conclude_early = conclude_early;
    return &http->probe;
}

int http_probe_begin(struct probe *probe, const struct probe_options *options, struct error *err)
{
    struct http_probe *http = CONTAINER_OF(probe, struct http_probe, probe);
    http->method = text_dup(text_or(options->method, "GET"));
    http->body = text_dup(options->body);
    http_pairs_add_all(&http->headers, options->headers);
    http->follows_redirects = !options->disable_redirects;
    http->max_output_bytes = options->max_output_bytes ? options->max_output_bytes : PROBE_MAX_OUTPUT_BYTES;
    if (url_parse(options->target, &http->url, err) < 0) {
        probe->title = text_format("HTTP %s", http->method);
        return error_wrap(err, "the URL");
    }
    AUTO(free_text) char *without_password = http->url.credentials ? url_text(&http->url) : NULL;
    probe->title = text_format("HTTP %s %s", http->method, text_or(without_password, options->target));
    return send_request(http, err);
}
