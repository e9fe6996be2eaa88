/* The jobs that periodic and parameterized jobs give rise to. */
#pragma once

#include "base/zone.h"
#include "scheduler/job_operations.h"

enum {
    DISPATCH_PAYLOAD_MAX = 16 * 1024
};

struct dispatch {
    char *job_id;
    struct buf payload;
    struct strmap meta;
    char *id_prefix;
    char *idempotency_token;
};

extern const struct type type_dispatch;

/* Returns the child, or NULL. With a token that an earlier child has, returns that one and changes nothing.
 */
const struct listing *job_dispatch(struct transaction *tx, const struct listing *parent,
                                   const struct dispatch *dispatch, struct outcome *outcome,
                                   struct error *err);

/* When a periodic job was last due. Stored, so that a restart neither repeats a launch nor forgets one. */
struct launch {
    struct record record;
    char *namespace, *job_id;
    nanos time;
};

extern const struct table launches_table; /* by KEY(namespace, job id) */

/* Whether time launches it: it is periodic, enabled, not stopped, and not waiting to be dispatched. */
bool job_is_on_schedule(const struct job *job);
/* The earliest match of any of its expressions, or NANOS_NEVER. */
nanos periodic_next(const struct periodic *periodic, const struct zone *zone, nanos after);
/* It is in the past if a launch was missed; however many were, one makes up for them. */
nanos periodic_due(const struct state *state, const struct listing *parent, const struct zone *zone);

/* Launches a child now, whatever the schedule and prohibit_overlap say. */
int periodic_force(struct transaction *tx, const struct listing *parent, struct outcome *outcome,
                   struct error *err);
/* Carries out the launch that was due. With prohibit_overlap and a child that has not ended, it is skipped,
 * and the outcome has no evaluation. */
int periodic_launch(struct transaction *tx, const struct listing *parent, nanos due, struct outcome *outcome,
                    struct error *err);

/* Of the children that have not been collected. */
struct children_summary summarize_children(const struct state *state, const struct listing *parent);
/* The same; NULL if there is none. */
const struct listing *latest_child(const struct state *state, const struct listing *parent);
