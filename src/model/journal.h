/* The reasons behind what happened to an allocation, which its node records as it decides.
 *
 * An allocation has one journal for each of its service entries, and one more for the task events that no
 * longer fit in its task states. So one that has no service and never restarts has none. The node keeps a
 * reason only until the servers have it.
 *
 * Reasons about one subject (a check's results, an entry's repairs, a task's events) are trimmed apart from
 * all others: the first few and the latest stay. The latest of each is therefore the present state. Times
 * are on the node's wall clock. */
#pragma once

#include "base/record.h"
#include "model/registration.h"

enum reason_kind {
    REASON_TASK_EVENT, /* `task`, `event`, `text` */

    /* These have `check` and `check_id`. */
    REASON_CHECK_BEGAN,   /* A new run or definition, with no result yet: `watch` */
    REASON_CHECK_RESULT,  /* Another `status`, or the first: `text` is its output; `startup` */
    REASON_CHECK_UNKNOWN, /* Its registry no longer gives a result. */
    REASON_CHECK_REMOVED,
    REASON_CHECK_OUTPUT,  /* It still fails, with another `text`. */
    REASON_CHECK_RESTART, /* check_restart fired: `watch`, `status`, `text` */

    REASON_REGISTERED, /* `entry` */
    REASON_UPDATED,    /* `entry`, `changes` */
    REASON_WITHDRAWN,  /* `text` says why. */
    REASON_REPAIRED,   /* `changes`: from what was found, to what was written. `text` says the same. */
    REASON_FILLED_IN,  /* `changes`: what the registry added by itself, which is no drift. */
    REASON_REFUSED,    /* `text` is the registry's answer. */
    REASON_INVALID,    /* It cannot be registered as it is declared: `text` */
    REASON_BREAKER,    /* Repairs are being held back: `changes`, `text` */
    REASON_OUTAGE,     /* The registry cannot be used: `text` */
    REASON_RECOVERED,  /* It can again. */
};

/* The `text` of a withdrawal from which the entry will not return. */
#define WITHDRAWN_FOR_GOOD "the job no longer declared it so"

enum {
    REASON_TEXT_MAX = 512,
    REASON_CHANGES_MAX = 8,
    JOURNAL_MAX_BYTES = 32 * 1024,
    JOURNALS_PER_ALLOCATION_MAX = 256,
};

/* Values are JSON, cut short if long. One is NULL where the field was absent, and both if it may be secret.
 */
struct field_change {
    char *field; /* "Tags", "Meta.version", "Check \"alive\" Interval" */
    char *before, *after;
};

struct field_changes {
    VEC_OF(struct field_change);
};

/* An entry as it was written. */
struct entry_sketch {
    char *address;
    int64_t port;
    struct strlist tags;
    struct entry_sketch *sidecar;
};

/* What check_restart holds a check to, in one run. */
struct watch_terms {
    nanos run; /* When the task started, and with it the grace. 0 while it has not. */
    nanos grace, interval;
    int64_t limit;       /* 0: it never restarts anything. */
    nanos failing_since; /* For a restart. */
    bool had_passed;     /* The same: at some time in this run. */
};

struct reason {
    uint64_t sequence; /* Rises within an allocation. */
    nanos time;
    enum reason_kind kind;
    enum health_status status;
    int64_t skipped; /* How many about its subject were trimmed just before it. */
    nanos startup;   /* For a run's first pass: how long after the task's start it came. */
    char *task;      /* For a check: whom it restarts, or NULL for all. */
    char *event;     /* A task event's type. */
    char *check, *check_id;
    char *text;
    struct field_changes changes;
    struct entry_sketch *entry;
    struct watch_terms *watch;
};

enum registry_place {
    PLACE_BUILTIN_CATALOG,
    PLACE_CONSUL
};

struct journal {
    struct record record;
    char *allocation_id, *namespace, *job_id; /* The servers fill these in. */

    /* All empty in the journal of task events. An entry that is invalid has its name for an ID. */
    char *service_id, *service;
    char *task; /* Who declares the service; NULL for the group. */
    enum registry_place registry;
    bool is_nomad_provider;

    VEC(struct reason) reasons; /* By sequence. */
    /* It was so full that not even the latest of each could stay. In the journal of task events, this says
     * that any of the allocation's journals may have gaps, or be missing. */
    bool has_lost_subjects;
};

struct journals {
    VEC_OF(struct journal);
};

extern const struct type type_journal, type_reason, type_reason_kind, type_field_change, type_registry_place;
DEFINE_CLEAR(reason_clear, struct reason, type_reason)

/* A copy of at most `max` bytes of whole characters, with "..." if there was more. NULL stays NULL. */
char *reason_cut(const char *text, size_t max);
#define reason_text_of(text) reason_cut(text, REASON_TEXT_MAX)

bool reason_is_about_check(const struct reason *reason);
/* Whether the two are trimmed together, and the later one supersedes the other. */
bool reasons_share_subject(const struct reason *a, const struct reason *b);

/* Takes what the reason owns, and trims the journal. */
void journal_add(struct journal *journal, struct reason *reason);
/* 0 for NULL. The reasons that a change of a journal added are those above this of its former version. */
uint64_t journal_last_sequence(const struct journal *journal);
/* About how much memory it takes. */
size_t journal_size(const struct journal *journal);
/* Trims it to that size, starting with the subjects that have most. */
void journal_squeeze(struct journal *journal, size_t bytes);
