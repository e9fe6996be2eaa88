#include "node/registry/registry.h"

static void on_deadline(struct timer *timer);

static void take_steps(struct registry *registry)
{
    struct registry_step step;
    nanos now = clock_monotonic();
    while (reconciler_next(registry->reconciler, now, &step))
        registry->kind->perform(registry, &step);
    timer_set(&registry->timer, reconciler_deadline(registry->reconciler), on_deadline);
}

static void on_deadline(struct timer *timer)
{
    take_steps(CONTAINER_OF(timer, struct registry, timer));
}

static void on_turn(struct deferred *turn)
{
    take_steps(CONTAINER_OF(turn, struct registry, turn));
}

void registry_open(struct registry *registry, const char *node_id, const struct reconciler_observer *observer,
                   void *context)
{
    registry->reconciler = reconciler_new(node_id, &registry->kind->traits, observer, registry);
    registry->context = context;
}

void registry_close(struct registry *registry)
{
    timer_stop(&registry->timer);
    defer_cancel(&registry->turn);
    reconciler_free(registry->reconciler);
    registry->kind->release(registry);
}

struct reconciler *registry_steer(struct registry *registry)
{
    defer(&registry->turn, on_turn);
    return registry->reconciler;
}

void registry_finish(struct registry *registry, struct reconciled *subject,
                     const struct registry_outcome *outcome)
{
    reconciler_done(registry_steer(registry), subject, outcome, clock_monotonic());
    if (!subject && registry->listed)
        registry->listed(registry);
}
