#include "base/metrics_text.h"
#include "unit/unit.h"

#include <string.h>

static const struct metric gauge = {"muster.level", METRIC_GAUGE, "A level."};
static const struct metric counter = {"muster.things", METRIC_COUNTER, "Things."};
static const struct metric timer = {"muster.wait", METRIC_TIMING, "Waits."};

static char *read_all(const struct metric_sheet *sheet, bool (*read)(struct sheet_reader *, struct buf *))
{
    struct buf out = {0};
    for (struct sheet_reader reader = {sheet}; read(&reader, &out);)
        continue;
    return buf_take(&out);
}

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no %s in %s", part, text);
}

TEST(the_longest_rule_decides_and_a_block_wins_a_tie)
{
    char *rules[] = {"+a.b.c", "-a.b", "", "+t", "-t", "+t"};
    struct metric_filter filter = {{rules, ARRAY_LEN(rules)}};
    assert_true(metric_filter_allows(&filter, "a.b.c.d"));
    assert_false(metric_filter_allows(&filter, "a.b.x"));
    assert_false(metric_filter_allows(&filter, "t"));
    assert_true(metric_filter_allows(&filter, "a"));
    filter.blocks_the_rest = true;
    assert_false(metric_filter_allows(&filter, "a"));
}

TEST(a_label_stays_text_even_with_bytes_that_are_not)
{
    AUTO(sheet_clear) struct metric_sheet sheet = {0};
    sheet_add(&sheet, &gauge, sheet_labels(&sheet, NULL, "name", "\"\\\n\xff\xc3\"é\xe6"), 0.5);
    sheet_add(&sheet, &gauge, NULL, 1e15);
    AUTO(free_text) char *text = read_all(&sheet, sheet_read_prometheus);
    assert_string_equal(text, "# HELP muster_level A level.\n# TYPE muster_level gauge\n"
                              "muster_level{name=\"\\\"\\\\\\n\uFFFD\uFFFD\\\"é\uFFFD\"} 0.5\n"
                              "muster_level 1000000000000000\n");
}

TEST(a_timing_is_a_histogram_in_seconds_and_a_sample_in_milliseconds)
{
    struct timing timing = {0};
    timing_add(&timing, SECOND);
    timing_add(&timing, 11 * SECOND);
    timing_add(&timing, 21 * SECOND);
    AUTO(sheet_clear) struct metric_sheet sheet = {.time = 90 * SECOND + 1, .uptime = 10 * SECOND};
    sheet_add_timing(&sheet, &timer, NULL, &timing);
    AUTO(free_text) char *text = read_all(&sheet, sheet_read_prometheus);
    assert_has(text, "{le=\"0.5\"} 0\nmuster_wait_seconds_bucket{le=\"1\"} 1\n");
    assert_has(text,
               "{le=\"10\"} 1\nmuster_wait_seconds_bucket{le=\"+Inf\"} 3\nmuster_wait_seconds_sum 33\n");
    AUTO(free_text) char *json = read_all(&sheet, sheet_read_json);
    assert_string_equal(
        json, "{\"Gauges\":[],\"Counters\":[],\"Samples\":[{\"Name\":\"muster.wait\",\"Labels\":{},"
              "\"Count\":3,\"Sum\":33000,\"Rate\":3300,\"Min\":1000,\"Max\":21000,\"Mean\":11000,"
              "\"Stddev\":10000}],\"Points\":[],\"Timestamp\":\"1970-01-01 00:01:30 +0000 UTC\"}\n");
}

static void assert_sends(struct statsd_encoder *encoder, double count, const struct timing *timing,
                         const char *lines)
{
    AUTO(sheet_clear) struct metric_sheet sheet = {0};
    sheet_add(&sheet, &counter, NULL, count);
    if (timing)
        sheet_add_timing(&sheet, &timer, NULL, timing);
    AUTO(buf_clear) struct buf out = {0};
    for (struct sheet_reader reader = {&sheet}; sheet_read_statsd(&reader, encoder, &out);)
        continue;
    assert_string_equal(buf_text(&out), lines);
}

TEST(statsd_is_sent_gains_and_forgets_what_has_gone)
{
    AUTO(statsd_encoder_clear) struct statsd_encoder encoder = {0};
    struct timing timing = {0};
    timing_add(&timing, SECOND);
    assert_sends(&encoder, 5, &timing, "muster.things:5|c\nmuster.wait:1000.000000|ms\n");
    assert_sends(&encoder, 5, &timing, "");
    timing_add(&timing, 2 * SECOND);
    timing_add(&timing, 4 * SECOND);
    assert_sends(&encoder, 7, &timing, "muster.things:2|c\nmuster.wait:3000.000000|ms|@0.500000000\n");
    assert_sends(&encoder, 1, NULL, "muster.things:1|c\n");
    assert_int_equal(encoder.sent.len, 1);
}

TEST(statsd_is_not_sent_what_an_earlier_agent_counted)
{
    const struct metric lasting = {"muster.runs", METRIC_COUNTER, "Runs.", .predates_agent = true};
    AUTO(sheet_clear) struct metric_sheet first = {0};
    sheet_add(&first, &lasting, NULL, 4);
    sheet_add(&first, &counter, NULL, 1);
    AUTO(statsd_encoder_clear) struct statsd_encoder encoder = {0};
    statsd_encoder_begin(&encoder, &first);

    /* The sink was away for the first sheet. */
    AUTO(sheet_clear) struct metric_sheet second = {0};
    sheet_add(&second, &lasting, NULL, 6);
    sheet_add(&second, &counter, NULL, 1);
    AUTO(buf_clear) struct buf out = {0};
    for (struct sheet_reader reader = {&second}; sheet_read_statsd(&reader, &encoder, &out);)
        continue;
    assert_string_equal(buf_text(&out), "muster.runs:2|c\nmuster.things:1|c\n");
}
