/* Lets a user see all of a job's mistakes at once, and not its misspellings first and its broken rules next.
 */
#pragma once

#include "model/job_origin.h"

/* `job` is what fitted of an HCL file that had the errors in `diagnostics`, and is made canonical. Adds the
 * errors of job_validate, but for those that may only follow from the others. */
void job_judge_remains(struct job *job, const struct job_origin *origin, struct diagnostics *diagnostics);
