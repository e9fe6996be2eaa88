/* Takes the place of a version of a job whose record is damaged, so that what refers to it lives on.
 *
 * Nodes have their own copies, and keep running them. A stand-in knows little more than names, so it is
 * never sent to a node and nothing is placed from it. The job's next submission takes over. */
#pragma once

#include "model/allocation.h"
#include "model/job.h"

#define JOB_IS_DAMAGED \
    "the stored record of this version of the job is damaged. Its tasks run on; submit the job again"

/* `earlier` is the latest readable version before it. `allocation` gives it a group. Either may be NULL.
 * The caller gets the only reference. */
struct job *job_stand_in(const char *namespace, const char *id, uint64_t job_index, const struct job *earlier,
                         const struct allocation *allocation);
