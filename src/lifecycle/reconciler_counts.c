#include "lifecycle/reconciler_private.h"

#include <string.h>

static void count_registration(struct reconciler_counts *counts, const struct reconciled *entry)
{
    counts->registrations[entry->reason]++;
    if (entry->reason != WRITE_REPAIR || !entry->drift.field)
        return;
    AUTO(free_text) char *field = mem_dup(entry->drift.field, strcspn(entry->drift.field, "."));
    ++*map_put(&counts->repairs, field);
}

void reconciled_count(struct reconciler_counts *counts, const struct reconciled *entry,
                      enum registry_verdict verdict)
{
    if (entry->action == REGISTRY_READ)
        return;
    counts->refused += verdict == REGISTRY_REFUSED;
    counts->unanswered += verdict == REGISTRY_UNREACHABLE;
    if (verdict != REGISTRY_DONE)
        return;
    if (entry->action == REGISTRY_REGISTER)
        count_registration(counts, entry);
    counts->removals += entry->action == REGISTRY_REMOVE;
    counts->check_removals += entry->action == REGISTRY_REMOVE_CHECK;
    counts->reports += entry->action == REGISTRY_REPORT;
}

const struct reconciler_counts *reconciler_counts(const struct reconciler *reconciler)
{
    return &reconciler->counts;
}

struct reconciler_census reconciler_census(const struct reconciler *reconciler, nanos now)
{
    struct reconciler_census census = {0};
    list_each (entry, &reconciler->all, struct reconciled, in_all) {
        census.wanted += entry->wanted != NULL;
        census.open_breakers += entry->wanted && breaker_is_open(&entry->breaker, now);
    }
    return census;
}
