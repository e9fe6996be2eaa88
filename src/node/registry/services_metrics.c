#include "node/registry/services_metrics.h"

#include "lifecycle/reconciler_counts.h"
#include "node/registry/services_private.h"

static const struct metric writes = {"muster.catalog.writes", METRIC_COUNTER,
                                     "Writes that a registry accepted."};
static const struct metric write_failures = {"muster.catalog.write_failures", METRIC_COUNTER,
                                             "Writes that a registry refused or did not answer."};
static const struct metric repairs = {
    "muster.catalog.drift_repairs", METRIC_COUNTER,
    "Entries written again because something else had changed them, by the field that differed."};
static const struct metric open_breakers = {
    "muster.catalog.open_breakers", METRIC_GAUGE,
    "Entries whose repairs are held back because they keep being undone."};
static const struct metric entries = {"muster.catalog.entries", METRIC_GAUGE,
                                      "Entries that the node wants in a registry."};
static const struct metric outage = {"muster.catalog.outage", METRIC_GAUGE,
                                     "1 while a registry cannot be used."};
static const struct metric checks = {"muster.checks", METRIC_GAUGE,
                                     "Checks of the node's services, by status."};
static const struct metric flaps = {"muster.check.flaps", METRIC_COUNTER,
                                    "Times that a check has stopped passing."};
static const struct metric results = {"muster.check.results", METRIC_COUNTER,
                                      "Results of the checks that the node runs."};
static const struct metric durations = {"muster.check.duration", METRIC_TIMING,
                                        "Time taken by the checks that the node runs."};

static void add_writes(struct metric_sheet *sheet, const struct metric_label *labels,
                       enum write_operation operation, enum write_reason reason, uint64_t count)
{
    labels = sheet_labels(sheet, labels, "operation", enum_name(&type_write_operation, (int)operation),
                          "reason", enum_name(&type_write_reason, (int)reason));
    sheet_add(sheet, &writes, labels, (double)count);
}

static void add_registry(struct metric_sheet *sheet, const struct registry *registry, const char *name)
{
    const struct metric_label *labels = sheet_labels(sheet, NULL, "registry", name);
    const struct reconciler_counts *counts = reconciler_counts(registry->reconciler);
    for (size_t reason = 0; reason < ARRAY_LEN(counts->registrations); reason++)
        add_writes(sheet, labels, OPERATION_REGISTER, (enum write_reason)reason,
                   counts->registrations[reason]);
    add_writes(sheet, labels, OPERATION_DEREGISTER, WRITE_WITHDRAWAL, counts->removals);
    add_writes(sheet, labels, OPERATION_DEREGISTER_CHECK, WRITE_WITHDRAWAL, counts->check_removals);
    add_writes(sheet, labels, OPERATION_UPDATE_CHECK, WRITE_RESULT, counts->reports);
    sheet_add(sheet, &write_failures, sheet_labels(sheet, labels, "cause", "refused"),
              (double)counts->refused);
    sheet_add(sheet, &write_failures, sheet_labels(sheet, labels, "cause", "unreachable"),
              (double)counts->unanswered);
    vec_each (field, &counts->repairs)
        sheet_add(sheet, &repairs, sheet_labels(sheet, labels, "field", field->key), (double)field->value);

    struct reconciler_census census = reconciler_census(registry->reconciler, clock_monotonic());
    sheet_add(sheet, &entries, labels, (double)census.wanted);
    sheet_add(sheet, &open_breakers, labels, (double)census.open_breakers);
    sheet_add(sheet, &outage, labels, reconciler_outage(registry->reconciler) != NULL);
}

static void add_probes(struct metric_sheet *sheet, const struct probe_counts *counts)
{
    for (int kind = HEALTH_KIND_HTTP; kind <= HEALTH_KIND_SCRIPT; kind++) {
        const struct metric_label *labels =
            sheet_labels(sheet, NULL, "type", enum_name(&type_health_kind, kind));
        sheet_add_timing(sheet, &durations, labels, &counts->durations[kind]);
        for (int status = 0; status <= HEALTH_PASSING; status++)
            sheet_add(sheet, &results,
                      sheet_labels(sheet, labels, "status", enum_name(&type_health_status, status)),
                      (double)counts->results[kind][status]);
    }
}

/* A check that has never flapped has no series, so a healthy node has none. */
static void add_flaps(struct metric_sheet *sheet, const struct entry_check *check)
{
    if (check->flaps == 0)
        return;
    const struct metric_label *labels = sheet_labels(
        sheet, NULL, "service", check->entry->wanted.registration.name, "check", check->check->name,
        "check_id", check->check->id, "alloc_id", check->entry->handle->allocation_id);
    sheet_add(sheet, &flaps, labels, check->flaps);
}

static void add_checks(struct metric_sheet *sheet, const struct node_services *services)
{
    size_t counts[HEALTH_PASSING + 1] = {0};
    dict_each (entry, &services->entries, struct service_entry) {
        vec_each (check, &entry->checks) {
            counts[(*check)->runner.machine.state.status]++;
            add_flaps(sheet, *check);
        }
    }
    for (int status = 0; status <= HEALTH_PASSING; status++)
        sheet_add(sheet, &checks, sheet_labels(sheet, NULL, "status", enum_name(&type_health_status, status)),
                  (double)counts[status]);
}

void services_add_metrics(const struct node_services *services, struct metric_sheet *sheet)
{
    add_registry(sheet, services->builtin, "builtin");
    if (services->choice == CHOICE_CONSUL)
        add_registry(sheet, services->consul, "consul");
    add_probes(sheet, &services->probe_counts);
    add_checks(sheet, services);
}
