/* An allocation's history as stretches of time, for drawing. */
#include "explain/teller.h"

#include "base/dict.h"

/* One row of the drawing. Its strings are borrowed. */
struct lane {
    struct teller *teller;
    const char *kind, *task, *service, *check, *check_id;
    size_t open; /* Its latest span's position plus one, while that lasts; otherwise 0. */
};

/* With a NULL state, the lane is empty from then on. Across a gap, nobody knows what it was. */
static void turn(struct lane *lane, nanos time, const char *state, const char *text, bool follows_gap)
{
    struct account *account = lane->teller->account;
    struct stretch *open = lane->open ? &account->spans.items[lane->open - 1] : NULL;
    if (open && follows_gap)
        text_set(&open->state, "trimmed");
    if (open && text_equal(open->state, state))
        return;
    if (open)
        open->end = MAX(time, open->start);
    lane->open = 0;
    if (!state)
        return;
    vec_push(&account->spans,
             (struct stretch){text_dup(lane->kind), text_dup(state), time, 0, text_dup(lane->task),
                              text_dup(lane->service), text_dup(lane->check), text_dup(lane->check_id),
                              text_dup(text)});
    lane->open = account->spans.len;
}

static void close_lane(struct lane *lane, const struct allocation *allocation)
{
    if (end_of(allocation))
        turn(lane, end_of(allocation), NULL, NULL, false);
}

/* False for an event that changes nothing. */
static bool phase_after(const struct past_event *event, const char **phase)
{
    static const struct {
        const char *type, *phase;
    } phases[] = {
        {"Received", "waiting"}, {"Task Setup", "preparing"},      {"Downloading Artifacts", "preparing"},
        {"Started", "running"},  {"Restart Signaled", "stopping"}, {"Waiting for shutdown delay", "stopping"},
        {"Killing", "stopping"}, {"Restarting", "restart-delay"},  {"Terminated", "stopping"},
        {"Killed", NULL},        {"Not Restarting", NULL},
    };
    *phase = event_is_pull(event) ? "pulling" : NULL;
    for (size_t at = 0; at < ARRAY_LEN(phases); at++)
        if (text_equal(event->type, phases[at].type)) {
            *phase = phases[at].phase;
            return true;
        }
    return *phase || event_is_failure_to_start(event->type);
}

static void draw_task(struct teller *teller, const struct allocation *allocation, const char *name,
                      const struct task_state *state)
{
    AUTO(free_vec) struct task_history history = task_history_of(teller->state, allocation, name);
    struct lane lane = {teller, "task", name};
    vec_each (event, &history) {
        const char *phase;
        if (event->skipped && event > history.items)
            turn(&lane, event[-1].time, "trimmed", NULL, false);
        /* A task that had finished may be run again on request, much later. */
        bool had_finished = text_equal(event->type, "Terminated") &&
                            event + 1 < history.items + history.len &&
                            text_equal(event[1].type, "Restart Signaled");
        if (phase_after(event, &phase))
            turn(&lane, event->time, had_finished ? NULL : phase, event->message, false);
    }
    if (state->state == TASK_DEAD && state->finished_at)
        turn(&lane, state->finished_at, NULL, NULL, false);
    close_lane(&lane, allocation);
}

static void draw_check(struct teller *teller, const struct allocation *allocation,
                       const struct journal *journal, const struct reason *first)
{
    struct lane lane = {teller, "check", journal->task, journal->service, first->check, first->check_id};
    vec_each (reason, &journal->reasons) {
        bool is_its = text_equal(reason->check_id, first->check_id);
        if (reason->kind == REASON_WITHDRAWN || (is_its && reason->kind == REASON_CHECK_REMOVED))
            turn(&lane, reason->time, NULL, NULL, false);
        else if (is_its && (reason->kind == REASON_CHECK_BEGAN || reason->kind == REASON_CHECK_UNKNOWN))
            turn(&lane, reason->time, "pending", NULL, reason->skipped > 0);
        else if (is_its && reason->kind == REASON_CHECK_RESULT)
            turn(&lane, reason->time, enum_name(&type_health_status, (int)reason->status), reason->text,
                 reason->skipped > 0);
    }
    close_lane(&lane, allocation);
}

static void draw_grace(struct teller *teller, const struct journal *journal, const struct reason *began)
{
    struct lane lane = {teller, "grace", journal->task, journal->service, began->check, began->check_id};
    turn(&lane, began->watch->run, "grace", duration_text(began->watch->grace).text, false);
    turn(&lane, end_of_grace(journal, began), NULL, NULL, false);
}

static void draw_journal(struct teller *teller, const struct allocation *allocation,
                         const struct journal *journal)
{
    AUTO(dict_clear) struct dict drawn = {0};
    struct lane entry = {teller, "registration", journal->task, journal->service};
    vec_each (reason, &journal->reasons) {
        if (reason->entry || reason->kind == REASON_WITHDRAWN)
            turn(&entry, reason->time, reason->entry ? "registered" : NULL, NULL, reason->skipped > 0);
        if (reason->check_id && !dict_put(&drawn, reason->check_id, teller))
            draw_check(teller, allocation, journal, reason);
        if (starts_grace(journal, reason))
            draw_grace(teller, journal, reason);
    }
    close_lane(&entry, allocation);
}

void tell_spans(struct teller *teller, const struct allocation *allocation)
{
    vec_each (task, &allocation->task_states)
        draw_task(teller, allocation, task->key, &task->value);
    cursor_each (journal, struct journal, journals_of(teller->state, allocation))
        if (!text_is_empty(journal->service))
            draw_journal(teller, allocation, journal);
}
