#include "lifecycle/restart_policy.h"

static const struct field count_fields[] = {
    {"Attempts", NULL, &type_int, offsetof(struct restart_count, attempts)},
    {"IntervalBegan", NULL, &type_int, offsetof(struct restart_count, interval_began)},
    {0},
};
const struct type type_restart_count = STRUCT_TYPE(struct restart_count, count_fields);

/* Up to a quarter longer, so that tasks which failed together do not return together. */
static nanos with_jitter(nanos delay, struct random *random)
{
    return nanos_add(delay, (nanos)random_below(random, (uint64_t)MAX(delay, 0) / 4));
}

struct effect restart_decide(struct restart_count *count, const struct restart_policy *policy, nanos now,
                             struct random *random)
{
    if (!count->interval_began || now >= nanos_add(count->interval_began, policy->interval))
        *count = (struct restart_count){.interval_began = now};
    count->attempts++;

    if (count->attempts <= policy->attempts)
        return (struct effect){NOTE_RESTARTING, .duration = with_jitter(policy->delay, random),
                               .reason = REASON_WITHIN_POLICY};
    if (policy->mode == RESTART_MODE_DELAY)
        return (struct effect){NOTE_RESTARTING,
                               .duration = nanos_add(count->interval_began, policy->interval) - now,
                               .reason = REASON_INTERVAL_USED_UP};
    return (struct effect){NOTE_NOT_RESTARTING,
                           .reason = policy->attempts ? REASON_ATTEMPTS_USED_UP : REASON_NO_ATTEMPTS};
}
