/* What a store tells of itself. */
#pragma once

#include "base/metrics.h"

struct store;

struct store_counts {
    nanos write_began;
    struct timing writes;
    uint64_t failures;
};

/* `role` is "server" or "node". */
void store_add_metrics(const struct store *store, const char *role, struct metric_sheet *sheet);
