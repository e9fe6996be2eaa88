/* Whether a service's instances get traffic, and what keeps it from those that do not. */
#include "explain/teller.h"

#include <string.h>

/* Without a grace to go by, a check that has yet to pass is thought to be starting for this long. */
#define STARTING_PATIENCE (30 * SECOND)
#define FLAPPING_WINDOW (10 * MINUTE)

enum {
    FLAPPING_CHANGES = 6,
    SERVICES_TOLD_MAX = 10
};

static struct phrase name_of(const struct teller *teller, const struct service_instance *instance)
{
    return teller->account->subject.kind == ABOUT_ALLOCATION
               ? phrase_of("Service \"%s\"", instance->service)
               : phrase_of("The instance of \"%s\" in allocation %.8s", instance->service,
                           instance->allocation_id);
}

static struct about about_instance(const struct service_instance *instance)
{
    return (struct about){instance->allocation, instance->service};
}

static void advise_on_refusal(struct teller *teller, const struct service_instance *instance)
{
    const char *answer = text_or_empty(instance->hindrance->text);
    if (instance->registry == PLACE_CONSUL &&
        (strstr(answer, "403") || strcasestr(answer, "permission denied")))
        advise(teller, "consul.token", NULL, NULL,
               "Give the Consul token of node \"%s\" this rule: service \"%s\" { policy = \"write\" }",
               text_or_empty(instance->node_name), instance->service);
}

static void tell_hindrance(struct teller *teller, const struct service_instance *instance)
{
    const struct reason *hindrance = instance->hindrance;
    struct phrase name = name_of(teller, instance), when = clock_of(teller, hindrance->time);
    struct phrase text = clause_of(hindrance->text);
    const char *state = instance->is_registered ? "keeps the entry that it had" : "is not registered";
    if (hindrance->kind == REASON_INVALID) {
        add_finding(teller, about_instance(instance), CONCERN_PROBLEM, "invalid", "%s.", text.text);
    } else if (hindrance->kind == REASON_REFUSED) {
        add_finding(teller, about_instance(instance), CONCERN_PROBLEM, "refused",
                    "%s %s: at %s %s refused the write (%s). Its node keeps trying.", name.text, state,
                    when.text, registry_in_words(instance->registry), text.text);
        advise_on_refusal(teller, instance);
    } else {
        add_finding(teller, about_instance(instance), CONCERN_PROBLEM, "outage",
                    "%s %s: node \"%s\" has been unable to use Consul since %s (%s). Its tasks run on.",
                    name.text, instance->is_registered ? "cannot be kept up to date" : state,
                    text_or_empty(instance->node_name), when.text, text.text);
        advise(teller, "consul.address", NULL, NULL,
               "Bring back the Consul agent of node \"%s\", or correct that node's consul { address }.",
               text_or_empty(instance->node_name));
    }
}

static bool is_starting(const struct teller *teller, const struct service_instance *instance,
                        const struct instance_check *check)
{
    if (check->first_pass || !check->began || allocation_verdict(instance->allocation) == VERDICT_UNHEALTHY)
        return false;
    const struct watch_terms *watch = check->began->watch;
    nanos patience =
        watch && watch->limit > 0 ? watch->grace : MAX(watch ? watch->grace : 0, STARTING_PATIENCE);
    return instance->allocation->client_status == CLIENT_PENDING ||
           teller->inquiry->now - check->began->time < patience;
}

static void tell_failing_check(struct teller *teller, const struct service_instance *instance,
                               const struct instance_check *check)
{
    struct phrase name = name_of(teller, instance), since = clock_of(teller, check->since);
    struct phrase gist = gist_of(check->output),
                  topic = phrase_of("%s/%s/%s", instance->service, check->name, gist.text);
    struct about about = {instance->allocation, topic.text};
    if (check->is_foreign) {
        add_finding(teller, about, CONCERN_PROBLEM, "no-traffic",
                    "%s gets no traffic: \"%s\", a check that is not the job's, is critical%s.", name.text,
                    text_or_empty(check->name),
                    text_is_empty(check->output) ? "" : phrase_of(" (%s)", gist.text).text);
    } else if (check->standing == STANDING_PENDING) {
        teller->is_unsettled = true;
        add_finding(teller, about, CONCERN_NOTE, "starting",
                    "%s gets no traffic yet: %s has had no result since %s.", name.text,
                    the_check(check->name).text, since.text);
    } else if (is_starting(teller, instance, check)) {
        teller->is_unsettled = true;
        add_finding(teller, about, CONCERN_NOTE, "starting",
                    "%s gets no traffic yet: it is starting, and %s has not passed so far (%s).", name.text,
                    the_check(check->name).text, gist.text);
    } else {
        add_finding(teller, about, CONCERN_PROBLEM, "no-traffic",
                    "%s gets no traffic: %s has been critical since %s (%s)%s.", name.text,
                    the_check(check->name).text, since.text, gist.text,
                    check->first_pass ? "" : ", and has not passed in this run");
        if (text_equal(gist.text, "timed out"))
            advise(teller, "check.timeout", NULL, NULL,
                   "If the task is only slow to answer, raise the timeout of %s.",
                   the_check(check->name).text);
        else if (text_equal(gist.text, "connection refused") && !check->first_pass)
            advise(teller, "service.port", NULL, NULL,
                   "Nothing listens where %s probes. See that the task listens on that port, and on that "
                   "address or on all.",
                   the_check(check->name).text);
        else if (text_starts_with(gist.text, "HTTP 404"))
            advise(teller, "check.path", NULL, NULL, "The task does not serve the path of %s.",
                   the_check(check->name).text);
    }
}

/* How many of the changes that are kept came lately, and within one run. */
static int64_t recent_changes(const struct teller *teller, const struct journal *journal,
                              const struct instance_check *check)
{
    int64_t count = 0;
    vec_each (reason, &journal->reasons)
        count += reason->kind == REASON_CHECK_RESULT && text_equal(reason->check_id, check->id) &&
                 teller->inquiry->now - reason->time < FLAPPING_WINDOW && check->first_pass &&
                 reason > check->first_pass;
    return count;
}

static void tell_flapping(struct teller *teller, const struct service_instance *instance,
                          const struct instance_check *check)
{
    if (check->changes < FLAPPING_CHANGES ||
        recent_changes(teller, instance->journal, check) < FLAPPING_CHANGES)
        return;
    add_finding(teller, (struct about){instance->allocation, check->name}, CONCERN_PROBLEM, "flapping",
                "%s%s is flapping: it has changed %s, most recently at %s, so its traffic comes and goes.",
                the_check(check->name).text, of_allocation(teller, instance->allocation).text,
                times_of(check->changes - 1).text, clock_of(teller, check->since).text);
    advise(teller, "check.failures_before_critical", NULL, NULL,
           "Set failures_before_critical on %s, so that one bad probe does not take an instance out.",
           the_check(check->name).text);
}

void tell_instance(struct teller *teller, const struct service_instance *instance)
{
    if (instance->hindrance) {
        tell_hindrance(teller, instance);
        return;
    }
    if (instance->is_in_doubt) {
        teller->is_unsettled = true;
        add_finding(teller, about_instance(instance), CONCERN_NOTE, "unrecorded",
                    "%s may or may not get traffic: its record overflowed, so ask the registry.",
                    name_of(teller, instance).text);
        return;
    }
    if (!instance->is_registered) {
        teller->is_unsettled = true;
        if (instance->write)
            add_finding(
                teller, about_instance(instance), CONCERN_NOTE, "withdrawn",
                "%s gets no traffic: it was withdrawn at %s because %s, and returns when the task does.",
                name_of(teller, instance).text, clock_of(teller, instance->write->time).text,
                text_or_empty(instance->write->text));
        else
            add_finding(teller, about_instance(instance), CONCERN_NOTE, "starting",
                        "%s gets no traffic yet: its node is registering it.",
                        name_of(teller, instance).text);
        return;
    }
    bool is_told = false;
    vec_each (check, &instance->checks) {
        tell_flapping(teller, instance, check);
        if (check->withholds_traffic && !is_told)
            tell_failing_check(teller, instance, check);
        else if (check->standing == STANDING_WARNING)
            add_finding(teller, (struct about){instance->allocation, check->name}, CONCERN_PROBLEM, "warning",
                        "%s%s has given a warning since %s (%s). Clients that ask only for passing "
                        "instances leave it out.",
                        the_check(check->name).text, of_allocation(teller, instance->allocation).text,
                        clock_of(teller, check->since).text, gist_of(check->output).text);
        is_told |= check->withholds_traffic;
    }
}

static void tell_totals(struct teller *teller, const struct service_instance *instances, size_t count)
{
    size_t served = 0, checked = 0;
    for (const struct service_instance *instance = instances; instance < instances + count; instance++) {
        if (instance->is_in_doubt || (instance->hindrance && instance->hindrance->kind == REASON_OUTAGE) ||
            (instance->registry == PLACE_CONSUL && instance->allocation->client_status == CLIENT_UNKNOWN))
            return; /* What the registry tells its clients is not known here. */
        served += instance->gets_traffic;
        checked += instance->checks.len > 0;
    }
    const char *name = instances->service, *registry = registry_in_words(instances->registry);
    const char *unchecked = checked ? "" : " It has no check, so nothing shows that it works.";
    if (served == count && count == 1)
        add_finding(teller, IN_GENERAL, CONCERN_OK, "traffic", "Service \"%s\" is in %s, and gets traffic.%s",
                    name, registry, unchecked);
    else if (served == count)
        add_finding(teller, IN_GENERAL, CONCERN_OK, "traffic",
                    "Service \"%s\" has %zu instances in %s, and all get traffic.%s", name, count, registry,
                    unchecked);
    else if (count > 1)
        add_finding(teller, IN_GENERAL, CONCERN_NOTE, "traffic",
                    "Of the %zu instances of service \"%s\", %s traffic.", count, name,
                    served == 0 ? "none gets" : phrase_of("%zu get%s", served, served == 1 ? "s" : "").text);
}

static void tell_traffic(struct teller *teller, const struct service_instance *instances, size_t count)
{
    size_t told = 0;
    for (const struct service_instance *instance = instances; instance < instances + count; instance++) {
        /* Causes that differ in every instance would otherwise make the answer as long as the list. */
        if (told < TOLD_IN_FULL_MAX * 4 || instance->gets_traffic)
            tell_instance(teller, instance);
        told += !instance->gets_traffic;
        if (instance == instances)
            vec_each (check, &instance->checks)
                tell_grace(teller, instance, check);
    }
    if (told > TOLD_IN_FULL_MAX * 4)
        admit_gap(teller, "This answer looks at %d of the %zu instances of \"%s\" that get no traffic.",
                  TOLD_IN_FULL_MAX * 4, told, instances->service);
    tell_totals(teller, instances, count);
}

static int by_service(const void *a, const void *b)
{
    const struct service_instance *x = a, *y = b;
    int order = text_compare(x->service, y->service);
    return order ? order : COMPARE(y->allocation->create_time, x->allocation->create_time);
}

void tell_services(struct teller *teller, struct service_instances *instances)
{
    vec_sort(instances, by_service);
    size_t services = 0, untold = 0;
    for (size_t first = 0, end = 0; first < instances->len; first = end) {
        bool is_well = true;
        for (; end < instances->len &&
               text_equal(instances->items[end].service, instances->items[first].service);
             end++)
            is_well &= instances->items[end].standing == STANDING_PASSING && !instances->items[end].trouble &&
                       !is_being_fought_over(instances->items[end].journal, teller->inquiry->now);
        if (++services > SERVICES_TOLD_MAX && (is_well || instances->items[first].is_in_doubt)) {
            untold++;
            continue;
        }
        tell_traffic(teller, instances->items + first, end - first);
        tell_entries(teller, instances->items + first, end - first);
    }
    if (untold)
        admit_gap(teller, "This answer leaves out %s with no trouble on record.",
                  count_of((int64_t)untold, "more service").text);
}
