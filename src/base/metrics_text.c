#include "base/metrics_text.h"

#include "base/json_writer.h"
#include "base/utf8.h"

#include <math.h>
#include <string.h>

static void add_number(struct buf *out, double number)
{
    if (fabs(number) < 0x1p53 && number == trunc(number))
        buf_add_int(out, (int64_t)number);
    else
        buf_add_float(out, number);
}

/* Makes it valid UTF-8. Each byte of `special` is left to `escape`. */
static void add_escaped(struct buf *out, const char *text, const char *special,
                        void (*escape)(struct buf *, char))
{
    while (*text) {
        size_t plain = strcspn(text, special), valid = utf8_valid_length(text, plain);
        buf_add(out, text, valid);
        text += valid;
        if (valid < plain)
            buf_add_utf8(out, UTF8_REPLACEMENT);
        else if (*text)
            escape(out, *text);
        text += *text != '\0';
    }
}

/* ---- Prometheus ---- */

static void escape_for_prometheus(struct buf *out, char byte)
{
    buf_add_char(out, '\\');
    buf_add_char(out, (char)(byte == '\n' ? 'n' : byte));
}

/* Nomad's names stay as dashboards know them. Ours follow Prometheus's conventions. */
static void add_prometheus_name(struct buf *out, const struct metric *metric)
{
    size_t start = out->len;
    buf_add_text(out, metric->name);
    for (char *dot = out->data + start; (dot = strchr(dot, '.'));)
        *dot = '_';
    if (metric->kind != METRIC_GAUGE && !text_starts_with(metric->name, "nomad."))
        buf_add_text(out, metric->kind == METRIC_COUNTER ? "_total" : "_seconds");
}

static void add_prometheus_heading(struct buf *out, const struct metric *metric)
{
    static const char *const types[] = {
        [METRIC_GAUGE] = "gauge", [METRIC_COUNTER] = "counter", [METRIC_TIMING] = "histogram"};
    buf_add_text(out, "# HELP ");
    add_prometheus_name(out, metric);
    buf_printf(out, " %s\n# TYPE ", metric->help);
    add_prometheus_name(out, metric);
    buf_printf(out, " %s\n", types[metric->kind]);
}

struct prometheus_line {
    struct buf *out;
    const struct metric *metric;
    const struct metric_label *labels;
    const char *host;
};

static void add_prometheus_label(struct buf *out, size_t *count, const char *name, const char *value)
{
    buf_add_char(out, (*count)++ ? ',' : '{');
    buf_add_text(out, name);
    buf_add_text(out, "=\"");
    add_escaped(out, value, "\\\"\n", escape_for_prometheus);
    buf_add_char(out, '"');
}

static void add_prometheus_line(const struct prometheus_line *line, const char *suffix, const char *bound,
                                double value)
{
    size_t count = 0;
    add_prometheus_name(line->out, line->metric);
    buf_add_text(line->out, suffix);
    for (const struct metric_label *label = line->labels; label->name; label++)
        add_prometheus_label(line->out, &count, label->name, label->value);
    if (!text_is_empty(line->host))
        add_prometheus_label(line->out, &count, "host", line->host);
    if (bound)
        add_prometheus_label(line->out, &count, "le", bound);
    buf_add_text(line->out, count ? "} " : " ");
    add_number(line->out, value);
    buf_add_char(line->out, '\n');
}

static void add_histogram(const struct prometheus_line *line, const struct timing *timing)
{
    uint64_t so_far = 0;
    for (size_t i = 0; i < TIMING_BUCKETS; i++) {
        AUTO(free_text) char *bound = text_format("%g", (double)timing_bounds[i] / SECOND);
        so_far += timing->buckets[i];
        add_prometheus_line(line, "_bucket", bound, (double)so_far);
    }
    add_prometheus_line(line, "_bucket", "+Inf", (double)timing->count);
    add_prometheus_line(line, "_sum", NULL, timing->sum);
    add_prometheus_line(line, "_count", NULL, (double)timing->count);
}

bool sheet_read_prometheus(struct sheet_reader *reader, struct buf *out)
{
    const struct metric *metric;
    const struct metric_series *series = sheet_next(reader->sheet, &reader->place, &metric);
    if (!series)
        return false;
    if (reader->place.series == 1)
        add_prometheus_heading(out, metric);
    struct prometheus_line line = {out, metric, series->labels, reader->sheet->host};
    if (metric->kind == METRIC_TIMING)
        add_histogram(&line, series->timing);
    else
        add_prometheus_line(&line, "", NULL, series->value);
    return true;
}

/* ---- Nomad's JSON ---- */

struct aggregate {
    double count, sum, least, most, deviation;
};

/* In milliseconds. */
static struct aggregate aggregate_timing(const struct timing *timing)
{
    double count = (double)timing->count;
    double variance =
        count > 1 ? (timing->sum_of_squares - timing->sum * timing->sum / count) / (count - 1) : 0;
    return (struct aggregate){count, timing->sum * 1000, (double)timing->least / MILLISECOND,
                              (double)timing->most / MILLISECOND, sqrt(MAX(variance, 0)) * 1000};
}

static void write_aggregate(struct json_writer *json, struct aggregate all, nanos uptime)
{
    json_int(json_key(json, "Count"), (int64_t)all.count);
    json_float(json_key(json, "Sum"), all.sum);
    json_float(json_key(json, "Rate"), all.sum / ((double)MAX(uptime, SECOND) / SECOND));
    json_float(json_key(json, "Min"), all.least);
    json_float(json_key(json, "Max"), all.most);
    json_float(json_key(json, "Mean"), all.count > 0 ? all.sum / all.count : 0);
    json_float(json_key(json, "Stddev"), all.deviation);
}

static void add_json_series(struct buf *out, const struct metric_sheet *sheet, const struct metric *metric,
                            const struct metric_series *series)
{
    struct json_writer json = {.out = out};
    json_begin_object(&json);
    json_string(json_key(&json, "Name"), metric->name);
    json_begin_object(json_key(&json, "Labels"));
    for (const struct metric_label *label = series->labels; label->name; label++)
        json_string(json_key(&json, label->name), label->value);
    if (!text_is_empty(sheet->host))
        json_string(json_key(&json, "host"), sheet->host);
    json_end_object(&json);
    if (metric->kind == METRIC_GAUGE) {
        json_float(json_key(&json, "Value"), series->value);
    } else if (metric->kind == METRIC_COUNTER) {
        double step = series->value > 0;
        write_aggregate(&json, (struct aggregate){series->value, series->value, step, step}, sheet->uptime);
    } else {
        write_aggregate(&json, aggregate_timing(series->timing), sheet->uptime);
    }
    json_end_object(&json);
}

static void add_json_ending(struct buf *out, nanos time)
{
    struct time_text when = time_text(time / SECOND * SECOND);
    buf_printf(out, "],\"Points\":[],\"Timestamp\":\"%.10s %.8s +0000 UTC\"}\n", when.text, when.text + 11);
}

bool sheet_read_json(struct sheet_reader *reader, struct buf *out)
{
    static const char *const openings[] = {[METRIC_GAUGE] = "{\"Gauges\":[",
                                           [METRIC_COUNTER] = "],\"Counters\":[",
                                           [METRIC_TIMING] = "],\"Samples\":["};
    const struct metric *metric;
    const struct metric_series *series;
    while (reader->section > 0 && (series = sheet_next(reader->sheet, &reader->place, &metric))) {
        if (metric->kind != reader->section - 1) {
            reader->place = (struct sheet_place){reader->place.family + 1};
            continue;
        }
        if (reader->needs_comma)
            buf_add_char(out, ',');
        reader->needs_comma = true;
        add_json_series(out, reader->sheet, metric, series);
        return true;
    }
    if (reader->section == ARRAY_LEN(openings)) {
        add_json_ending(out, reader->sheet->time);
        return false;
    }
    buf_add_text(out, openings[reader->section]);
    *reader = (struct sheet_reader){reader->sheet, .section = reader->section + 1};
    return true;
}

/* ---- statsd ---- */

struct last_sent {
    double count, sum;
    uint64_t sheet;
};

static void escape_for_statsd(struct buf *out, UNUSED char byte)
{
    buf_add_char(out, '_');
}

static void add_statsd_label(struct buf *out, const struct statsd_encoder *encoder, const char *name,
                             const char *value)
{
    if (encoder->has_tags)
        buf_printf(out, ",%s:", name);
    else
        buf_add_char(out, '.');
    add_escaped(out, value, ": |,@#\t\r\n", escape_for_statsd);
}

static void add_statsd_labels(struct buf *out, const struct statsd_encoder *encoder,
                              const struct metric_label *labels, const char *host)
{
    vec_each (tag, &encoder->tags) {
        buf_add_char(out, ',');
        add_escaped(out, text_or_empty(*tag), "|,\r\n", escape_for_statsd);
    }
    for (const struct metric_label *label = labels; label->name; label++)
        add_statsd_label(out, encoder, label->name, label->value);
    if (!text_is_empty(host))
        add_statsd_label(out, encoder, "host", host);
}

/* What has been added since the last sheet. A total that fell has started again from 0. */
static struct last_sent take_gain(struct statsd_encoder *encoder, const struct metric *metric,
                                  const char *labels, struct last_sent now)
{
    AUTO(free_text) char *key = text_format("%s%s", metric->name, labels);
    struct last_sent *before = dict_get(&encoder->sent, key);
    if (!before)
        dict_put(&encoder->sent, key, before = NEW(struct last_sent));
    struct last_sent gain = now.count < before->count
                                ? now
                                : (struct last_sent){now.count - before->count, now.sum - before->sum};
    *before = (struct last_sent){now.count, now.sum, encoder->sheets};
    return gain;
}

static bool add_statsd_value(struct buf *out, struct statsd_encoder *encoder, const char *labels,
                             const struct metric *metric, const struct metric_series *series)
{
    if (metric->kind == METRIC_GAUGE) {
        add_number(out, series->value);
        buf_add_text(out, "|g");
        return true;
    }
    if (metric->kind == METRIC_COUNTER) {
        double gain = take_gain(encoder, metric, labels, (struct last_sent){series->value}).count;
        add_number(out, gain);
        buf_add_text(out, "|c");
        return gain > 0;
    }
    struct last_sent gain = take_gain(encoder, metric, labels,
                                      (struct last_sent){(double)series->timing->count, series->timing->sum});
    if (gain.count == 0)
        return false;
    /* One sample, of the mean, stands for them all. */
    buf_printf(out, "%.6f|ms", gain.sum / gain.count * 1000);
    if (gain.count > 1)
        buf_printf(out, "|@%.9f", 1 / gain.count);
    return true;
}

static void forget_gone_series(struct statsd_encoder *encoder)
{
    size_t position = 0;
    const char *key;
    for (struct last_sent *sent; (sent = dict_next(&encoder->sent, &position, &key));)
        if (sent->sheet != encoder->sheets)
            free(dict_remove(&encoder->sent, key));
    encoder->sheets++;
}

void statsd_encoder_begin(struct statsd_encoder *encoder, const struct metric_sheet *sheet)
{
    struct sheet_reader reader = {sheet};
    const struct metric *metric;
    for (const struct metric_series *series; (series = sheet_next(sheet, &reader.place, &metric));) {
        if (!metric->predates_agent)
            continue;
        AUTO(buf_clear) struct buf labels = {0};
        add_statsd_labels(&labels, encoder, series->labels, sheet->host);
        take_gain(encoder, metric, buf_text(&labels), (struct last_sent){series->value});
    }
}

bool sheet_read_statsd(struct sheet_reader *reader, struct statsd_encoder *encoder, struct buf *out)
{
    const struct metric *metric;
    const struct metric_series *series = sheet_next(reader->sheet, &reader->place, &metric);
    if (!series) {
        forget_gone_series(encoder);
        return false;
    }
    AUTO(buf_clear) struct buf labels = {0};
    add_statsd_labels(&labels, encoder, series->labels, reader->sheet->host);
    size_t start = out->len;
    buf_printf(out, "%s%s:", metric->name, encoder->has_tags ? "" : buf_text(&labels));
    if (!add_statsd_value(out, encoder, buf_text(&labels), metric, series))
        buf_truncate(out, start);
    else if (encoder->has_tags && labels.len > 0)
        buf_printf(out, "|#%s\n", labels.data + 1);
    else
        buf_add_char(out, '\n');
    return true;
}

void statsd_encoder_clear(struct statsd_encoder *encoder)
{
    dict_each (sent, &encoder->sent, struct last_sent)
        free(sent);
    dict_clear(&encoder->sent);
    strlist_clear(&encoder->tags);
}
