#include "node/restart_slot.h"

#include "node/allocation_runner.h"
#include "node/registry/services.h"

static void send_request(struct timer *timer);

static bool is_release(const struct slot_request *request)
{
    return request == &request->runner->slot_release;
}

static void on_answer(void *context, void *reply, const struct error *err)
{
    struct slot_request *request = context;
    request->call = NULL;
    request->failures = err ? request->failures + 1 : 0;
    if (err || (!is_release(request) && !((const struct cluster_slot_reply *)reply)->granted)) {
        timer_set_after(&request->retry, err ? server_retry_delay(request->failures) : 0, send_request);
        return;
    }
    request->granted(request);
}

static void send_request(struct timer *timer)
{
    struct slot_request *request = CONTAINER_OF(timer, struct slot_request, retry);
    struct cluster_slot_request body = {request->runner->state->report.id, is_release(request)};
    request->call = server_link_call(request->runner->node->options.servers,
                                     &(struct server_request){CLUSTER_SLOT_PATH, &type_cluster_slot_request,
                                                              &body, &type_cluster_slot_reply,
                                                              CLUSTER_WAIT_MAX, on_answer, request});
}

bool restart_slot_is_needed(const struct allocation_runner *runner)
{
    const struct task_group *group = allocation_runner_group(runner);
    return group->update && group->update->max_parallel > 0 &&
           (runner->state->allocation->job->type == JOB_SYSTEM || group->count > group->update->max_parallel);
}

static void begin(struct slot_request *request, struct allocation_runner *runner,
                  void (*granted)(struct slot_request *request))
{
    *request = (struct slot_request){runner, granted};
    send_request(&request->retry);
}

/* A grant can be lost on its way, so from the moment of asking there may be a slot to give back. */
void restart_slot_ask(struct slot_request *request, struct allocation_runner *runner,
                      void (*granted)(struct slot_request *request))
{
    restart_slot_cancel(&runner->slot_release);
    runner->slot_requests++;
    runner->state->may_hold_slot = true;
    runner->state->slot_readiness = (struct readiness){0};
    allocation_runner_changed(runner);
    begin(request, runner, granted);
}

void restart_slot_cancel(struct slot_request *request)
{
    if (!request->runner)
        return;
    request->runner->slot_requests -= !is_release(request);
    server_call_cancel(request->call);
    timer_stop(&request->retry);
    *request = (struct slot_request){0};
}

static void forget_slot(struct allocation_runner *runner)
{
    runner->state->may_hold_slot = false;
    allocation_runner_changed(runner);
}

static void on_released(struct slot_request *request)
{
    forget_slot(request->runner);
    restart_slot_cancel(request);
}

nanos restart_slot_review(struct allocation_runner *runner)
{
    struct allocation_record *state = runner->state;
    if (!state->may_hold_slot || runner->slot_requests > 0 || runner->slot_release.runner ||
        !runner->services || runner->is_restoring)
        return NANOS_NEVER;
    const struct task_group *group = allocation_runner_group(runner);
    const struct update_strategy *update = group->update ? group->update : &(struct update_strategy){0};
    struct readiness_input input = {
        .policy = {update->health_check == HEALTH_FROM_CHECKS ? HEALTH_FROM_CHECKS : HEALTH_FROM_TASK_STATES,
                   update->min_healthy_time, update->healthy_deadline},
        .group = group,
        .machine = &state->machine,
        .checks_pass = services_healthy(runner->services),
        .now = clock_monotonic(),
    };
    readiness_step(&state->slot_readiness, &input);
    /* One that does not come back keeps its slot until that lapses, which slows a bad change down. */
    if (state->slot_readiness.verdict == READINESS_HEALTHY)
        begin(&runner->slot_release, runner, on_released);
    else if (state->slot_readiness.verdict != READINESS_UNJUDGED)
        forget_slot(runner);
    return readiness_deadline(&state->slot_readiness, &input);
}
