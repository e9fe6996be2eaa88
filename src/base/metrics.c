#include "base/metrics.h"

#include <string.h>

const nanos timing_bounds[TIMING_BUCKETS] = {
    500 * MICROSECOND,
    MILLISECOND,
    2500 * MICROSECOND,
    5 * MILLISECOND,
    10 * MILLISECOND,
    25 * MILLISECOND,
    50 * MILLISECOND,
    100 * MILLISECOND,
    250 * MILLISECOND,
    500 * MILLISECOND,
    SECOND,
    2500 * MILLISECOND,
    5 * SECOND,
    10 * SECOND,
};

void timing_add(struct timing *timing, nanos duration)
{
    duration = MAX(duration, 0);
    size_t at = 0;
    while (at < TIMING_BUCKETS && duration > timing_bounds[at])
        at++;
    if (at < TIMING_BUCKETS)
        timing->buckets[at]++;
    timing->least = timing->count++ ? MIN(timing->least, duration) : duration;
    timing->most = MAX(timing->most, duration);
    double seconds = (double)duration / SECOND;
    timing->sum += seconds;
    timing->sum_of_squares += seconds * seconds;
}

bool metric_filter_allows(const struct metric_filter *filter, const char *name)
{
    bool allows = !filter->blocks_the_rest;
    size_t longest = 0;
    vec_each (each, &filter->rules) {
        const char *rule = text_or_empty(*each);
        size_t len = strlen(rule);
        if (len == 0 || len < longest || !text_starts_with(name, rule + 1))
            continue;
        allows = rule[0] == '+' && (len > longest || allows);
        longest = len;
    }
    return allows;
}

const struct metric_label *sheet_label_list(struct metric_sheet *sheet, const struct metric_label *first,
                                            const char *const *pairs)
{
    size_t inherited = 0, added = 0;
    while (first && first[inherited].name)
        inherited++;
    while (pairs[2 * added])
        added++;
    struct metric_label *labels = arena_alloc(&sheet->arena, inherited + added + 1, sizeof *labels);
    for (size_t i = 0; i < inherited; i++)
        labels[i] = first[i];
    for (size_t i = 0; i < added; i++) {
        const char *value = text_or_empty(pairs[2 * i + 1]);
        labels[inherited + i] =
            (struct metric_label){pairs[2 * i], arena_text(&sheet->arena, value, strlen(value))};
    }
    return labels;
}

static struct metric_family *family_of(struct metric_sheet *sheet, const struct metric *metric)
{
    /* From the end, since what is added for thousands of tasks is added last. */
    for (size_t i = sheet->families.len; i-- > 0;)
        if (sheet->families.items[i].metric == metric)
            return &sheet->families.items[i];
    struct metric_family *family = vec_add(&sheet->families);
    *family =
        (struct metric_family){metric, !sheet->filter || metric_filter_allows(sheet->filter, metric->name)};
    return family;
}

bool sheet_wants(struct metric_sheet *sheet, const struct metric *metric)
{
    return family_of(sheet, metric)->is_allowed;
}

static void add_series(struct metric_sheet *sheet, const struct metric *metric, struct metric_series series)
{
    static const struct metric_label none[1];
    struct metric_family *family = family_of(sheet, metric);
    if (!series.labels)
        series.labels = none;
    if (family->is_allowed)
        vec_push(&family->series, series);
}

void sheet_add(struct metric_sheet *sheet, const struct metric *metric, const struct metric_label *labels,
               double value)
{
    add_series(sheet, metric, (struct metric_series){labels, .value = value});
}

void sheet_add_timing(struct metric_sheet *sheet, const struct metric *metric,
                      const struct metric_label *labels, const struct timing *timing)
{
    struct timing *copy = ARENA_NEW(&sheet->arena, struct timing);
    *copy = *timing;
    add_series(sheet, metric, (struct metric_series){labels, .timing = copy});
}

void sheet_clear(struct metric_sheet *sheet)
{
    vec_each (family, &sheet->families)
        vec_clear(&family->series);
    vec_clear(&sheet->families);
    arena_clear(&sheet->arena);
}

const struct metric_series *sheet_next(const struct metric_sheet *sheet, struct sheet_place *place,
                                       const struct metric **metric)
{
    for (; place->family < sheet->families.len; *place = (struct sheet_place){place->family + 1}) {
        const struct metric_family *family = &sheet->families.items[place->family];
        if (place->series < family->series.len) {
            *metric = family->metric;
            return &family->series.items[place->series++];
        }
    }
    return NULL;
}
