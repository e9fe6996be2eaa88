/* Drives one registry toward the entries that a node wants in it, and leaves it alone once it is there.
 *
 * It only decides. The caller takes steps from reconciler_next until there is none, performs them, hands
 * back each outcome, and keeps one timer for reconciler_deadline. Times are monotonic. */
#pragma once

#include "model/causes.h"
#include "model/registration_mark.h"

struct registry_traits {
    size_t parallel_steps;
    /* It keeps exactly what it is sent, and nobody else can change that: an entry is not read back, its
     * checks are replaced with it, and the list is read only at the start and after a failure. */
    bool is_faithful;
    /* It probes HTTP, TCP and gRPC checks and follows aliases. Otherwise we report those results too. */
    bool runs_checks;
};

bool registry_runs_check(const struct registry_traits *traits, const struct health_check *check);

/* What a registry made of the last write. Stored, it lets a restarted agent see edits made meanwhile. */
struct registry_echo {
    char *fingerprint;
    struct registration *service, *sidecar; /* As registration_echo gives them; NULL until read back. */
    struct strlist own_tags;                /* With enable_tag_override, which of the tags were ours. */
};

extern const struct type type_registry_echo;

/* These run inside the calls below, and must not call the reconciler. `owner` is reconciler_want's. */
struct reconciler_observer {
    /* The entry was written. `drift` is set for a repair. */
    void (*wrote)(void *owner, enum write_reason reason, const struct drift *drift);
    /* reconciler_echo has something new to store. */
    void (*echoed)(void *owner);
    /* How a listing that began at `began` shows the entry and its sidecar. Either may be NULL. */
    void (*listed)(void *owner, const struct registration *service, const struct registration *sidecar,
                   nanos began);
    /* The entry was refused, or its breaker opened. The same message does not come twice in a row. */
    void (*troubled)(void *owner, const char *message);

    /* reconciler_has_withdrawn or reconciler_holds may answer differently for that allocation. */
    void (*changed)(void *context, const char *allocation_id);
    /* The registry cannot be used, for that cause; or with NULL, it can again. */
    void (*outage)(void *context, const char *cause);

    /* Both are optional, and come with `troubled`: a write was refused, or a repair is held back. */
    void (*refused)(void *owner, const char *cause);
    void (*held_back)(void *owner, const struct drift *drift);
};

struct reconciler;

/* Borrows `node_id`, `traits` and `observer`. */
struct reconciler *reconciler_new(const char *node_id, const struct registry_traits *traits,
                                  const struct reconciler_observer *observer, void *context);
/* Steps that are under way must not be handed back afterwards. */
void reconciler_free(struct reconciler *reconciler);

/* ---- What is wanted ---- */

/* Borrows a marked entry until it is wanted anew or dropped. Its checks' statuses and outputs may change
 * meanwhile. `stored` may be NULL, and matters only when the entry is not known yet. A write that adds a
 * check follows a new listing, so that `listed` can choose the status that the check starts with. */
void reconciler_want(struct reconciler *reconciler, const struct registration *registration, void *owner,
                     const struct registry_echo *stored);
void reconciler_drop(struct reconciler *reconciler, const char *id);
/* A check of that entry, of those that we run, has a result to publish. */
void reconciler_report(struct reconciler *reconciler, const char *id, const char *check_id);

/* Everything that is wanted has been named. Nothing is read, written or removed before this. */
void reconciler_start(struct reconciler *reconciler);
/* Asks for a listing that begins from now on. */
void reconciler_refresh(struct reconciler *reconciler);
/* While it is on, listings follow each other more closely. */
void reconciler_hurry(struct reconciler *reconciler, bool hurried);

/* ---- What is so ---- */

/* The registry is known to hold the entry as it is wanted. */
bool reconciler_holds(const struct reconciler *reconciler, const char *id);
/* It may hold some version of the entry. */
bool reconciler_may_hold(const struct reconciler *reconciler, const char *id);
/* No unwanted entry of the allocation is left, or an attempt to see to that has failed. */
bool reconciler_has_withdrawn(const struct reconciler *reconciler, const char *allocation_id);
/* For an entry that is wanted. */
const struct registry_echo *reconciler_echo(const struct reconciler *reconciler, const char *id);
/* Why the registry cannot be used now, or NULL. */
const char *reconciler_outage(const struct reconciler *reconciler);

/* ---- Steps ---- */

enum registry_action {
    REGISTRY_LIST,         /* Every entry with its checks; a sidecar as an entry of its own. */
    REGISTRY_REGISTER,     /* `registration`, with its checks and its sidecar, in one write. */
    REGISTRY_READ,         /* The entry `id`. */
    REGISTRY_REPORT,       /* The result of `check`, which is in `registration`. */
    REGISTRY_REMOVE_CHECK, /* The check `id`. */
    REGISTRY_REMOVE,       /* The entry `id`. */
};

struct reconciled;

/* What it points at is good until the next call of the reconciler. */
struct registry_step {
    enum registry_action action;
    struct reconciled *subject; /* For reconciler_done. NULL for a listing. */
    const char *id;
    struct registration registration;
    const struct health_check *check;
};

enum registry_verdict {
    REGISTRY_DONE, /* Also when there was nothing to read or remove. */
    REGISTRY_REFUSED,
    REGISTRY_UNREACHABLE, /* It may or may not have happened. */
};

struct registry_outcome {
    enum registry_verdict verdict;
    const char *cause;                       /* Unless it is done. */
    const struct registration *entry;        /* Of a read; NULL if it is absent. */
    const struct registration_list *listing; /* Of a listing; NULL for "the same as the last one". */
};

bool reconciler_next(struct reconciler *reconciler, nanos now, struct registry_step *step);
void reconciler_done(struct reconciler *reconciler, struct reconciled *subject,
                     const struct registry_outcome *outcome, nanos now);
/* Whether the listing under way may be answered with "the same as the last one", if it is. */
bool reconciler_is_quiet(const struct reconciler *reconciler);
nanos reconciler_deadline(const struct reconciler *reconciler);
