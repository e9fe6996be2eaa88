/* Grace, start-up times, and restarts by check_restart. */
#include "explain/teller.h"

enum {
    JOURNALS_MEASURED_MAX = 500
};

/* Each is converted from the monotonic clock by itself. */
#define SAME_RUN (50 * MILLISECOND)

static bool is_same_run(const struct reason *a, const struct reason *b)
{
    return a->watch && b->watch && llabs(a->watch->run - b->watch->run) < SAME_RUN;
}

bool starts_grace(const struct journal *journal, const struct reason *reason)
{
    if (reason->kind != REASON_CHECK_BEGAN || !reason->watch || !reason->watch->run ||
        reason->watch->limit <= 0)
        return false;
    for (const struct reason *earlier = journal->reasons.items; earlier < reason; earlier++)
        if (reasons_share_subject(earlier, reason) && is_same_run(earlier, reason))
            return false;
    return reason->time < nanos_add(reason->watch->run, reason->watch->grace);
}

nanos end_of_grace(const struct journal *journal, const struct reason *began)
{
    nanos end = nanos_add(began->watch->run, began->watch->grace);
    for (const struct reason *later = began + 1; later < journal->reasons.items + journal->reasons.len;
         later++)
        if (later->kind == REASON_WITHDRAWN ||
            (reasons_share_subject(later, began) && !is_same_run(later, began)))
            return MIN(end, later->time);
    return end;
}

nanos measured_startup(const struct teller *teller, const struct allocation *allocation, const char *check)
{
    nanos longest = 0;
    size_t seen = 0;
    struct key job = KEY(allocation->namespace, allocation->job_id);
    cursor_each (journal, struct journal, state_find(teller->state, &journals_table, JOURNALS_BY_JOB, job)) {
        if (++seen > JOURNALS_MEASURED_MAX)
            break;
        const struct allocation *other = state_allocation(teller->state, journal->allocation_id);
        if (other && text_equal(other->task_group, allocation->task_group))
            vec_each (reason, &journal->reasons)
                if (!check || text_equal(reason->check, check))
                    longest = MAX(longest, reason->startup);
    }
    return longest;
}

static void advise_longer_grace(struct teller *teller, const char *check, nanos grace, nanos startup)
{
    struct time_text current = duration_text(grace), suggested = duration_text(with_margin(startup));
    advise(teller, "check_restart.grace", current.text, suggested.text,
           "Raise check_restart's grace for %s from %s to %s: the task has been measured to take "
           "%s to pass it.",
           the_check(check).text, current.text, suggested.text, length_of(startup).text);
}

static void advise_on_restart(struct teller *teller, const struct allocation *allocation,
                              const struct reason *restart)
{
    const struct watch_terms *watch = restart->watch;
    const char *check = text_or_empty(restart->check);
    if (watch->had_passed && watch->limit == 1)
        advise(teller, "check_restart.limit", "1", "3",
               "One failure of %s restarts the task. Raise check_restart's limit to ride out a "
               "short lapse.",
               the_check(check).text);
    if (watch->had_passed)
        return;
    nanos startup = measured_startup(teller, allocation, restart->check);
    if (startup > watch->grace)
        advise_longer_grace(teller, check, watch->grace, startup);
    else if (!startup)
        advise(teller, "check_restart.grace", duration_text(watch->grace).text, NULL,
               "%s has never been seen to pass. If the task needs more than %s to start, raise "
               "check_restart's grace; otherwise see that it listens on the check's port and address.",
               the_check(check).text, length_of(restart->time - watch->run).text);
}

bool tell_check_restart(struct teller *teller, const struct allocation *allocation, const char *task,
                        nanos time, struct buf *out)
{
    const struct reason *restart = NULL;
    cursor_each (journal, struct journal, journals_of(teller->state, allocation))
        vec_each (reason, &journal->reasons)
            if (reason->kind == REASON_CHECK_RESTART && reason->watch &&
                llabs(time - reason->time) < MINUTE && text_equal(text_or(reason->task, task), task) &&
                (!restart || llabs(time - reason->time) < llabs(time - restart->time)))
                restart = reason;
    if (!restart)
        return false;

    const struct watch_terms *watch = restart->watch;
    buf_printf(out, "%s%s %s %s (%s)", the_check(restart->check).text,
               watch->had_passed ? ", which had been passing," : "",
               restart->status == HEALTH_WARNING ? "gave a warning" : "failed", times_of(watch->limit).text,
               gist_of(restart->text).text);
    nanos grace_end = nanos_add(watch->run, watch->grace);
    if (watch->had_passed && watch->failing_since > grace_end)
        buf_printf(out, " from %s on", clock_of(teller, watch->failing_since).text);
    else
        buf_printf(out, " after its %s grace, which ran from %s to %s", duration_text(watch->grace).text,
                   clock_of(teller, watch->run).text, clock_of(teller, grace_end).text);
    advise_on_restart(teller, allocation, restart);
    return true;
}

/* What went before the first run of a check's tasks, if it took long enough to wonder about. */
static struct phrase lead_up_to(const struct teller *teller, const struct allocation *allocation, nanos run)
{
    nanos received = 0;
    bool pulled = false;
    vec_each (task, &allocation->task_states) {
        AUTO(free_vec) struct task_history history = task_history_of(teller->state, allocation, task->key);
        vec_each (event, &history) {
            if (event->time < run && text_equal(event->type, "Restarting"))
                return phrase_of("%s", "");
            received = text_equal(event->type, "Received") ? event->time : received;
            pulled |= event->time < run && event_is_pull(event);
        }
    }
    if (!received || run - received < SECOND)
        return phrase_of("%s", "");
    return phrase_of(" The %s before the start%s used none of it.", length_of(run - received).text,
                     pulled ? ", in which the image was pulled," : "");
}

void tell_grace(struct teller *teller, const struct service_instance *instance,
                const struct instance_check *check)
{
    const struct watch_terms *watch = check->began ? check->began->watch : NULL;
    if (!watch || !watch->run)
        return;
    const struct allocation *allocation = instance->allocation;
    struct about about = {allocation, check->name};
    nanos startup = check->first_pass ? check->first_pass->startup : 0;
    struct phrase passed = startup
                               ? phrase_of(" It first passed %s after the start.", length_of(startup).text)
                               : phrase_of("%s", "");
    if (watch->limit <= 0) {
        add_finding(teller, about, CONCERN_OK, "no-restart-limit",
                    "%s%s has a %s grace but no limit, so it never restarts its task.%s",
                    the_check(check->name).text, of_allocation(teller, allocation).text,
                    duration_text(watch->grace).text, passed.text);
        advise(teller, "check_restart.limit", "0", "3",
               "Give the check_restart of %s a limit, if a failing check is meant to restart the "
               "task.",
               the_check(check->name).text);
        return;
    }
    nanos end = nanos_add(watch->run, watch->grace);
    add_finding(
        teller, about, CONCERN_OK, "grace", "The %s grace of %s%s %s from the task's start at %s to %s.%s%s",
        duration_text(watch->grace).text, the_check(check->name).text, of_allocation(teller, allocation).text,
        end > teller->inquiry->now ? "runs" : "ran", clock_of(teller, watch->run).text,
        clock_of(teller, end).text, passed.text, lead_up_to(teller, allocation, watch->run).text);
    if (startup > watch->grace)
        advise_longer_grace(teller, check->name, watch->grace,
                            measured_startup(teller, allocation, check->name));
}
