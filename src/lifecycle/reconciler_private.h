/* What the reconciler's files share. */
#pragma once

#include "base/dict.h"
#include "base/list.h"
#include "lifecycle/breaker.h"
#include "lifecycle/reconciler.h"
#include "lifecycle/reconciler_counts.h"

enum part_name {
    PART_SERVICE,
    PART_SIDECAR,
    PART_COUNT
};

/* A service or its sidecar, as far as we know it to be in the registry. */
struct part {
    bool may_exist;
    bool needs_reading;
    struct strlist checks; /* The IDs of ours. */
};

/* One service ID that is wanted, or may be in the registry, or both. */
struct reconciled {
    char *id;
    struct cohort *cohort;
    const struct registration *wanted; /* NULL when it is to go. */
    uint64_t version;                  /* Tells a new `wanted` from the last, which may be gone by then. */
    void *owner;

    struct part parts[PART_COUNT];
    struct registry_echo echo;  /* Its fingerprint is NULL unless we know what the registry was given. */
    struct strlist listed_tags; /* Kept only with enable_tag_override. */
    struct strlist reports;     /* Checks whose results are yet to be sent. */
    struct drift drift;
    bool is_confirmed;   /* A read has shown the last write. */
    bool awaits_listing; /* Its next write adds a check. */

    bool is_busy;
    enum registry_action action; /* These describe the step under way, or the last. */
    enum part_name part;
    enum write_reason reason;
    char *target;     /* The ID that it names; for a write, the fingerprint. */
    uint64_t touched; /* The reconciler's `changes` when a step on it last ended. */

    nanos not_before;
    unsigned failures;
    bool was_refused;
    char *trouble;
    struct breaker breaker;

    struct link in_all, in_cohort, in_queue;
};

/* The entries of one allocation. */
struct cohort {
    char *allocation_id;
    struct list members;
};

struct reconciler {
    const char *node_id;
    const struct registry_traits *traits;
    const struct reconciler_observer *observer;
    void *context;

    struct dict by_id, cohorts;
    struct list all;
    struct list leaving, ready, waiting; /* Removals go first: a stop is waiting on them. */
    nanos wake_at;                       /* No later than the first `not_before` among the waiting. */
    size_t steps_under_way;

    bool is_started, is_hurried, is_listing, wants_listing, has_listed;
    nanos listing_began, listing_ended;
    /* Counts what makes a listing worth parsing, even if it has not changed. */
    uint64_t changes, changes_at_listing, changes_parsed;

    struct reconciler_counts counts;

    char *outage;
    bool outage_is_known; /* The observer has heard of it, and not yet of its end. */
    bool step_has_failed; /* So a listing alone does not show that the outage is over. */
    unsigned failures;
};

struct reconciled *reconciled_add(struct reconciler *reconciler, const char *id, const char *allocation_id);
/* Queues it for whatever it needs next; or frees it, if it is neither wanted nor there. */
void reconciled_review(struct reconciler *reconciler, struct reconciled *entry);
/* False if that was no news. */
bool reconciled_complain(struct reconciler *reconciler, struct reconciled *entry, const char *format, ...)
    PRINTF(3, 4);

/* NULL when that part is not wanted. */
const struct registration *reconciled_wanted(const struct reconciled *entry, enum part_name part);
struct registration **reconciled_echo(struct reconciled *entry, enum part_name part);
/* The registry was last given what is wanted now. */
bool reconciled_is_current(const struct reconciled *entry);
/* Starts a new echo, for what is wanted now. */
void reconciled_expect(struct reconciled *entry);
void reconciled_add_report(struct reconciled *entry, const char *check_id);

/* Chooses its next step, without taking it. False when it needs none. */
bool reconciled_plan(const struct reconciler *reconciler, const struct reconciled *entry,
                     struct registry_step *step, enum part_name *part);
void reconciled_begin(struct reconciler *reconciler, struct reconciled *entry, struct registry_step *step);
void reconciled_end(struct reconciler *reconciler, struct reconciled *entry,
                    const struct registry_outcome *outcome, nanos now);
/* Before the step is ended. */
void reconciled_count(struct reconciler_counts *counts, const struct reconciled *entry,
                      enum registry_verdict verdict);

void reconciler_compare(struct reconciler *reconciler, const struct registration_list *listing, nanos now);
