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
    nanos not_before;      /* Set by a second opinion. */
    bool awaits_opinion;
    bool has_fired;
};

enum restart_action {
    RESTART_NOTHING,
    /* Consul's latest result may date from inside the grace, when the task had every right to fail. Probe
     * it once from here, and hand the result to restart_watch_hear. */
    RESTART_ASK_OPINION,
    RESTART_NOW, /* Once a run. */
};

struct restart_reading {
    const struct check_role *role;
    const struct health_definition *definition;
    const struct check_machine *check;
    bool is_consuls; /* So nobody knows when the probe behind it ran. */
    nanos began, now;
};

/* NANOS_NEVER while no reading is awaited. */
nanos restart_watch_deadline(const struct restart_watch *watch, const struct check_role *role,
                             nanos interval);

/* Call it after each reading. */
enum restart_action restart_watch_step(struct restart_watch *watch, const struct restart_reading *reading);
enum restart_action restart_watch_hear(struct restart_watch *watch, const struct check_role *role,
                                       enum health_status opinion);

/* It has yet to pass, and is not held against the task so far. */
bool check_is_starting(const struct check_state *state, const struct check_role *role, nanos now);
/* Its on_update lets a deployment go on. */
bool check_is_acceptable(const struct check_state *state, const struct check_role *role);
