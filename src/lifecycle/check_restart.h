/* check_restart: when a check that stays unhealthy restarts its task.
 *
 * The restart is due once the check has been unhealthy without a break for (limit - 1) intervals,
 * counted from no earlier than the end of grace. It takes a reading that began at that time or later,
 * so the caller's timer only asks for a fresh one. Times are monotonic. */
#pragma once

#include "lifecycle/check.h"
#include "model/registration_wanted.h"

/* Zero it for each new run. */
struct restart_watch {
    nanos unhealthy_since; /* 0 while it is not known to be unhealthy. */
    bool has_fired;
};

/* NANOS_NEVER while no restart is awaited. */
nanos restart_watch_deadline(const struct restart_watch *watch, const struct check_role *role,
                             nanos interval);

/* Call it after each reading, which began at `began`. True, once a run, when the task must restart. */
bool restart_watch_step(struct restart_watch *watch, const struct check_role *role, nanos interval,
                        const struct check_machine *check, nanos began, nanos now);

/* It has yet to pass, and is not held against the task so far. */
bool check_is_starting(const struct check_state *state, const struct check_role *role, nanos now);
/* Its on_update lets a deployment go on. */
bool check_is_acceptable(const struct check_state *state, const struct check_role *role);
