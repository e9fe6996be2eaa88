#include "lifecycle/check_restart.h"

static nanos end_of_grace(const struct check_role *role)
{
    return nanos_add(role->run, role->restart_grace);
}

static bool is_unhealthy(const struct check_role *role, enum health_status status)
{
    return status < (role->restart_ignores_warnings ? HEALTH_WARNING : HEALTH_PASSING);
}

static bool is_counting(const struct restart_watch *watch, const struct check_role *role)
{
    return role->restart_limit > 0 && role->run_is_whole && !watch->has_fired && watch->unhealthy_since;
}

nanos restart_watch_deadline(const struct restart_watch *watch, const struct check_role *role, nanos interval)
{
    if (!is_counting(watch, role) || watch->awaits_opinion)
        return NANOS_NEVER;
    nanos from = MAX(watch->unhealthy_since, end_of_grace(role));
    return MAX(nanos_add(from, nanos_times(interval, role->restart_limit - 1)), watch->not_before);
}

enum restart_action restart_watch_step(struct restart_watch *watch, const struct restart_reading *reading)
{
    const struct check_role *role = reading->role;
    const struct check_machine *check = reading->check;
    if (role->restart_limit <= 0 || !check->state.is_evidence ||
        !is_unhealthy(role, MAX(check->state.status, check->latest))) {
        watch->unhealthy_since = 0;
        return RESTART_NOTHING;
    }
    if (!watch->unhealthy_since)
        watch->unhealthy_since = reading->now;
    if (reading->began < restart_watch_deadline(watch, role, reading->definition->interval))
        return RESTART_NOTHING;

    /* By then Consul has surely probed since the grace ended, and its word is final. */
    nanos settled = nanos_add(end_of_grace(role), check_time_to_settle(reading->definition));
    if (reading->is_consuls && reading->began < settled) {
        watch->not_before = settled;
        watch->awaits_opinion = true;
        return RESTART_ASK_OPINION;
    }
    watch->has_fired = true;
    return RESTART_NOW;
}

enum restart_action restart_watch_hear(struct restart_watch *watch, const struct check_role *role,
                                       enum health_status opinion)
{
    bool agrees = watch->awaits_opinion && is_counting(watch, role) && is_unhealthy(role, opinion);
    watch->awaits_opinion = false;
    watch->has_fired |= agrees;
    return agrees ? RESTART_NOW : RESTART_NOTHING;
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
