/* Feeds lifecycle/readiness.h with an allocation's tasks and checks, and explains its verdict. */
#pragma once

#include "node/allocation_runner.h"

/* Returns when it must be called again, unless something changes first. */
nanos allocation_health_judge(struct allocation_runner *runner);
/* After an update in place: a new deployment wants a new verdict. */
void allocation_health_update(struct allocation_runner *runner);
void allocation_health_restore(struct allocation_runner *runner, bool is_same_boot);
