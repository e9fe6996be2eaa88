#include "node/silence.h"

#include "base/log.h"
#include "node/allocation_runner.h"
#include "node/task_events.h"

static void on_limit(struct timer *timer);

static void arm(struct silence *silence)
{
    if (silence->shortest)
        timer_set(&silence->timer, nanos_add(silence->begins, silence->shortest), on_limit);
}

static void give_up(struct allocation_runner *runner, nanos limit)
{
    AUTO(free_text)
    char *reason = text_format("The servers have been out of reach for stop_after_client_disconnect of %s",
                               duration_text(limit).text);
    log_warn("node", "stopping allocation %.8s: %s", runner->state->report.id, reason);
    vec_each (task, &runner->tasks)
        if (task_runner_machine(task)->phase != PHASE_DEAD)
            task_event_with(task, "Disconnected", "message", reason);
    runner->state->report.was_given_up = true;
    allocation_runner_changed(runner);
    allocation_runner_step(runner, (struct life_event){LIFE_ON_STOP});
}

static void on_limit(struct timer *timer)
{
    struct node_context *node = CONTAINER_OF(timer, struct node_context, silence.timer);
    nanos silent_for = clock_monotonic() - node->silence.begins;
    node->silence.shortest = 0;
    dict_each (runner, &node->runners, struct allocation_runner) {
        const struct task_group *group = allocation_runner_group(runner);
        if (!group->stop_after_client_disconnect || runner->state->machine.stage >= STAGE_STOPPING)
            continue;
        if (silent_for >= group->stop_after_client_disconnect)
            give_up(runner, group->stop_after_client_disconnect);
        else
            silence_watch(&node->silence, group);
    }
}

void silence_postpone(struct silence *silence, nanos begins)
{
    silence->begins = begins;
    arm(silence);
}

void silence_watch(struct silence *silence, const struct task_group *group)
{
    nanos limit = group->stop_after_client_disconnect;
    if (!limit || (silence->shortest && silence->shortest <= limit))
        return;
    silence->shortest = limit;
    arm(silence);
}
