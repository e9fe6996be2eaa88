/* Metrics. There is no registry: a module counts in plain numbers of its own, and copies them onto a sheet
 * when somebody asks. So counting costs an increment, and a series goes when its subject does. */
#pragma once

#include "base/arena.h"
#include "base/nanos.h"
#include "base/text.h"

enum metric_kind {
    METRIC_GAUGE,
    METRIC_COUNTER,
    METRIC_TIMING,
};

/* Static, and told from others by its address. */
struct metric {
    const char *name; /* "muster.catalog.writes" */
    enum metric_kind kind;
    const char *help;
    bool predates_agent; /* A counter that does not start from 0 when the agent does. */
};

enum {
    TIMING_BUCKETS = 14
};

/* Each bucket's upper bound, inclusive. */
extern const nanos timing_bounds[TIMING_BUCKETS];

/* Zeroed, it is empty. */
struct timing {
    uint64_t count;
    uint64_t buckets[TIMING_BUCKETS]; /* Each holds only what no earlier one does. */
    nanos least, most;
    double sum, sum_of_squares; /* In seconds. */
};

void timing_add(struct timing *timing, nanos duration);

/* Of rules such as "+nomad.client" and "-nomad", the longest that starts the name decides; of equals, "-". */
struct metric_filter {
    struct strlist rules;
    bool blocks_the_rest;
};

bool metric_filter_allows(const struct metric_filter *filter, const char *name);

/* In arrays that end with a NULL name. */
struct metric_label {
    const char *name, *value;
};

struct metric_series {
    const struct metric_label *labels;
    union {
        double value;
        const struct timing *timing;
    };
};

struct metric_family {
    const struct metric *metric;
    bool is_allowed;
    VEC(struct metric_series) series;
};

/* One reading of everything. Set the first four members, and leave the rest zeroed. */
struct metric_sheet {
    const struct metric_filter *filter; /* Borrowed, as is `host`. */
    const char *host;                   /* Every series' last label, unless it is empty. */
    nanos time;                         /* On the wall clock. */
    nanos uptime;                       /* For how long the counters have run. */

    VEC(struct metric_family) families;
    struct arena arena;
};

/* The labels of `first`, which is NULL or from this sheet, and then each given name and value. Names must be
 * static; values are copied. */
#define sheet_labels(sheet, first, ...) sheet_label_list(sheet, first, (const char *[]){__VA_ARGS__, NULL})
const struct metric_label *sheet_label_list(struct metric_sheet *sheet, const struct metric_label *first,
                                            const char *const *pairs);

/* False if the filter would drop it, so that it need not be measured. */
bool sheet_wants(struct metric_sheet *sheet, const struct metric *metric);
/* `labels` is NULL or from this sheet. */
void sheet_add(struct metric_sheet *sheet, const struct metric *metric, const struct metric_label *labels,
               double value);
void sheet_add_timing(struct metric_sheet *sheet, const struct metric *metric,
                      const struct metric_label *labels, const struct timing *timing);
void sheet_clear(struct metric_sheet *sheet);

/* Zeroed, it is at the start. */
struct sheet_place {
    size_t family, series;
};

/* The series at `place`, which then moves on; NULL at the end. */
const struct metric_series *sheet_next(const struct metric_sheet *sheet, struct sheet_place *place,
                                       const struct metric **metric);
