#include "lifecycle/check_restart.h"

static nanos end_of_grace(const struct check_role *role)
{
    return nanos_add(role->run, role->restart_grace);
}

nanos restart_watch_deadline(const struct restart_watch *watch, const struct check_role *role, nanos interval)
{
    if (role->restart_limit <= 0 || !role->run_is_whole || watch->has_fired || !watch->unhealthy_since)
        return NANOS_NEVER;
    return nanos_add(MAX(watch->unhealthy_since, end_of_grace(role)),
                     nanos_times(interval, role->restart_limit - 1));
}

bool restart_watch_step(struct restart_watch *watch, const struct check_role *role, nanos interval,
                        const struct check_machine *check, nanos began, nanos now)
{
    enum health_status least_healthy = role->restart_ignores_warnings ? HEALTH_WARNING : HEALTH_PASSING;
    bool is_unhealthy = check->state.is_evidence && MAX(check->state.status, check->latest) < least_healthy;
    if (!is_unhealthy || role->restart_limit <= 0) {
        watch->unhealthy_since = 0;
        return false;
    }
    if (!watch->unhealthy_since)
        watch->unhealthy_since = now;
    if (began < restart_watch_deadline(watch, role, interval))
        return false;
    watch->has_fired = true;
    return true;
}

bool check_is_starting(const struct check_state *state, const struct check_role *role, nanos now)
{
    return !state->has_passed && (!state->is_evidence || !role->run_is_whole || now < end_of_grace(role));
}

bool check_is_acceptable(const struct check_state *state, const struct check_role *role)
{
    switch (role->on_update) {
    case ON_UPDATE_REQUIRE_HEALTHY:
        return state->is_evidence && state->status == HEALTH_PASSING;
    case ON_UPDATE_IGNORE_WARNINGS:
        return state->is_evidence && state->status != HEALTH_CRITICAL;
    case ON_UPDATE_IGNORE:
        return true;
    }
    abort();
}
