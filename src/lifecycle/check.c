#include "lifecycle/check.h"

#include "model/registration_mark.h"

#define EAGER_GAP (200 * MILLISECOND)
#define EAGER_PERIOD (5 * SECOND)

#define AT(member) offsetof(struct check_state, member)
static const struct field state_fields[] = {
    {"Status", NULL, &type_health_status, AT(status)},
    {"IsEvidence", NULL, &type_bool, AT(is_evidence)},
    {"HasPassed", NULL, &type_bool, AT(has_passed)},
    {"Streak", NULL, &type_int, AT(streak)},
    {0},
};
#undef AT
const struct type type_check_state = STRUCT_TYPE(struct check_state, state_fields);

static nanos random_part(struct random *random, nanos duration)
{
    return (nanos)random_below(random, (uint64_t)duration);
}

static void forget_run(struct check_machine *check)
{
    *check = (struct check_machine){.state.status = check->state.status,
                                    .latest = check->state.status,
                                    .was_seen_failing = check->was_seen_failing};
}

void check_begin(struct check_machine *check, const struct health_definition *definition, nanos now)
{
    forget_run(check);
    check->due = check->eager_since = now;
    check->gap = EAGER_GAP;
    check->counts_from = nanos_add(now, definition->interval);
}

void check_resume(struct check_machine *check, const struct health_definition *definition, nanos now,
                  struct random *random)
{
    check->latest = check->state.status;
    check->counts_from = nanos_add(now, random_part(random, definition->interval));
    check->eager_since = check->state.has_passed ? 0 : now;
    check->gap = EAGER_GAP;
    check->due = check->eager_since ? now : check->counts_from;
}

/* As in Consul, a warning is a success: thresholds apply only on the way into and out of critical. */
static void apply_result(struct check_state *state, const struct health_definition *definition,
                         enum health_status result, bool counts)
{
    bool fails = result == HEALTH_CRITICAL;
    if (fails != (state->status == HEALTH_CRITICAL)) {
        int64_t threshold = fails ? definition->failures_before_critical : definition->success_before_passing;
        state->streak += counts;
        bool is_enough = counts ? state->streak >= threshold : !fails && threshold <= 1;
        if (!is_enough)
            return;
    }
    *state = (struct check_state){
        .status = result, .is_evidence = true, .has_passed = state->has_passed || result == HEALTH_PASSING};
}

bool check_record(struct check_machine *check, const struct health_definition *definition,
                  enum health_status result, nanos began, nanos now, struct random *random)
{
    nanos interval = definition->interval;
    bool ends_eagerness = check->eager_since && result == HEALTH_PASSING;
    bool counts = ends_eagerness || began >= check->counts_from;
    check->latest = result;
    apply_result(&check->state, definition, result, counts);

    if (ends_eagerness) {
        /* Tasks that started together would otherwise be probed together for ever. */
        check->eager_since = 0;
        check->counts_from = nanos_add(now, interval - random_part(random, interval / 2));
    } else if (counts) {
        check->counts_from = MAX(nanos_add(check->counts_from, interval), now);
    }

    check->due = check->counts_from;
    if (check->eager_since) {
        if (now - check->eager_since >= EAGER_PERIOD)
            check->gap = MIN(nanos_times(check->gap, 2), interval);
        check->due = MIN(check->due, nanos_add(now, check->gap));
    }
    return counts;
}

nanos check_time_to_settle(const struct health_definition *definition)
{
    int64_t intervals = MAX(definition->success_before_passing, 1) + 1;
    return nanos_add(nanos_times(definition->interval, intervals), definition->timeout);
}

bool check_joins_passing(const struct registration *listed)
{
    if (listed)
        vec_each (check, &listed->checks)
            if (check->status != HEALTH_PASSING && registration_owns_check(listed->id, check->id))
                return false;
    return listed != NULL;
}

void check_begin_observed(struct check_machine *check, const struct health_definition *definition, nanos run,
                          bool was_listed)
{
    forget_run(check);
    if (was_listed)
        check->counts_from = nanos_add(nanos_add(run, definition->interval), definition->timeout);
    check->due = was_listed ? check->counts_from : NANOS_NEVER;
}

void check_observe(struct check_machine *check, const struct health_check *listed, nanos began)
{
    struct check_state *state = &check->state;
    if (!listed) {
        state->is_evidence = false;
        return;
    }
    /* Consul lists a check with no output until it has probed it, and again after its own restart. */
    bool was_probed = !text_is_empty(listed->output);
    bool has_recovered = was_probed && listed->status == HEALTH_PASSING && check->was_seen_failing;
    check->was_seen_failing = listed->status != HEALTH_PASSING;
    if (has_recovered || began >= check->counts_from) {
        check->counts_from = 0;
        check->due = NANOS_NEVER;
    }
    state->status = check->latest = listed->status;
    state->is_evidence = was_probed && check->counts_from == 0;
    state->has_passed |= state->is_evidence && state->status == HEALTH_PASSING;
}
