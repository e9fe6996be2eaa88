/* What an edit does to a job's services, by the same function that nodes register them with. */
#pragma once

#include "scheduler/run.h"

/* Fills the plan's `catalog` and `catalog_warnings`, after a dry run. */
void plan_catalog(struct run *run, struct job_plan *plan);
