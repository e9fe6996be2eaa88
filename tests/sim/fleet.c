#include "sim/fleet.h"

#include "scheduler/fit.h"
#include "scheduler/node_changes.h"

#define HEARTBEAT_PATIENCE (20 * SECOND)

bool release_is_broken(int release)
{
    return release % 3 == 2;
}

void fleet_add_node(struct fleet *fleet)
{
    vec_add(&fleet->nodes)->id = cluster_add_node(fleet->cluster, "n", NULL);
}

static nanos soon(struct fleet *fleet)
{
    return fleet->cluster->now + (nanos)random_below(&fleet->random, 8) * SECOND;
}

static bool is_broken(const struct fleet_process *process)
{
    return release_is_broken((int)strtol(
        strmap_get(&process->allocation->job->groups.items[0].tasks.items[0].env, "RELEASE"), NULL, 10));
}

static struct fleet_process *find_process(struct fleet_node *node, const char *id)
{
    vec_each (process, &node->processes)
        if (text_equal(process->allocation->id, id))
            return process;
    return NULL;
}

static bool is_alive(const struct fleet_process *process)
{
    return process && !client_status_has_ended(process->status);
}

/* From what the job says, and not from what the scheduler made of that. */
static bool may_be_overlapped(const struct allocation *previous)
{
    const struct task_group *group = allocation_group(previous);
    if (group->max_client_disconnect && (!group->disconnect || group->disconnect->replace))
        return true;
    if (previous->client_status == CLIENT_LOST && !group->stop_after_client_disconnect)
        return true;
    return previous->hands_over && group->update->canary > 0;
}

static const char *check_start(struct fleet *fleet, struct fleet_node *node,
                               const struct allocation *starting)
{
    const struct state *state = fleet->cluster->state;
    struct amounts used = amounts_of(&starting->resources);
    vec_each (process, &node->processes) {
        if (!is_alive(process) || !state_allocation(state, process->allocation->id))
            continue;
        used = amounts_plus(used, amounts_of(&process->allocation->resources), 1);
        vec_each (port, &starting->resources.shared.ports)
            if (resources_have_claim(&process->allocation->resources,
                                     claim_of_port(port->host_ip, port->value)))
                return "an allocation started on a port that was in use";
    }
    if (!amounts_within(used, node_capacity(state_node(state, node->id.text))))
        return "a node ran more than it has room for";
    const struct allocation *previous = state_allocation(state, starting->previous_allocation);
    vec_each (other, &fleet->nodes)
        if (previous && !may_be_overlapped(previous) && is_alive(find_process(other, previous->id)))
            return "an allocation started while its predecessor ran";
    return NULL;
}

static const char *take(struct fleet *fleet, struct fleet_node *node, const struct allocation *allocation)
{
    struct fleet_process *process = find_process(node, allocation->id);
    const char *fault = NULL;
    if (!process) {
        bool starts = !allocation_is_terminal(allocation);
        fault = starts ? check_start(fleet, node, allocation) : NULL;
        process = vec_add(&node->processes);
        *process = (struct fleet_process){.status = starts ? CLIENT_PENDING : CLIENT_COMPLETE,
                                          .changes_at = soon(fleet)};
    } else if (!text_equal(process->allocation->deployment_id, allocation->deployment_id)) {
        process->verdict = VERDICT_NONE;
        process->judged_at = soon(fleet);
    }
    record_assign(&process->allocation, allocation);
    process->is_reported = false;
    if (allocation_is_terminal(allocation) && !process->is_stopping) {
        process->is_stopping = true;
        process->changes_at = soon(fleet);
    }
    return fault;
}

static const char *poll_servers(struct fleet *fleet, struct fleet_node *node)
{
    struct cluster_changes changes = {0};
    const char *fault = NULL;
    node_changes(fleet->cluster->state, node->id.text, &(struct cluster_poll){node->index},
                 fleet->collected_index, &changes);
    node->index = changes.index;
    for (size_t at = node->processes.len; changes.has_ids && at-- > 0;) {
        if (!strlist_has(&changes.ids, node->processes.items[at].allocation->id)) {
            record_unref(node->processes.items[at].allocation);
            vec_remove(&node->processes, at);
        }
    }
    vec_each (allocation, &changes.allocations)
        fault = fault ? fault : take(fleet, node, *allocation);
    type_clear(&type_cluster_changes, &changes);
    return fault;
}

static void live(struct fleet *fleet, struct fleet_process *process)
{
    struct fleet_process before = *process;
    nanos now = fleet->cluster->now;
    if (!is_alive(process) || now < process->changes_at)
        return;
    if (process->is_stopping) {
        process->status = CLIENT_COMPLETE;
    } else if (process->status == CLIENT_PENDING) {
        process->status = CLIENT_RUNNING;
        process->judged_at = soon(fleet);
    } else if (process->verdict == VERDICT_NONE && now >= process->judged_at) {
        process->verdict = is_broken(process) ? VERDICT_UNHEALTHY : VERDICT_HEALTHY;
        if (is_broken(process) && random_below(&fleet->random, 2))
            process->status = CLIENT_FAILED;
    }
    process->is_reported &= process->status == before.status && process->verdict == before.verdict;
}

static void report(struct fleet *fleet, struct fleet_node *node)
{
    struct transaction tx = cluster_begin(fleet->cluster);
    vec_each (process, &node->processes) {
        if (process->is_reported)
            continue;
        node_report(&tx, node->id.text,
                    &(struct allocation_report){.id = process->allocation->id,
                                                .client_status = process->status,
                                                .deployment_id = process->allocation->deployment_id,
                                                .verdict = process->verdict,
                                                .was_given_up = process->was_given_up});
        process->is_reported = random_below(&fleet->random, 10) > 0; /* The answer may be lost. */
    }
    cluster_commit(fleet->cluster, &tx);
}

static void give_up(struct fleet *fleet, struct fleet_node *node)
{
    vec_each (process, &node->processes) {
        nanos limit = allocation_group(process->allocation)->stop_after_client_disconnect;
        if (!limit || !is_alive(process) || process->is_stopping ||
            fleet->cluster->now - node->cut_off_since < limit)
            continue;
        process->is_stopping = process->was_given_up = true;
        process->changes_at = soon(fleet);
        fleet->given_up++;
    }
}

const char *fleet_tick(struct fleet *fleet)
{
    struct cluster *cluster = fleet->cluster;
    vec_each (node, &fleet->nodes) {
        vec_each (process, &node->processes)
            live(fleet, process);
        const struct node *known = state_node(cluster->state, node->id.text);
        if (node->cut_off_since) {
            give_up(fleet, node);
            if (known->status == NODE_READY && cluster->now - node->cut_off_since > HEARTBEAT_PATIENCE)
                cluster_lose_node(cluster, node->id.text);
            continue;
        }
        CLUSTER_TRY(cluster, (node_revive(&tx, known), 0));
        const char *fault = poll_servers(fleet, node);
        if (fault)
            return fault;
        report(fleet, node);
    }
    return NULL;
}

void fleet_crash_something(struct fleet *fleet)
{
    struct fleet_node *node = &fleet->nodes.items[random_below(&fleet->random, fleet->nodes.len)];
    size_t from = random_below(&fleet->random, node->processes.len);
    for (size_t at = from; at < node->processes.len; at++) {
        if (is_alive(&node->processes.items[at])) {
            node->processes.items[at].status = CLIENT_FAILED;
            node->processes.items[at].is_reported = false;
            return;
        }
    }
}

static void node_clear(struct fleet_node *node)
{
    vec_each (process, &node->processes)
        record_unref(process->allocation);
    vec_clear(&node->processes);
}

void fleet_replace_node(struct fleet *fleet, struct fleet_node *node)
{
    node_clear(node);
    CLUSTER_DO(fleet->cluster, node_purge(&tx, node->id.text, NULL));
    *node = (struct fleet_node){cluster_add_node(fleet->cluster, "n", NULL)};
}

void fleet_clear(struct fleet *fleet)
{
    vec_each (node, &fleet->nodes)
        node_clear(node);
    vec_clear(&fleet->nodes);
}
