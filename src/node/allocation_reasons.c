#include "node/allocation_reasons.h"

#include "node/allocation_runner.h"

/* A check that flaps costs the stores one write in this long, once the burst is used up. */
#define DELIVERY_COST (5 * SECOND)
#define DELIVERY_BURST (24 * DELIVERY_COST)
/* The stored record only needs to lose what was delivered in order to stay small. */
#define TIDY_PATIENCE (2 * SECOND)

enum {
    UNSENT_MAX_BYTES = 96 * 1024 /* Escapes may make it six times as much, and a batch must hold that. */
};

static struct journals *unsent(const struct allocation_runner *runner)
{
    return &runner->state->report.journals;
}

static void on_timer(struct timer *timer)
{
    struct allocation_runner *runner = CONTAINER_OF(timer, struct allocation_runner, reasons.timer);
    if (unsent(runner)->len == 0) {
        allocation_runner_save(runner);
        return;
    }
    runner->reasons.paid_until = MAX(runner->reasons.paid_until, clock_monotonic()) + DELIVERY_COST;
    allocation_runner_changed(runner);
}

static void plan_delivery(struct allocation_runner *runner)
{
    timer_set(&runner->reasons.timer, MAX(runner->reasons.paid_until - DELIVERY_BURST, clock_monotonic()),
              on_timer);
}

static void drop_empty(struct journals *journals)
{
    for (size_t at = journals->len; at-- > 0;)
        if (journals->items[at].reasons.len == 0) {
            type_clear(&type_journal, &journals->items[at]);
            vec_remove(journals, at);
        }
    if (journals->len == 0)
        vec_clear(journals);
}

static void on_delivered(struct report_slot *slot, uint64_t sequence)
{
    struct allocation_runner *runner = CONTAINER_OF(slot, struct allocation_runner, report);
    vec_each (journal, unsent(runner))
        while (journal->reasons.len && journal->reasons.items[0].sequence <= sequence) {
            reason_clear(&journal->reasons.items[0]);
            vec_remove(&journal->reasons, 0);
        }
    drop_empty(unsent(runner));
    if (unsent(runner)->len == 0)
        timer_set_after(&runner->reasons.timer, TIDY_PATIENCE, on_timer);
}

void allocation_reasons_open(struct allocation_runner *runner)
{
    runner->report.reasons_delivered = on_delivered;
    if (unsent(runner)->len)
        plan_delivery(runner);
}

static struct journal *journal_for(struct journals *journals, const struct journal *about)
{
    struct journal *journal = NULL;
    vec_each (each, journals)
        if (text_equal(each->service_id, about->service_id))
            journal = each;
    if (!journal) {
        journal = vec_add(journals);
        type_copy(&type_journal, journal, about);
    }
    journal->registry = about->registry;
    journal->is_nomad_provider = about->is_nomad_provider;
    return journal;
}

/* False if a whole journal had to go. */
static bool bound(struct journals *journals)
{
    size_t bytes = 0, count = journals->len;
    vec_each (journal, journals)
        bytes += journal_size(journal);
    if (bytes <= UNSENT_MAX_BYTES)
        return true;
    vec_each (journal, journals)
        journal_squeeze(journal, UNSENT_MAX_BYTES / journals->len);
    drop_empty(journals);
    return journals->len == count;
}

static void add_unsent(struct allocation_runner *runner, const struct journal *about, struct reason *reason)
{
    /* By the clock, so that it goes on rising even if the node's record is lost. */
    nanos now = clock_wall();
    uint64_t *last = &runner->state->last_reason;
    reason->sequence = *last = MAX(*last + 1, (uint64_t)(now / MICROSECOND));
    reason->time = reason->time ? reason->time : now;
    journal_add(journal_for(unsent(runner), about), reason);
}

/* A journal is sent only with a reason in it, so the admission goes with an event of no task. */
static void admit_loss(struct allocation_runner *runner)
{
    const struct journal own = {0};
    add_unsent(runner, &own, &(struct reason){.kind = REASON_TASK_EVENT});
    journal_for(unsent(runner), &own)->has_lost_subjects = true;
}

void allocation_reasons_add(struct allocation_runner *runner, const struct journal *about,
                            struct reason *reason)
{
    add_unsent(runner, about, reason);
    if (!bound(unsent(runner)))
        admit_loss(runner);
    plan_delivery(runner);
}

void allocation_reasons_keep_event(struct task_runner *task)
{
    const struct task_state *state = task_runner_state(task);
    if (state->events.len < TASK_EVENTS_MAX)
        return;
    const struct task_event *oldest = &state->events.items[0];
    allocation_reasons_add(task->allocation, &(struct journal){0},
                           &(struct reason){
                               .kind = REASON_TASK_EVENT,
                               .time = oldest->time,
                               .task = text_dup(task_runner_machine(task)->name),
                               .event = text_dup(oldest->type),
                               .text = reason_text_of(oldest->display_message),
                           });
}
