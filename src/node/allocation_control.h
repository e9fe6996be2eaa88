/* What a user may ask of a running allocation. With no task's name, it is asked of each that runs. */
#pragma once

#include "node/allocation_runner.h"

/* Both return once the restart is under way. It uses up no restart attempt. */
int allocation_restart(struct allocation_runner *runner, const char *name, struct error *err);
/* Stops every task, and goes through the lifecycle again, with the tasks that had finished. */
int allocation_restart_all(struct allocation_runner *runner, struct error *err);

/* `signal` is a name such as "SIGHUP". */
int allocation_signal(struct allocation_runner *runner, const char *name, const char *signal,
                      struct error *err);
