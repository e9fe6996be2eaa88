/* Why allocations cannot be placed: what the scheduler noted when it tried, and what would help. */
#include "explain/teller.h"

#include "scheduler/feasibility.h"
#include "scheduler/fit.h"

#include <string.h>

enum {
    /* Beyond this many allocations, adding up what each node has left would hold the server up. */
    ALLOCATIONS_ADDED_UP_MAX = 50000,
    VALUES_NAMED_MAX = 5
};

struct shortage {
    struct teller *teller;
    const struct job *job;
    const struct task_group *group;
};

static bool is_candidate(const struct node *node, const struct job *job)
{
    return node_takes_work(node) && node_is_in_pool(node, job) && node_is_in_datacenters(node, job);
}

static struct phrase filter_in_words(const char *rule, int64_t count)
{
    const char *missing = text_after(rule, "missing ");
    const char *has = count == 1 ? "has" : "have";
    if (text_equal(rule, "distinct_hosts"))
        return phrase_of("%" PRId64 " already %s one, and distinct_hosts allows no second", count, has);
    if (text_equal(missing, "drivers"))
        return phrase_of("%" PRId64 " %s no healthy driver for it", count, has);
    if (missing)
        return phrase_of("%" PRId64 " %s no %s", count, has,
                         text_equal(missing, "network") ? "network of its mode" : missing);
    return phrase_of("%" PRId64 " %s ruled out by the constraint %s", count, count == 1 ? "is" : "are", rule);
}

static struct phrase exhaustion_in_words(const char *dimension, int64_t count)
{
    const char *port = text_after(dimension, "network: reserved port collision ");
    const char *has = count == 1 ? "has" : "have";
    if (port)
        return phrase_of("%" PRId64 " %s port %s in use", count, has, port);
    if (text_starts_with(dimension, "network") || text_equal(dimension, "cores"))
        return phrase_of("%" PRId64 " %s too few free %s", count, has,
                         *dimension == 'n' ? "dynamic ports" : "cores");
    return phrase_of("%" PRId64 " %s too little free %s", count, has,
                     text_equal(dimension, "cpu") ? "CPU" : dimension);
}

struct phrase refusals_in_words(const struct placement_metrics *failure)
{
    if (failure->nodes_evaluated == 0)
        return phrase_of("no node in its datacenters and pool takes work");
    AUTO(strlist_clear) struct strlist parts = {0};
    vec_each (rule, &failure->constraint_filtered)
        strlist_add(&parts, filter_in_words(rule->key, rule->value).text);
    vec_each (dimension, &failure->dimension_exhausted)
        strlist_add(&parts, exhaustion_in_words(dimension->key, dimension->value).text);
    return phrase_of("of %s, %s", count_of(failure->nodes_evaluated, "node").text,
                     list_in_words(&parts).text);
}

/* ---- Nodes that were never looked at ---- */

static void advise_on_datacenters(const struct shortage *shortage, const struct strlist *datacenters)
{
    AUTO(free_text) char *current = strlist_join(&shortage->job->datacenters, ", ");
    AUTO(free_text) char *suggested = strlist_join(datacenters, ", ");
    if (shortage->teller->inquiry->may_see_nodes)
        advise(shortage->teller, "datacenters", current, suggested,
               "The job's datacenters are %s, and there are nodes in %s.", current,
               list_in_words(datacenters).text);
    else
        advise(shortage->teller, "datacenters", current, NULL,
               "There are nodes in other datacenters than %s.", current);
}

static struct phrase bystanders_in_words(const struct shortage *shortage, bool is_the_cause)
{
    static const char *const states[] = {"in another datacenter", "in another pool", "down", "draining",
                                         "marked ineligible"};
    int64_t counts[ARRAY_LEN(states)] = {0};
    AUTO(strlist_clear) struct strlist datacenters = {0};
    cursor_each (node, struct node, state_all(shortage->teller->state, &nodes_table)) {
        if (is_candidate(node, shortage->job))
            continue;
        bool is_elsewhere = !node_is_in_datacenters(node, shortage->job);
        counts[is_elsewhere                            ? 0
               : !node_is_in_pool(node, shortage->job) ? 1
               : node->status != NODE_READY            ? 2
               : node->drain                           ? 3
                                                       : 4]++;
        if (is_elsewhere && datacenters.len < VALUES_NAMED_MAX &&
            !strlist_has(&datacenters, node->datacenter))
            strlist_add(&datacenters, node->datacenter);
    }
    AUTO(strlist_clear) struct strlist parts = {0};
    for (size_t at = 0; at < ARRAY_LEN(states); at++)
        if (counts[at])
            strlist_add(&parts,
                        phrase_of("%s %s %s", count_of(counts[at], is_the_cause ? "node" : "other node").text,
                                  counts[at] == 1 ? "is" : "are", states[at])
                            .text);
    if (is_the_cause && datacenters.len)
        advise_on_datacenters(shortage, &datacenters);
    if (is_the_cause && counts[1])
        advise(shortage->teller, "node_pool", shortage->job->node_pool, NULL,
               "The job's node_pool is \"%s\", and there are nodes in others.", shortage->job->node_pool);
    if (parts.len)
        return phrase_of(" %s.", list_in_words(&parts).text);
    return phrase_of("%s", is_the_cause && !state_count(shortage->teller->state, &nodes_table)
                               ? " No node has joined."
                               : "");
}

/* ---- Advice ---- */

static int64_t amount_of(struct amounts amounts, const char *dimension)
{
    return text_equal(dimension, "cpu")      ? amounts.cpu
           : text_equal(dimension, "memory") ? amounts.memory_mb
                                             : amounts.disk_mb;
}

static int64_t left_on(const struct state *state, const struct node *node, const char *dimension)
{
    struct amounts left = node_capacity(node);
    cursor_each (allocation, struct allocation, state_node_allocations(state, node->id))
        if (!allocation_is_terminal(allocation))
            left = amounts_plus(left, amounts_of(&allocation->resources), -1);
    return amount_of(left, dimension);
}

static void advise_on_amount(const struct shortage *shortage, const char *dimension)
{
    const struct state *state = shortage->teller->state;
    const char *setting = text_equal(dimension, "cpu")      ? "resources.cpu"
                          : text_equal(dimension, "memory") ? "resources.memory"
                                                            : "ephemeral_disk.size";
    const char *unit = text_equal(dimension, "cpu") ? "MHz" : "MB";
    bool adds_up = shortage->teller->inquiry->may_see_nodes &&
                   state_count(state, &allocations_table) <= ALLOCATIONS_ADDED_UP_MAX;
    struct group_needs needs = group_needs(shortage->group);
    struct matcher matcher = {0};
    AUTO(buf_clear) struct buf unused = {0};
    int64_t wanted = 0, most = 0;
    cursor_each (node, struct node, state_all(state, &nodes_table))
        if (is_candidate(node, shortage->job) &&
            node_suits_group(&matcher, node, shortage->job, shortage->group, &unused)) {
            wanted = amount_of(amounts_needed(&needs, node), dimension);
            most = adds_up ? MAX(most, left_on(state, node, dimension)) : 0;
        }
    matcher_clear(&matcher);
    struct phrase room =
        adds_up ? phrase_of(", and the most that a suitable node has free is %" PRId64 " %s", most, unit)
                : phrase_of("%s", "");
    advise(shortage->teller, setting, phrase_of("%" PRId64, wanted).text, NULL,
           "Group \"%s\" asks for %" PRId64 " %s in all%s. Lower %s, make room, or add a node.",
           shortage->group->name, wanted, unit, room.text, setting);
}

static void advise_on_constraint(const struct shortage *shortage, const char *rule)
{
    AUTO(free_text) char *attribute = mem_dup(rule, strcspn(rule, " "));
    AUTO(strlist_clear) struct strlist values = {0};
    cursor_each (node, struct node, state_all(shortage->teller->state, &nodes_table)) {
        const char *value = is_candidate(node, shortage->job) ? target_value(node, attribute) : NULL;
        if (!text_is_empty(value) && values.len < VALUES_NAMED_MAX &&
            !strlist_has(&values, phrase_of("\"%s\"", value).text))
            strlist_add(&values, phrase_of("\"%s\"", value).text);
    }
    struct phrase found = !shortage->teller->inquiry->may_see_nodes || !text_starts_with(attribute, "${")
                              ? phrase_of("%s", "")
                          : values.len ? phrase_of(" The nodes have %s%s.", list_in_words(&values).text,
                                                   values.len == VALUES_NAMED_MAX ? ", and perhaps more" : "")
                                       : phrase_of(" No node that takes work has %s at all.", attribute);
    advise(shortage->teller, "constraint", rule, NULL,
           "Loosen the constraint %s, or add a node that meets it.%s", rule, found.text);
}

static void advise_on_drivers(const struct shortage *shortage)
{
    AUTO(strlist_clear) struct strlist drivers = {0};
    vec_each (task, &shortage->group->tasks)
        if (!text_equal(task->driver, CONNECT_PROXY_DRIVER) && !strlist_has(&drivers, task->driver))
            strlist_add(&drivers, task->driver);
    struct phrase names = list_in_words(&drivers);
    advise(shortage->teller, "driver", names.text, NULL,
           "Group \"%s\" needs %s on its node. `muster why NODE` says what is wrong with a node's drivers.",
           shortage->group->name, names.text);
}

static void advise_on_lack(const struct shortage *shortage, const char *lack)
{
    const char *group = shortage->group->name;
    if (text_equal(lack, "drivers"))
        advise_on_drivers(shortage);
    else if (text_equal(lack, "compatible host volumes"))
        advise(shortage->teller, "client.host_volume", NULL, NULL,
               "Give a node a host_volume for the source of each volume of group \"%s\", and a writable one "
               "unless the volume is read_only.",
               group);
    else if (text_starts_with(lack, "host network"))
        advise(shortage->teller, "client.host_network", NULL, NULL,
               "Give a node that host_network, or change the host_network of the port in group \"%s\".",
               group);
}

/* A node that would do, if only it took work; or NULL. */
static const struct node *suitable_bystander(const struct shortage *shortage)
{
    const struct job *job = shortage->job;
    const struct node *found = NULL;
    struct matcher matcher = {0};
    AUTO(buf_clear) struct buf unused = {0};
    cursor_each (node, struct node, state_all(shortage->teller->state, &nodes_table))
        if (!found && !node_takes_work(node) && node_is_in_pool(node, job) &&
            node_is_in_datacenters(node, job) &&
            node_suits_group(&matcher, node, job, shortage->group, &unused))
            found = node;
    matcher_clear(&matcher);
    return found;
}

static void advise_on_bystander(const struct shortage *shortage, const struct node *node)
{
    struct teller *teller = shortage->teller;
    const char *group = shortage->group->name;
    if (!teller->inquiry->may_see_nodes)
        advise(teller, "node", NULL, NULL,
               "A node that meets the constraints of group \"%s\" takes no work now. Ask an operator to "
               "bring it back.",
               group);
    else if (node->status != NODE_READY)
        advise(teller, "node", node->name, NULL,
               "Node \"%s\" meets the constraints of group \"%s\", but is %s. Bring its agent back.",
               node->name, group, enum_name(&type_node_status, (int)node->status));
    else
        advise(teller, "node", node->name, NULL,
               "Node \"%s\" meets the constraints of group \"%s\", but is %s. To change that: muster node %s "
               "%.8s",
               node->name, group, node->drain ? "draining" : "marked ineligible",
               node->drain ? "drain -disable" : "eligibility -enable", node->id);
}

static void advise_on_failure(const struct shortage *shortage, const struct placement_metrics *failure)
{
    struct phrase count = phrase_of("%" PRId64, shortage->group->count);
    const struct node *bystander = suitable_bystander(shortage);
    if (bystander)
        advise_on_bystander(shortage, bystander);
    /* A rule that leaves some nodes in is doing its job. */
    bool is_the_cause = failure->nodes_exhausted == 0 && !bystander;
    vec_each (rule, &failure->constraint_filtered) {
        if (text_starts_with(rule->key, "distinct_"))
            advise(shortage->teller, "count", count.text, NULL,
                   "Group \"%s\" has a count of %s, which its %.*s constraint cannot spread over these "
                   "nodes. Lower it, "
                   "or add nodes.",
                   shortage->group->name, count.text, (int)strcspn(rule->key, ":"), rule->key);
        else if (is_the_cause && text_starts_with(rule->key, "missing "))
            advise_on_lack(shortage, text_after(rule->key, "missing "));
        else if (is_the_cause)
            advise_on_constraint(shortage, rule->key);
    }
    vec_each (dimension, &failure->dimension_exhausted) {
        const char *port = text_after(dimension->key, "network: reserved port collision ");
        if (port)
            advise(shortage->teller, "port.static", port, NULL,
                   "A static port (%s) fits once on each node. Make it dynamic, or add nodes.", port);
        else if (text_starts_with(dimension->key, "network"))
            advise(shortage->teller, "client.max_dynamic_port", NULL, NULL,
                   "Widen the range from min_dynamic_port to max_dynamic_port on the nodes, or add one.");
        else if (text_equal(dimension->key, "cores"))
            advise(shortage->teller, "resources.cores", NULL, NULL,
                   "Lower resources.cores in group \"%s\", make room, or add a node.", shortage->group->name);
        else
            advise_on_amount(shortage, dimension->key);
    }
}

/* The blocked evaluation; or for a system job, which has none, the latest that ran. May be NULL. */
static const struct evaluation *latest_attempt(const struct state *state, const struct listing *listing)
{
    cursor_each (open, struct evaluation, state_open_evaluations(state, listing->namespace, listing->id))
        if (open->status == EVALUATION_BLOCKED)
            return open;
    const struct evaluation *latest = NULL;
    if (job_is_system(listing->job))
        cursor_each (
            evaluation, struct evaluation,
            state_find(state, &evaluations_table, EVALUATIONS_BY_JOB, KEY(listing->namespace, listing->id)))
            latest = evaluation->status == EVALUATION_COMPLETE ? evaluation : latest;
    return latest;
}

bool tell_placement(struct teller *teller, const struct listing *listing, const char *only_group)
{
    const struct evaluation *attempt = listing->job->stop ? NULL : latest_attempt(teller->state, listing);
    if (!attempt)
        return false;
    size_t earlier = teller->account->findings.len;
    vec_each (failure, &attempt->failures) {
        struct shortage shortage = {teller, listing->job, job_find_group(listing->job, failure->key)};
        if (!shortage.group || (only_group && !text_equal(only_group, failure->key)))
            continue;
        add_finding(teller, IN_GENERAL, CONCERN_PROBLEM, "not-placed",
                    "%s of group \"%s\" cannot be placed: %s.%s Waiting since %s.",
                    count_of(failure->value.coalesced_failures + 1, "allocation").text, failure->key,
                    refusals_in_words(&failure->value).text,
                    bystanders_in_words(&shortage, failure->value.nodes_evaluated == 0).text,
                    clock_of(teller, attempt->create_time).text);
        advise_on_failure(&shortage, &failure->value);
    }
    return teller->account->findings.len > earlier;
}
