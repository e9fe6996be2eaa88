#include "agent/telemetry_part.h"

#include "agent/parts.h"
#include "api/telemetry.h"
#include "base/metrics_text.h"
#include "model/hcl_decode.h"
#include "net/line_sink.h"
#include "net/loop.h"

#include <limits.h>
#include <unistd.h>

#define SHORTEST_INTERVAL (10 * MILLISECOND)
/* A collector's socket holds little, so a large sheet is not sent in one burst. */
#define PAUSE_BETWEEN_PIECES MILLISECOND

enum {
    PIECE_BYTES = 32 * 1024,
    SERIES_IN_A_PIECE = 1000
};

static const struct sink_kind {
    const char *setting;
    size_t offset;
    bool is_stream, has_tags;
} sink_kinds[] = {
    {"statsd_address", offsetof(struct telemetry_config, statsd_address)},
    {"statsite_address", offsetof(struct telemetry_config, statsite_address), .is_stream = true},
    {"datadog_address", offsetof(struct telemetry_config, datadog_address), .has_tags = true},
};

static const char *sink_address(const struct telemetry_config *config, const struct sink_kind *kind)
{
    return *(char *const *)(const void *)((const char *)config + kind->offset);
}

/* ---- The settings ---- */

static void warn_of_circonus(struct hcl_decoder *decoder, const struct hcl_body *body)
{
    vec_each (attribute, &body->attributes) {
        if (text_starts_with(attribute->name, "circonus_")) {
            diagnostics_warn(decoder->diagnostics, attribute->name_span,
                             "\"%s\" has no effect in muster, which does not publish to Circonus",
                             attribute->name);
            return;
        }
    }
}

void telemetry_config_check(struct hcl_decoder *decoder, const struct hcl_body *body, void *object)
{
    const struct telemetry_config *config = object;
    warn_of_circonus(decoder, body);
    for (const struct sink_kind *kind = sink_kinds; kind < sink_kinds + ARRAY_LEN(sink_kinds); kind++) {
        const struct hcl_attribute *given = hcl_body_attribute(body, kind->setting);
        const char *address = sink_address(config, kind);
        if (given && !text_is_empty(address) && !line_sink_address_is_valid(address, kind->is_stream))
            diagnostics_error(decoder->diagnostics, given->name_span,
                              "%s: \"%s\" is not a host and a port, such as \"127.0.0.1:8125\"",
                              kind->setting, address);
    }
    const struct hcl_attribute *filter = hcl_body_attribute(body, "prefix_filter");
    vec_each (rule, &config->prefix_filter)
        if (filter && !text_is_empty(*rule) && **rule != '+' && **rule != '-')
            diagnostics_error(decoder->diagnostics, filter->name_span,
                              "prefix_filter: write \"+%s\" to allow those metrics, or \"-%s\" to block them",
                              *rule, *rule);
    const struct hcl_attribute *interval = hcl_body_attribute(body, "collection_interval");
    if (interval && config->collection_interval != 0 && config->collection_interval < SHORTEST_INTERVAL)
        diagnostics_error(decoder->diagnostics, interval->name_span,
                          "collection_interval must be at least %s", duration_text(SHORTEST_INTERVAL).text);
}

/* ---- Sinks ---- */

struct sink {
    struct line_sink *line_sink;
    struct statsd_encoder encoder;
    struct sheet_reader text; /* Without a sheet when it has nothing left to send. */
};

struct telemetry_part {
    struct telemetry *telemetry;
    VEC(struct sink) sinks;
    nanos interval, round_began;
    bool has_begun;
    struct timer timer;
    struct telemetry_reader reader;
};

static void send_piece(struct sink *sink)
{
    AUTO(buf_clear) struct buf lines = {0};
    for (size_t i = 0; sink->text.sheet && i < SERIES_IN_A_PIECE && lines.len < PIECE_BYTES; i++)
        if (!sheet_read_statsd(&sink->text, &sink->encoder, &lines))
            sink->text.sheet = NULL;
    line_sink_send(sink->line_sink, lines.data, lines.len);
}

static void begin_round(struct timer *timer);

static void send_pieces(struct timer *timer)
{
    struct telemetry_part *part = CONTAINER_OF(timer, struct telemetry_part, timer);
    bool has_more = false;
    vec_each (sink, &part->sinks) {
        send_piece(sink);
        has_more |= sink->text.sheet != NULL;
    }
    if (has_more) {
        timer_set_after(timer, PAUSE_BETWEEN_PIECES, send_pieces);
        return;
    }
    telemetry_leave(&part->reader);
    /* However large the node, at least half of its time is free of this. */
    nanos took = clock_monotonic() - part->round_began;
    timer_set(timer, nanos_add(part->round_began, MAX(part->interval, 2 * took)), begin_round);
}

/* A sink that is away skips the round, so it is later sent what the counters gained meanwhile. */
static void on_sheet(struct telemetry_reader *reader)
{
    struct telemetry_part *part = CONTAINER_OF(reader, struct telemetry_part, reader);
    vec_each (sink, &part->sinks) {
        if (!part->has_begun)
            statsd_encoder_begin(&sink->encoder, reader->sheet);
        sink->text = (struct sheet_reader){line_sink_is_ready(sink->line_sink) ? reader->sheet : NULL};
    }
    part->has_begun = true;
    send_pieces(&part->timer);
}

static void begin_round(struct timer *timer)
{
    struct telemetry_part *part = CONTAINER_OF(timer, struct telemetry_part, timer);
    part->round_began = clock_monotonic();
    vec_each (sink, &part->sinks)
        line_sink_prepare(sink->line_sink);
    telemetry_ask(part->telemetry, &part->reader);
}

static void open_sinks(struct telemetry_part *part, const struct telemetry_config *config)
{
    for (const struct sink_kind *kind = sink_kinds; kind < sink_kinds + ARRAY_LEN(sink_kinds); kind++) {
        const char *address = sink_address(config, kind);
        if (text_is_empty(address))
            continue;
        struct sink *sink = vec_add(&part->sinks);
        sink->line_sink = line_sink_open(kind->setting, address, kind->is_stream);
        sink->encoder.has_tags = kind->has_tags;
        if (kind->has_tags)
            strlist_add_all(&sink->encoder.tags, &config->datadog_tags);
    }
    part->interval = config->collection_interval;
    part->reader.ready = on_sheet;
    /* At once, or what happens in the first interval would pass for the last agent's. */
    if (part->sinks.len > 0)
        timer_set_after(&part->timer, 0, begin_round);
}

/* ---- The whole ---- */

struct telemetry_part *telemetry_part_start(struct agent_parts *parts)
{
    const struct telemetry_config *config = &parts->config->telemetry;
    char host_name[HOST_NAME_MAX + 1] = "";
    if (!config->disable_hostname)
        gethostname(host_name, sizeof host_name - 1);

    struct telemetry_part *part = NEW(struct telemetry_part);
    part->telemetry = telemetry_new(&(struct telemetry_options){
        .server = parts->server,
        .node = parts->node,
        .host = config->use_node_name ? parts->config->name : host_name,
        .prefix_filter = &config->prefix_filter,
        .filter_default = config->filter_default,
        .measures_host = config->publish_node_metrics,
        .measures_tasks = config->publish_allocation_metrics,
        .skips_dispatched_jobs = config->disable_dispatched_job_summary_metrics,
    });
    parts->api.telemetry = part->telemetry;
    parts->api.serves_prometheus = config->prometheus_metrics;
    open_sinks(part, config);
    return part;
}

void telemetry_part_stop(struct telemetry_part *part)
{
    if (!part)
        return;
    timer_stop(&part->timer);
    telemetry_leave(&part->reader);
    vec_each (sink, &part->sinks) {
        line_sink_close(sink->line_sink);
        statsd_encoder_clear(&sink->encoder);
    }
    vec_clear(&part->sinks);
    telemetry_free(part->telemetry);
    free(part);
}
