/* What a `restart` block makes of one more failure. */
#pragma once

#include "lifecycle/life_step.h"

/* Stored. Zeroed, its interval begins with the first failure. */
struct restart_count {
    int64_t attempts;     /* Failures in this interval. */
    nanos interval_began; /* Monotonic. */
};

extern const struct type type_restart_count;

/* Counts the failure. Returns NOTE_RESTARTING with its delay, or NOTE_NOT_RESTARTING. */
struct effect restart_decide(struct restart_count *count, const struct restart_policy *policy, nanos now,
                             struct random *random);
