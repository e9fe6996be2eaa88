/* What users and time do to deployments. An unknown one is ERROR_NOT_FOUND, and one that has ended
 * ERROR_INVALID. Each `outcome` starts zeroed. */
#pragma once

#include "scheduler/transaction.h"

/* `groups` is NULL for all. Their canaries must be healthy. */
int deployment_promote(struct transaction *tx, const char *id, const struct strlist *groups,
                       struct outcome *outcome, struct error *err);
/* Resuming starts the progress deadlines anew. */
int deployment_pause(struct transaction *tx, const char *id, bool pause, struct outcome *outcome,
                     struct error *err);
/* Reverts the job if the deployment has auto_revert. */
int deployment_fail(struct transaction *tx, const char *id, struct outcome *outcome, struct error *err);
/* For `health_check = "manual"`. Any unhealthy allocation fails the deployment. */
int deployment_set_health(struct transaction *tx, const char *id, const struct strlist *healthy,
                          const struct strlist *unhealthy, struct outcome *outcome, struct error *err);

/* The rest is for the scheduler. */

/* Makes the move that deployment_next_move names. */
void deployment_advance(struct transaction *tx, const struct deployment *deployment);
#define DEPLOYMENT_JOB_STOPPED "Cancelled because job is stopped"
#define DEPLOYMENT_SUPERSEDED "Cancelled due to newer version of job"
/* Cancels the job's deployment, if one is active. */
void deployment_cancel(struct transaction *tx, const struct listing *listing, const char *description);
/* Sets the description of one that runs. */
void deployment_describe(struct deployment *deployment);
/* Wakes the job if its deployment was waiting for a change to this allocation. */
void deployment_notice(struct transaction *tx, const struct allocation *allocation);
