/* One evaluation while it is being processed: what the reconcilers know, and the few things that they do.
 *
 * A reconciler compares a job with its allocations and closes the gap. When the batch is full it just
 * stops; the evaluation then stays pending and is reconciled afresh in a later one (see backlog.h). */
#pragma once

#include "scheduler/placer.h"
#include "scheduler/plan.h"

struct allocations {
    VEC_OF(const struct allocation *);
};

struct chore {
    enum {
        CHORE_STOP,
        CHORE_UPDATE,
        CHORE_PLACE
    } kind;
    const struct allocation *allocation; /* To stop, or to update in place if it can be. Referenced. */
    int64_t index;                       /* To place. */
};

/* What there was no room for, of one group. */
struct chores {
    VEC_OF(struct chore);
    char *group;
};

void chores_clear(struct chores *chores);

struct run {
    struct transaction *tx;
    const struct evaluation *evaluation;
    const struct listing *listing; /* NULL when the job has been purged. */
    const struct job *job;         /* NULL as well when it is stopped. */
    char *deployment_id;           /* Of this version's deployment, even if it has ended; or NULL. */
    bool is_dry;                   /* The batch may grow without limit. */
    MAP(struct allocations) by_group;

    bool is_unfinished;
    struct chores chores;
    struct placement_failures failures;
    struct counts queued;
    struct plan_annotations updates;

    struct site site;
    VEC(struct version_in_use) versions;      /* For the group in hand. */
    VEC(const struct evaluation *) followups; /* Those that this run made. */
};

void run_start(struct run *run, struct transaction *tx, const struct ledger *ledger,
               const struct evaluation *evaluation);
/* The same, but it knows none of the job's allocations. */
void run_start_blind(struct run *run, struct transaction *tx, const struct ledger *ledger,
                     const struct evaluation *evaluation);
void run_clear(struct run *run);

/* Call before each piece of work, and skip it on false. */
bool run_has_room(struct run *run);
/* Notes work that was skipped. Only the first group's is kept. */
void run_put_off(struct run *run, const char *group, struct chore chore);
const struct allocations *run_allocations(const struct run *run, const char *group);
/* Good until the next group's are asked for. */
struct group_updates *run_updates(struct run *run, const char *group);
/* Drops what was kept for the group in hand. */
void run_end_group(struct run *run);

/* The job's current version, for the group in hand. */
struct placer *run_placer(struct run *run, const char *group);
bool run_is_unpromoted_canary(const struct run *run, const struct allocation *allocation);
/* Whether a live allocation of an older version can be brought up to date without new processes. */
bool run_can_update_in_place(struct run *run, const struct allocation *allocation);

#define STOP_NOT_NEEDED "alloc not needed due to job update"
#define STOP_UPDATED "alloc is being updated due to job update"
#define STOP_MIGRATED "alloc is being migrated"
#define STOP_RECONNECTED "alloc not needed due to disconnected client reconnect"
#define STOP_RESCHEDULED "alloc was rescheduled because it failed"

/* These return the allocation's new record, which the batch owns. */
const struct allocation *run_stop(struct run *run, const struct allocation *allocation,
                                  const char *description);
const struct allocation *run_update_in_place(struct run *run, const struct allocation *allocation);
/* Stops all of a group's allocations that are not stopped yet. */
void run_stop_all(struct run *run, const char *group);

struct placement {
    const struct job *job; /* The version to run. */
    const char *group;
    int64_t index;
    bool canary;
    const struct node *only_node;
    const struct allocation *previous; /* May be NULL. The new one starts only after it has ended. */
    /* If set, `previous` is stopped with this description, but only if the new one finds a place. */
    const char *stop_previous;
    bool overlaps;                            /* The new one does not wait for `previous`, which runs on. */
    const struct reschedule_tracker *tracker; /* May be NULL. */
};

/* False when there is no place, which is noted in `failures` and `queued`. */
bool run_place(struct run *run, const struct placement *placement);
/* After such a failure, counts more placements that would fail in the same way. */
void run_fail_alike(struct run *run, const char *group, int64_t count);

/* The ID of an evaluation of the job that is due at `time`, or a moment later. It is made if need be. */
const char *run_follow_up(struct run *run, nanos time, enum evaluation_trigger trigger);
