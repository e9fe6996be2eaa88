/* Reading the records back. */
#include "explain/teller.h"

struct task_history task_history_of(const struct state *state, const struct allocation *allocation,
                                    const char *task)
{
    struct task_history history = {0};
    const struct task_state *latest = map_find(&allocation->task_states, task);
    const struct journal *older = state_get(state, &journals_table, KEY(allocation->id, ""));
    if (!latest)
        return history;
    if (older)
        vec_each (reason, &older->reasons) {
            /* The journal may be a report ahead of the task's state. */
            bool is_repeated = false;
            vec_each (event, &latest->events)
                is_repeated |= event->time == reason->time && text_equal(event->type, reason->event);
            if (!is_repeated && text_equal(reason->task, task))
                vec_push(&history, (struct past_event){reason->time, text_or_empty(reason->event),
                                                       text_or_empty(reason->text), reason->skipped});
        }
    vec_each (event, &latest->events)
        vec_push(&history, (struct past_event){event->time, text_or_empty(event->type),
                                               text_or_empty(event->display_message), 0, event});
    return history;
}

struct cursor journals_of(const struct state *state, const struct allocation *allocation)
{
    return state_find(state, &journals_table, BY_KEY, KEY(allocation->id));
}

bool has_lost_reasons(const struct state *state, const struct allocation *allocation)
{
    const struct journal *own = state_get(state, &journals_table, KEY(allocation->id, ""));
    return own && own->has_lost_subjects;
}

const struct reason *latest_reason(const struct journal *journal, enum reason_kind kind)
{
    for (size_t at = journal->reasons.len; at-- > 0;)
        if (journal->reasons.items[at].kind == kind)
            return &journal->reasons.items[at];
    return NULL;
}

int64_t count_reasons(const struct journal *journal, enum reason_kind kind)
{
    int64_t count = 0;
    vec_each (reason, &journal->reasons)
        if (reason->kind == kind)
            count += 1 + reason->skipped;
    return count;
}

bool event_is_failure_to_start(const char *type)
{
    return text_equal(type, "Driver Failure") || text_equal(type, "Setup Failure") ||
           text_equal(type, "Failed Artifact Download") || text_equal(type, "Failed Validation") ||
           text_equal(type, "Failed Restoring Task");
}

bool event_is_pull(const struct past_event *event)
{
    return text_equal(event->type, "Driver") &&
           (text_equal(event->message, "Downloading image") || text_equal(event->message, "Loading image"));
}

nanos end_of(const struct allocation *allocation)
{
    if (!allocation_has_ended(allocation))
        return 0;
    if (allocation->client_status == CLIENT_LOST && allocation->stopped_at)
        return allocation->stopped_at;
    nanos end = 0;
    vec_each (task, &allocation->task_states)
        end = MAX(end, task->value.finished_at);
    return end ? end : allocation->modify_time;
}
