/* What users do to jobs and allocations. An unknown one is ERROR_NOT_FOUND. Each `outcome` starts zeroed. */
#pragma once

#include "scheduler/transaction.h"

struct job_registration {
    const struct job *job;                   /* Canonical and valid. It is copied. */
    const struct job_submission *submission; /* May be NULL. Only what a user gives is read. */
    bool enforce_index;                      /* A mismatch is ERROR_CONFLICT, in Nomad's words. */
    uint64_t job_modify_index;
    bool preserve_counts;
    bool from_server;      /* Only then may it name a parent, and carry what a dispatch gives. */
    int64_t eval_priority; /* 0 takes the job's. */
    enum evaluation_trigger trigger;
};

/* An unchanged job gets an evaluation, but no new version. */
int job_register(struct transaction *tx, const struct job_registration *registration, struct outcome *outcome,
                 struct error *err);

struct job_removal {
    const char *namespace, *id;
    bool purge;
    bool no_shutdown_delay;
    int64_t eval_priority;
};

int job_deregister(struct transaction *tx, const struct job_removal *removal, struct outcome *outcome,
                   struct error *err);

/* Submits an old version anew. `prior_version`, unless NULL, must be the current one. */
int job_revert(struct transaction *tx, const char *namespace, const char *id, uint64_t version,
               const uint64_t *prior_version, struct outcome *outcome, struct error *err);

int job_set_stable(struct transaction *tx, const char *namespace, const char *id, uint64_t version,
                   bool stable, struct error *err);

/* Of `event`, only count, message, error and meta are read. Without a count it only leaves a note. */
int job_scale(struct transaction *tx, const char *namespace, const char *id, const char *group,
              const struct scaling_event *event, struct outcome *outcome, struct error *err);

/* With `force_reschedule`, failed allocations are replaced now, whatever their policy says. */
int job_evaluate(struct transaction *tx, const char *namespace, const char *id, bool force_reschedule,
                 struct outcome *outcome, struct error *err);

/* Has it stopped, and replaced once it has ended. */
int allocation_stop(struct transaction *tx, const char *id, bool no_shutdown_delay, struct outcome *outcome,
                    struct error *err);

/* Deletes a job's listing and summary. The collector takes the rest. */
void job_unlist(struct transaction *tx, const struct listing *listing);

/* After records were lost: if the summary's job has no listing, makes one from its latest version. */
void job_relist(struct transaction *tx, const struct job_summary *summary);
/* After records were lost: counts the job's live allocations anew, and evaluates it if the count was off. */
void job_repair(struct transaction *tx, const struct listing *listing);
