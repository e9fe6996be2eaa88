#include "server/heartbeats.h"

#include "base/text.h"
#include "net/shortage.h"

/* A timer this late means that the server was paused, and heartbeats may be waiting unread. */
#define STALL SECOND
/* Nor is a node to blame while the server cannot take its calls, or until it has tried again. */
#define AFTER_SHORTAGE (5 * SECOND)
/* No call is this late. The clock has gone back, as when a virtual machine is restored. */
#define LATENESS_MAX (5 * MINUTE)

struct expectation {
    struct timer timer;
    nanos deadline;
    struct heartbeats *heartbeats;
    char *node_id;
    uint64_t boot;
    nanos latest_sent_at;
};

static void on_silence(struct timer *timer);

static void expect(struct expectation *expectation, nanos within)
{
    expectation->deadline = nanos_add(clock_monotonic(), within);
    timer_set(&expectation->timer, expectation->deadline, on_silence);
}

static void on_silence(struct timer *timer)
{
    struct expectation *expectation = CONTAINER_OF(timer, struct expectation, timer);
    struct heartbeats *heartbeats = expectation->heartbeats;
    bool was_stalled = clock_monotonic() - expectation->deadline > STALL;
    expect(expectation, heartbeats->grace);
    if (was_stalled || shortage_was_within(AFTER_SHORTAGE))
        return;
    AUTO(free_text) char *node_id = text_dup(expectation->node_id);
    heartbeats->missed(heartbeats, node_id);
}

void heartbeats_expect(struct heartbeats *heartbeats, const char *node_id, nanos within)
{
    struct expectation *expectation = dict_get(&heartbeats->by_node, node_id);
    if (!expectation) {
        expectation = NEW(struct expectation);
        expectation->heartbeats = heartbeats;
        expectation->node_id = text_dup(node_id);
        dict_put(&heartbeats->by_node, node_id, expectation);
    }
    expect(expectation, within);
}

bool heartbeats_put_in_order(struct heartbeats *heartbeats, const char *node_id, uint64_t boot, nanos sent_at)
{
    struct expectation *expectation = dict_get(&heartbeats->by_node, node_id);
    if (!expectation || sent_at <= 0)
        return true;
    nanos lateness = expectation->latest_sent_at - sent_at;
    if (boot == expectation->boot && lateness > 0 && lateness < LATENESS_MAX)
        return false;
    expectation->boot = boot;
    expectation->latest_sent_at = sent_at;
    return true;
}

static void expectation_free(struct expectation *expectation)
{
    timer_stop(&expectation->timer);
    free(expectation->node_id);
    free(expectation);
}

void heartbeats_forget(struct heartbeats *heartbeats, const char *node_id)
{
    struct expectation *expectation = dict_remove(&heartbeats->by_node, node_id);
    if (expectation)
        expectation_free(expectation);
}

void heartbeats_clear(struct heartbeats *heartbeats)
{
    dict_each (expectation, &heartbeats->by_node, struct expectation)
        expectation_free(expectation);
    dict_clear(&heartbeats->by_node);
}
