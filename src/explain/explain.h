/* Turns the servers' records into an account of a job, an allocation, a service or a node.
 *
 * It says only what the records show, and says where they have been trimmed. The work grows with the number
 * of allocations concerned, but only a few of them are told in full. */
#pragma once

#include "explain/account.h"
#include "state/workload_tables.h"

struct inquiry {
    const struct state *state; /* With the workload's tables and the catalog's. */
    nanos now;
    int64_t utc_offset; /* Seconds east, for times in sentences. */
    bool has_offset;    /* Otherwise they say "UTC". */
    bool may_see_nodes;
    /* Whether the jobs of that namespace may be told of. NULL allows all. */
    bool (*may_see)(const void *context, const char *namespace);
    const void *context;
    nanos next_launch; /* Of a periodic job, since a time zone is read from disk; or 0. */
};

/* Each fills a zeroed account. */
void explain_job(const struct inquiry *inquiry, const struct listing *listing, struct account *out);
void explain_allocation(const struct inquiry *inquiry, const struct allocation *allocation,
                        struct account *out);
void explain_node(const struct inquiry *inquiry, const struct node *node, struct account *out);
/* False when no job declares it, and nothing of it is on record. */
bool explain_service(const struct inquiry *inquiry, const char *namespace, const char *name,
                     struct account *out);

/* Adds the instances of live allocations that a search of journals_table stands for. */
void find_instances(const struct state *state, struct cursor journals, struct service_instances *out);

struct subject_match {
    struct subject_name subject;
    bool is_exact;
};

struct subject_matches {
    VEC_OF(struct subject_match);
};

extern const struct type type_subject_matches;
DEFINE_CLEAR(subject_matches_clear, struct subject_matches, type_subject_matches)

/* What a name, or the start of a name or an ID, may stand for: a few of each kind, in the order of the
 * kinds. `namespace` may be "*". With `similar`, also names of which it may be a misspelling. */
void find_subjects(const struct inquiry *inquiry, const char *namespace, const char *name, bool similar,
                   struct subject_matches *out);
