/* What the files of this folder share. */
#pragma once

#include "explain/explain.h"

#include <inttypes.h>

/* It starts the last sentence of a finding, which ends in a command and so in no full stop. */
#define POINTER_TO_LOGS " To see its errors: "

enum {
    TOLD_IN_FULL_MAX = 8 /* Allocations, in an account of something larger. */
};

struct teller {
    const struct inquiry *inquiry;
    const struct state *state;
    struct account *account;
    enum concern ceiling; /* Lower while an allocation is told that has since been replaced. */
    bool is_unsettled;    /* Something is under way, so it is too early to say that all is well. */
};

struct roll {
    VEC_OF(const struct allocation *);
};

/* ---- teller.c ---- */

struct teller teller_start(const struct inquiry *inquiry, struct account *account, enum subject_kind kind,
                           const char *namespace, const char *id, const char *name);
/* Sorts and bounds everything, and says so if nothing is wrong. */
void teller_finish(struct teller *teller);

/* What a finding is about. Both may be NULL. */
struct about {
    const struct allocation *allocation;
    const char *topic;
};
#define IN_GENERAL ((struct about){0})

void add_finding(struct teller *teller, struct about about, enum concern severity, const char *code,
                 const char *format, ...) PRINTF(5, 6);
/* Once for each setting and value. `current` and `suggested` may be NULL. */
void advise(struct teller *teller, const char *setting, const char *current, const char *suggested,
            const char *format, ...) PRINTF(5, 6);
void admit_gap(struct teller *teller, const char *format, ...) PRINTF(2, 3);
/* Returns it, for more details. */
struct moment *add_moment(struct teller *teller, nanos time, enum moment_source source, const char *kind,
                          enum concern severity, const char *format, ...) PRINTF(6, 7);

/* ---- words.c: each result is passed on at once, as in clock_of(teller, time).text ---- */

struct phrase {
    char text[1024];
};

struct phrase phrase_of(const char *format, ...) PRINTF(1, 2);
/* "14:28:54", with the date if that is not today. */
struct phrase clock_of(const struct teller *teller, nanos time);
/* Something measured, to a precision that suits its size: "350ms", "2.4s", "1m12s". */
struct phrase length_of(nanos duration);
/* "once", "twice", "3 times" */
struct phrase times_of(int64_t count);
/* "1 node", "2 nodes" */
struct phrase count_of(int64_t count, const char *noun);
/* " of allocation 1a2b3c4d": with its job in a node's account, and nothing in its own. */
struct phrase of_allocation(const struct teller *teller, const struct allocation *allocation);
/* For a command that the reader may paste: " -namespace=prod" or nothing; and a name, quoted if need be. */
struct phrase namespace_flag(const char *namespace);
struct phrase argument_of(const char *word);
/* `check "alive"`; or for one that the job left unnamed, `the check of "web"`. */
struct phrase the_check(const char *name);
/* The heart of a check's output: "connection refused", "HTTP 503 Service Unavailable". */
struct phrase gist_of(const char *output);
/* One line, without a closing full stop. */
struct phrase clause_of(const char *message);
/* `Tags went from ["a"] to ["b"], and Port from 1 to 2` */
struct phrase changes_in_words(const struct field_changes *changes);
/* "a, b and c" */
struct phrase list_in_words(const struct strlist *items);
const char *registry_in_words(enum registry_place registry);
/* Half as much again, in whole seconds. */
nanos with_margin(nanos duration);

/* ---- history.c ---- */

struct past_event {
    nanos time;
    const char *type, *message;
    int64_t skipped;
    const struct task_event *whole; /* NULL for one that only the journal still has. */
};

struct task_history {
    VEC_OF(struct past_event); /* Oldest first. */
};

/* Release it with vec_clear. */
struct task_history task_history_of(const struct state *state, const struct allocation *allocation,
                                    const char *task);
struct cursor journals_of(const struct state *state, const struct allocation *allocation);
/* Its node had no room for some, so any of its journals may have gaps or be missing. */
bool has_lost_reasons(const struct state *state, const struct allocation *allocation);
/* The latest of that kind, or NULL. */
const struct reason *latest_reason(const struct journal *journal, enum reason_kind kind);
/* With the trimmed ones. Only for a kind that is a subject by itself. */
int64_t count_reasons(const struct journal *journal, enum reason_kind kind);
bool event_is_failure_to_start(const char *type);
bool event_is_pull(const struct past_event *event);
/* When the allocation ended, as near as is known; 0 if it has not. */
nanos end_of(const struct allocation *allocation);

/* ---- instances.c ---- */

/* Describes the journal's entry, live or not. Release `checks` with vec_clear. */
struct service_instance instance_of(const struct state *state, const struct journal *journal,
                                    const struct allocation *allocation);
/* Its registry's copy was repaired or held back so lately that the trouble may not be over. */
bool is_being_fought_over(const struct journal *journal, nanos now);

/* ---- The parts of an account ---- */

/* timeline.c. With a `service`, only what concerns that one. */
void tell_timeline(struct teller *teller, const struct allocation *allocation, const char *service);
void tell_scheduling(struct teller *teller, const struct allocation *allocation);
void tell_writes(struct teller *teller, const struct journal *journal);
/* spans.c */
void tell_spans(struct teller *teller, const struct allocation *allocation);
/* tasks.c */
/* Whether it is a main or prestart task that is yet to start, or to start again. */
bool task_is_due(const struct allocation *allocation, const char *task, const struct task_state *state);
void tell_tasks(struct teller *teller, const struct allocation *allocation);

/* checks.c */
/* Adds "check ... failed twice (...) after its 30s grace, ...", and advises. False if it is not on record. */
bool tell_check_restart(struct teller *teller, const struct allocation *allocation, const char *task,
                        nanos time, struct buf *out);
void tell_grace(struct teller *teller, const struct service_instance *instance,
                const struct instance_check *check);
/* Whether the reason opens a grace that can end in a restart; and when that ended or ends. */
bool starts_grace(const struct journal *journal, const struct reason *reason);
nanos end_of_grace(const struct journal *journal, const struct reason *began);
/* The longest that any run of the allocation's group took to pass that check (with NULL, any); or 0. */
nanos measured_startup(const struct teller *teller, const struct allocation *allocation, const char *check);

/* traffic.c and entries.c, for live instances. The second takes those of one service. */
void tell_instance(struct teller *teller, const struct service_instance *instance);
void tell_entries(struct teller *teller, const struct service_instance *instances, size_t count);
/* Both, for each service among them. Sorts them. */
void tell_services(struct teller *teller, struct service_instances *instances);

/* allocation.c */
/* Why the servers told it to stop, to follow "because". */
const char *stop_in_words(const struct teller *teller, const struct allocation *allocation);
/* Tells the troubles of the few that most need it, and leaves those first in the list. */
void tell_most_troubled(struct teller *teller, struct roll *allocations);
/* Sorts `more`. */
void allocations_add_newest_first(struct roll *list, struct roll *more);
/* The timelines of the list's first few. */
void tell_timelines(struct teller *teller, const struct roll *allocations, const char *service);

/* placement.c. With a `group`, only that one. False if nothing waits for a place. */
bool tell_placement(struct teller *teller, const struct listing *listing, const char *group);
struct phrase refusals_in_words(const struct placement_metrics *failure);
/* children.c */
void tell_parent(struct teller *teller, const struct listing *parent);
/* deployment.c */
void tell_deployments(struct teller *teller, const struct listing *listing);
/* The failed deployment that the job's present version is, or was rolled back from; or NULL. */
const struct deployment *standing_failure(const struct state *state, const struct listing *listing);

/* search.c */
bool inquiry_may_see(const struct inquiry *inquiry, const char *namespace);
/* Calls `visit` for each service of the group and of its tasks. */
void group_visit_services(const struct task_group *group,
                          void (*visit)(const struct service *service, void *context), void *context);
