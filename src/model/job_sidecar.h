/* The tasks, ports and exposed paths that a group's Connect services need. */
#pragma once

#include "model/job_group.h"

/* Part of job_canonicalize. The group's services have their names and defaults by now. A task that it
 * adds still has gaps. */
void group_add_sidecars(struct task_group *group);
