/* `job plan`: what submitting a job would do, found by doing it in a transaction that is dropped. */
#pragma once

#include "model/job_diff.h"
#include "scheduler/job_operations.h"

/* What one evaluation does to a group: Nomad's DesiredUpdates. */
struct group_updates {
    int64_t ignore, place, migrate, stop, in_place, destructive, canary, preemptions;
};

struct plan_annotations {
    MAP(struct group_updates) groups;
};

/* What the whole update, to its end, does to a group's services. */
struct catalog_effect {
    int64_t added, updated, removed, unchanged; /* Registrations. Those of replaced instances are apart. */
    int64_t replaced, at_a_time, in_service;    /* Instances. */
    int64_t canaries;
    char *summary; /* "3 registrations updated in place, 0 removed" */
};

/* Encodes as Nomad's answer, with Catalog and CatalogWarnings besides. */
struct job_plan {
    uint64_t job_modify_index; /* For -check-index: 0 for a new job. */
    struct job_diff *diff;
    struct plan_annotations annotations;
    struct placement_failures failures;
    MAP(struct catalog_effect) catalog; /* By group, for those that have or had services. */
    struct strlist catalog_warnings;    /* One for each way in which the edit will drop traffic. */
    char *warnings;                     /* Left for the caller. */
};

extern const struct type type_job_plan;
DEFINE_CLEAR(job_plan_clear, struct job_plan, type_job_plan)

struct ledger;

/* `job` is canonical and valid, and `plan` zeroed. Never commit the transaction. */
int job_plan(struct transaction *tx, const struct ledger *ledger, const struct job *job, bool with_diff,
             struct job_plan *plan, struct error *err);
