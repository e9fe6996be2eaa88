/* What a reconciler has done to its registry, for metrics. */
#pragma once

#include "base/nanos.h"
#include "model/causes.h"

struct reconciler;

struct reconciler_counts {
    /* These count only writes that the registry accepted. */
    uint64_t registrations[WRITE_REPAIR + 1]; /* By reason. */
    uint64_t removals, check_removals, reports;
    MAP(uint64_t) repairs; /* By field, without the key of a map: "Meta". */

    uint64_t refused, unanswered;
};

const struct reconciler_counts *reconciler_counts(const struct reconciler *reconciler);

struct reconciler_census {
    size_t wanted, open_breakers;
};

/* It walks every entry. */
struct reconciler_census reconciler_census(const struct reconciler *reconciler, nanos now);
