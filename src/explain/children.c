/* A periodic or parameterized job, whose story is that of the jobs it launches. */
#include "explain/teller.h"

#include "scheduler/children.h"

static struct phrase schedule_in_words(const struct teller *teller, const struct job *job)
{
    if (job->parameterized)
        return phrase_of("it launches a job for each dispatch");
    if (!job_is_on_schedule(job))
        return phrase_of("its periodic block has enabled = false");
    nanos next = teller->inquiry->next_launch;
    return next ? phrase_of("it launches a job on a schedule, next at %s", clock_of(teller, next).text)
                : phrase_of("it launches jobs on a schedule, which has no further time");
}

static bool has_failed(const struct state *state, const struct listing *child)
{
    cursor_each (allocation, struct allocation, state_job_allocations(state, child->namespace, child->id))
        if (allocation->client_status >= CLIENT_FAILED && text_is_empty(allocation->next_allocation))
            return true;
    return false;
}

static bool is_blocked(const struct state *state, const struct listing *child)
{
    cursor_each (open, struct evaluation, state_open_evaluations(state, child->namespace, child->id))
        if (open->status == EVALUATION_BLOCKED)
            return true;
    return false;
}

static void tell_latest(struct teller *teller, const struct listing *child)
{
    const char *trouble = child->job->stop                   ? NULL
                          : is_blocked(teller->state, child) ? "cannot be placed"
                          : has_failed(teller->state, child) ? "has failed"
                                                             : NULL;
    const char *state = child->job->stop               ? "was stopped"
                        : child->status == JOB_DEAD    ? "has finished"
                        : child->status == JOB_RUNNING ? "is running"
                                                       : "is pending";
    add_finding(teller, IN_GENERAL, trouble ? CONCERN_PROBLEM : CONCERN_OK, "latest-launch",
                "The latest launch, at %s, %s. For its story: muster why%s job %s",
                clock_of(teller, child->job->submit_time).text, text_or(trouble, state),
                namespace_flag(child->namespace).text, argument_of(child->id).text);
}

void tell_parent(struct teller *teller, const struct listing *parent)
{
    struct children_summary children = summarize_children(teller->state, parent);
    const struct listing *latest = latest_child(teller->state, parent);
    struct phrase tally =
        phrase_of("Launches on record: %" PRId64 " pending, %" PRId64 " running and %" PRId64 " ended.",
                  children.pending, children.running, children.dead);
    teller->is_unsettled = true; /* Only one of its children is looked at. */
    add_finding(teller, IN_GENERAL, CONCERN_OK, "parent", "Job \"%s\" runs nothing itself: %s. %s",
                parent->id, schedule_in_words(teller, parent->job).text,
                latest ? tally.text : "No launch is on record.");
    if (latest)
        tell_latest(teller, latest);
    if (parent->job->periodic && parent->job->periodic->prohibit_overlap &&
        children.pending + children.running > 0)
        add_finding(teller, IN_GENERAL, CONCERN_NOTE, "overlap",
                    "It has prohibit_overlap, so launches are skipped until the earlier ones have ended.");
}
