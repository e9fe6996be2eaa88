/* A sheet of metrics as text, a piece at a time: that of a large node runs to tens of megabytes. */
#pragma once

#include "base/buf.h"
#include "base/dict.h"
#include "base/metrics.h"

/* Zeroed but for `sheet`, it is at the start. */
struct sheet_reader {
    const struct metric_sheet *sheet;
    struct sheet_place place;
    size_t section; /* These two are for JSON. */
    bool needs_comma;
};

/* Each adds the next piece to `out`. False after the last. */
bool sheet_read_prometheus(struct sheet_reader *reader, struct buf *out);
bool sheet_read_json(struct sheet_reader *reader, struct buf *out);

/* statsd takes what a counter has gained, so this remembers what was last sent. Zeroed, it is plain statsd,
 * which has label values in the name. */
struct statsd_encoder {
    bool has_tags;       /* DogStatsD */
    struct strlist tags; /* For every line. */

    struct dict sent;
    uint64_t sheets;
};

/* Given the agent's first sheet, takes what was counted before the agent started as sent. */
void statsd_encoder_begin(struct statsd_encoder *encoder, const struct metric_sheet *sheet);
/* Adds a line, or nothing for a series that has no news. False at the end, where it forgets the series that
 * the sheet did not have. */
bool sheet_read_statsd(struct sheet_reader *reader, struct statsd_encoder *encoder, struct buf *out);
void statsd_encoder_clear(struct statsd_encoder *encoder);
