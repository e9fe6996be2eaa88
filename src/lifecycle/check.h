/* A check's status, whether that is evidence, and when it is next probed.
 *
 * Either we probe it (check_schedule and check_record), or Consul does and we read its result
 * (check_observe). The caller keeps one timer for `due`. Times are monotonic. */
#pragma once

#include "base/random.h"
#include "model/registration.h"

/* What must survive a restart of the agent. */
struct check_state {
    enum health_status status;
    bool is_evidence; /* A probe of this run bears the status out. */
    bool has_passed;  /* In this run. */
    int64_t streak;   /* Results in a row that disagree with the status, short of their threshold. */
};

extern const struct type type_check_state;

struct check_machine {
    struct check_state state;
    enum health_status latest; /* The last result, whatever the thresholds made of it. */
    nanos due;                 /* The next probe; or for Consul's, the next time worth a fresh read. */

    nanos counts_from; /* Probes before this are extra. Consul's results before it may be an old run's. */
    nanos eager_since; /* 0 once it has passed. */
    nanos gap;
    bool was_seen_failing; /* In Consul's latest listing, so that a pass is news. An initial status is not
                              that. */
};

/* A new run of the task, or a new definition. It keeps the status, which is no longer evidence. */
void check_begin(struct check_machine *check, const struct health_definition *definition, nanos now);
/* Carries on with `state` as it is, after a restart of the agent. The next probe is at a random point of
 * the interval, so that checks stay spread. */
void check_resume(struct check_machine *check, const struct health_definition *definition, nanos now,
                  struct random *random);

/* Takes the result of a probe that started at `began`. False when it was an extra one, which counts
 * toward no limit. */
bool check_record(struct check_machine *check, const struct health_definition *definition,
                  enum health_status result, nanos began, nanos now, struct random *random);

/* How long after a task turns healthy Consul may still list it as critical. Each write restarts Consul's
 * timer, so a gap between probes can near two intervals. */
nanos check_time_to_settle(const struct health_definition *definition);

/* Whether a check that is added to the entry starts out passing: every check of ours there passes. `listed`
 * is NULL if the registry lacks the entry. */
bool check_joins_passing(const struct registration *listed);

/* The same as check_begin for a check that Consul runs. If Consul had it before the run started at
 * `run`, what it lists may be about the last process until it has had time for a whole new probe. */
void check_begin_observed(struct check_machine *check, const struct health_definition *definition, nanos run,
                          bool was_listed);
/* Takes what Consul listed in a read that started at `began`: NULL if it has no such check, or is
 * unreachable. */
void check_observe(struct check_machine *check, const struct health_check *listed, nanos began);
