/* /v1/metrics. The text is made only as fast as the caller takes it. */
#include "api/nomad/api.h"
#include "api/telemetry.h"
#include "base/metrics_text.h"
#include "net/loop.h"

enum {
    PIECE_BYTES = 64 * 1024
};

struct scrape {
    struct http_request *request;
    bool is_for_prometheus;
    struct telemetry_reader reader;
    struct sheet_reader text;
};

static void scrape_free(void *context)
{
    struct scrape *scrape = context;
    telemetry_leave(&scrape->reader);
    free(scrape);
}

static void send_piece(void *context)
{
    struct scrape *scrape = context;
    AUTO(buf_clear) struct buf piece = {0};
    bool has_more = true;
    while (has_more && piece.len < PIECE_BYTES)
        has_more =
            (scrape->is_for_prometheus ? sheet_read_prometheus : sheet_read_json)(&scrape->text, &piece);
    if (piece.len > 0)
        http_stream_write(scrape->request, piece.data, piece.len);
    if (has_more)
        return;
    http_stream_end(scrape->request);
    scrape_free(scrape);
}

static void on_ready(struct telemetry_reader *reader)
{
    struct scrape *scrape = CONTAINER_OF(reader, struct scrape, reader);
    scrape->text.sheet = reader->sheet;
    const char *type =
        scrape->is_for_prometheus ? "text/plain; version=0.0.4; charset=utf-8" : "application/json";
    http_stream_start(scrape->request, 200, type, send_piece, scrape_free, scrape);
}

static void on_evicted(struct telemetry_reader *reader)
{
    struct scrape *scrape = CONTAINER_OF(reader, struct scrape, reader);
    http_stream_abort(scrape->request);
    scrape_free(scrape);
}

static void read_metrics(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    bool is_for_prometheus = text_equal(http_query(request, "format"), "prometheus");
    if (is_for_prometheus && !api->serves_prometheus) {
        http_reply_text(request, 415,
                        "Prometheus is not enabled: add telemetry { prometheus_metrics = true }");
        return;
    }
    struct scrape *scrape = NEW(struct scrape);
    *scrape = (struct scrape){request, is_for_prometheus, {.ready = on_ready, .evicted = on_evicted}};
    http_hold(request, scrape_free, scrape);
    telemetry_ask(api->telemetry, &scrape->reader);
}

const struct route metrics_routes[] = {
    {METHOD_GET, "/v1/metrics", MAY_ANYONE, read_metrics},
    {0},
};
