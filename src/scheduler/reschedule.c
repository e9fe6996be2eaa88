#include "scheduler/reschedule.h"

enum {
    UNLIMITED_EVENTS_KEPT = 5
};

/* The delay of the last attempt but `back`, or 0. */
static nanos earlier_delay(const struct reschedule_tracker *past, size_t back)
{
    return past->events.len > back ? past->events.items[past->events.len - 1 - back].delay : 0;
}

static nanos next_delay(const struct reschedule_policy *policy, const struct reschedule_tracker *past,
                        nanos failed_at)
{
    if (!past || past->events.len == 0 || policy->delay_function == DELAY_CONSTANT)
        return policy->delay;
    nanos last = earlier_delay(past, 0), before_last = earlier_delay(past, 1);
    /* A drop in the series is where it last started over. */
    nanos delay = policy->delay_function == DELAY_EXPONENTIAL
                      ? nanos_times(last, 2)
                      : nanos_add(last, before_last <= last ? before_last : 0);
    if (policy->max_delay <= 0 || delay <= policy->max_delay)
        return MAX(delay, policy->delay);
    bool ran_long = failed_at - past->events.items[past->events.len - 1].time > policy->max_delay;
    return ran_long ? policy->delay : policy->max_delay;
}

nanos reschedule_delay(const struct reschedule_policy *policy, const struct reschedule_tracker *past,
                       nanos failed_at)
{
    int64_t attempts = 0;
    if (past)
        vec_each (event, &past->events)
            attempts += failed_at - event->time < policy->interval;
    return policy->unlimited || attempts < policy->attempts ? next_delay(policy, past, failed_at)
                                                            : NANOS_NEVER;
}

struct reschedule_tracker *reschedule_track(const struct reschedule_policy *policy,
                                            const struct allocation *failed, nanos now)
{
    struct reschedule_tracker *tracker = NEW(struct reschedule_tracker);
    const struct reschedule_tracker *past = failed->reschedule_tracker;
    for (size_t at = 0; past && at < past->events.len; at++) {
        const struct reschedule_event *event = &past->events.items[at];
        if (policy->unlimited ? past->events.len - at <= UNLIMITED_EVENTS_KEPT
                              : now - event->time <= policy->interval)
            *vec_add(&tracker->events) =
                (struct reschedule_event){event->time, text_dup(event->previous_allocation),
                                          text_dup(event->previous_node), event->delay};
    }
    *vec_add(&tracker->events) = (struct reschedule_event){
        now, text_dup(failed->id), text_dup(failed->node_id), next_delay(policy, past, failed->modify_time)};
    return tracker;
}
