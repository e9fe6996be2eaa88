#include "store/store_metrics.h"

#include "store/internal.h"

static const struct metric write_duration = {"muster.store.write_duration", METRIC_TIMING,
                                             "Time to make one group of writes durable."};
static const struct metric write_failures = {"muster.store.write_failures", METRIC_COUNTER,
                                             "Groups of writes that could not be made durable."};
static const struct metric records = {"muster.store.records", METRIC_GAUGE,
                                      "Records in the store, by table."};

void store_add_metrics(const struct store *store, const char *role, struct metric_sheet *sheet)
{
    const struct metric_label *labels = sheet_labels(sheet, NULL, "store", role);
    sheet_add_timing(sheet, &write_duration, labels, &store->counts.writes);
    sheet_add(sheet, &write_failures, labels, (double)store->counts.failures);
    const struct table *table;
    for (size_t at = 0; (table = state_table_at(store->durable, at)); at++)
        sheet_add(sheet, &records, sheet_labels(sheet, labels, "table", table->name),
                  (double)state_count(store->durable, table));
}
