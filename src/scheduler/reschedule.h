/* When a failed allocation is replaced, by its group's `reschedule` block and its own past. */
#pragma once

#include "model/allocation.h"
#include "model/job_policy.h"

/* How long after the failure. NANOS_NEVER when no attempt is left. */
nanos reschedule_delay(const struct reschedule_policy *policy, const struct reschedule_tracker *past,
                       nanos failed_at);

/* The past of the allocation that replaces `failed` now. The caller owns it. */
struct reschedule_tracker *reschedule_track(const struct reschedule_policy *policy,
                                            const struct allocation *failed, nanos now);
