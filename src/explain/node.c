#include "explain/teller.h"

enum {
    EVENTS_KEPT = 10, /* By the servers, of each node. */
    SCHEDULINGS_TOLD_MAX = 50
};

struct load {
    struct roll live, past;
    int64_t running, lost, to_drain;
};

static void load_clear(struct load *load)
{
    vec_clear(&load->live);
    vec_clear(&load->past);
}

static nanos time_of_event(const struct node *node, const char *start, nanos otherwise)
{
    vec_each (event, &node->events)
        if (text_starts_with(event->message, start))
            otherwise = event->timestamp;
    return otherwise;
}

static void tell_drain(struct teller *teller, const struct node *node, const struct load *load)
{
    const struct node_drain *drain = node->drain;
    teller->is_unsettled = true;
    add_finding(teller, IN_GENERAL, CONCERN_NOTE, "draining",
                "Node \"%s\" has been draining since %s, and has %s left to move. They go as fast as their "
                "migrate blocks allow and their replacements become healthy%s.",
                node->name, clock_of(teller, drain->started_at).text,
                count_of(load->to_drain, "allocation").text,
                drain->force_deadline
                    ? phrase_of(", and are stopped at %s", clock_of(teller, drain->force_deadline).text).text
                    : ", with no deadline");
}

static void tell_status(struct teller *teller, const struct node *node, const struct load *load)
{
    nanos since = node->status_updated_at * SECOND;
    if (node->status == NODE_DOWN || node->status == NODE_DISCONNECTED) {
        add_finding(teller, IN_GENERAL, CONCERN_PROBLEM, "node-down",
                    "Node \"%s\" has been %s since %s, because its heartbeats stopped: its agent is not "
                    "running, or cannot reach the servers.%s",
                    node->name, enum_name(&type_node_status, (int)node->status), clock_of(teller, since).text,
                    load->lost ? phrase_of(" That cost %s.", count_of(load->lost, "allocation").text).text
                               : "");
    } else if (node->drain) {
        tell_drain(teller, node, load);
    } else if (node->eligibility == NODE_INELIGIBLE) {
        nanos marked = time_of_event(node, "Node marked as ineligible", 0);
        nanos drained = node->last_drain ? node->last_drain->updated_at : 0;
        teller->is_unsettled = true;
        add_finding(
            teller, IN_GENERAL, CONCERN_NOTE, "ineligible",
            "Node \"%s\" gets no new work, because it %s%s. To change that: muster node eligibility -enable "
            "%.8s",
            node->name, drained > marked ? "was drained" : "was marked ineligible",
            MAX(drained, marked) ? phrase_of(" at %s", clock_of(teller, MAX(drained, marked)).text).text : "",
            node->id);
    } else {
        add_finding(teller, IN_GENERAL, CONCERN_OK, "ready",
                    "Node \"%s\" has been ready since %s, takes work, and runs %s.", node->name,
                    clock_of(teller, since).text, count_of(load->running, "allocation").text);
    }
}

static void tell_drivers(struct teller *teller, const struct node *node)
{
    vec_each (driver, &node->drivers)
        if (!driver->value.detected || !driver->value.healthy)
            add_finding(teller, IN_GENERAL, driver->value.detected ? CONCERN_PROBLEM : CONCERN_OK, "driver",
                        "Its %s driver is %s, so no task that needs it goes there: %s.", driver->key,
                        driver->value.detected ? "unhealthy" : "not available",
                        clause_of(text_or(driver->value.health_description, "it gives no reason")).text);
}

/* Only what is wrong: the rest is for each service's own account. */
static void tell_instances(struct teller *teller, const struct load *load)
{
    AUTO(service_instances_clear) struct service_instances instances = {0};
    vec_each (each, &load->live)
        find_instances(teller->state, journals_of(teller->state, *each), &instances);
    size_t troubled = 0;
    vec_each (instance, &instances)
        if ((!instance->gets_traffic || instance->hindrance) && ++troubled <= TOLD_IN_FULL_MAX)
            tell_instance(teller, instance);
    if (troubled > TOLD_IN_FULL_MAX)
        admit_gap(teller, "This answer looks at %d of the %zu service instances there that are in trouble.",
                  TOLD_IN_FULL_MAX, troubled);
}

static void tell_events(struct teller *teller, const struct node *node, struct load *load)
{
    vec_each (event, &node->events)
        add_moment(teller, event->timestamp, FROM_NODE, text_or_empty(event->subsystem),
                   text_equal(event->message, "Node heartbeat missed") ? CONCERN_PROBLEM : CONCERN_OK, "%s",
                   text_or_empty(event->message));
    if (node->events.len >= EVENTS_KEPT)
        admit_gap(teller, "Only a node's latest %d events are kept.", EVENTS_KEPT);
    allocations_add_newest_first(&load->live, &load->past);
    for (size_t at = 0; at < MIN(load->live.len, (size_t)SCHEDULINGS_TOLD_MAX); at++)
        tell_scheduling(teller, load->live.items[at]);
    if (load->live.len > SCHEDULINGS_TOLD_MAX)
        admit_gap(teller, "The timeline shows %d of %zu allocations.", SCHEDULINGS_TOLD_MAX, load->live.len);
}

void explain_node(const struct inquiry *inquiry, const struct node *node, struct account *out)
{
    struct teller teller = teller_start(inquiry, out, ABOUT_NODE, NULL, node->id, node->name);
    AUTO(load_clear) struct load load = {0};
    cursor_each (allocation, struct allocation, state_node_allocations(teller.state, node->id)) {
        bool is_live = !allocation_is_terminal(allocation);
        load.running += allocation->client_status == CLIENT_RUNNING;
        load.lost += allocation->client_status == CLIENT_LOST &&
                     allocation->modify_time >= (node->status_updated_at - 1) * SECOND;
        load.to_drain += is_live && !(node->drain && node->drain->spec.ignore_system_jobs &&
                                      job_is_system(allocation->job));
        if (inquiry_may_see(inquiry, allocation->namespace))
            vec_push(is_live ? &load.live : &load.past, allocation);
    }
    tell_status(&teller, node, &load);
    tell_drivers(&teller, node);
    if (node->status == NODE_READY) {
        tell_most_troubled(&teller, &load.live);
        forget_advice(out); /* It names tasks, and is for each job's own account. */
        tell_instances(&teller, &load);
    }
    tell_events(&teller, node, &load);
    teller_finish(&teller);
}
