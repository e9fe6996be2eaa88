#include "scheduler/node_operations.h"

#include "scheduler/deployment_operations.h"
#include "scheduler/node_edits.h"
#include "scheduler/node_pools.h"

#include <string.h>

enum {
    TASK_EVENTS_MAX_BYTES = 96 * 1024, /* Of one allocation. Escapes may make it six times as much. */
    EVENT_OVERHEAD_BYTES = 32,
};

/* Far above any machine, and low enough that sums cannot overflow. */
#define NODE_AMOUNT_MAX ((int64_t)1 << 40)

static bool is_port_list(const char *text)
{
    AUTO(free_vec) struct port_ranges ranges = {0};
    return port_ranges_parse(text, &ranges);
}

static int check_description(const struct node *node, struct error *err)
{
    if (!uuid_is_valid(text_or_empty(node->id)))
        return error_of_kind(err, ERROR_INVALID, "a node's ID must be a UUID");
    if (text_is_empty(node->name) || text_is_empty(node->datacenter))
        return error_of_kind(err, ERROR_INVALID, "a node needs a name and a datacenter");
    const struct node_resources *resources = &node->resources;
    if (resources->min_dynamic_port < 1 || resources->min_dynamic_port > resources->max_dynamic_port ||
        resources->max_dynamic_port > PORT_MAX)
        return error_of_kind(err, ERROR_INVALID, "a node's dynamic ports must be a range within 1 to %d",
                             PORT_MAX);
    int64_t amounts[] = {resources->cpu.shares,     resources->memory.mb,     resources->disk.mb,
                         node->reserved.cpu.shares, node->reserved.memory.mb, node->reserved.disk.mb};
    for (size_t i = 0; i < ARRAY_LEN(amounts); i++)
        if (amounts[i] < 0 || amounts[i] > NODE_AMOUNT_MAX)
            return error_of_kind(err, ERROR_INVALID, "a node's CPU, memory and disk must be from 0 to 2^40");
    if (!is_port_list(node->reserved.networks.host_ports))
        return error_of_kind(err, ERROR_INVALID,
                             "a node's reserved ports must be a list like \"22,8000-8100\"");
    return node_pool_check_for_node(node->node_pool, err);
}

static void fill_gaps(struct node *node)
{
    if (text_is_empty(node->node_pool))
        text_set(&node->node_pool, NODE_POOL_DEFAULT);
    if (!node->resources.min_dynamic_port)
        node->resources.min_dynamic_port = DEFAULT_MIN_DYNAMIC_PORT;
    if (!node->resources.max_dynamic_port)
        node->resources.max_dynamic_port = DEFAULT_MAX_DYNAMIC_PORT;
}

/* What the servers keep about a node is never taken from the node. */
static void carry_over(struct node *node, const struct node *known)
{
    static const struct node unknown;
    known = known ? known : &unknown;
    node->must_register = false;
    node->status = known->status;
    text_set(&node->status_description, known->status_description);
    node->status_updated_at = known->status_updated_at;
    node->eligibility = known->eligibility;
    type_copy(LIST_OF(&type_node_event), &node->events, &known->events);
    type_copy(POINTER_TO(&type_node_drain), &node->drain, &known->drain);
    type_copy(POINTER_TO(&type_drain_history), &node->last_drain, &known->last_drain);
    node->next_loss_at = known->next_loss_at;
    node->is_purged = known->is_purged;
}

int node_register(struct transaction *tx, const struct node *given, const char *secret_hash,
                  struct error *err)
{
    AUTO(unref_record) struct node *node = record_new(&type_node);
    type_copy(&type_node, node, given);
    fill_gaps(node);
    if (check_description(node, err) < 0)
        return -1;
    const struct node *known = state_node(tx->state, node->id);
    carry_over(node, known);
    text_set(&node->secret_hash, secret_hash);
    if (node->status != NODE_READY)
        node_set_status(tx, node, NODE_READY, known ? "Node re-registered" : "Node registered");
    node_pool_ensure(tx, node->node_pool);
    if (known && type_equal(&type_node, known, node))
        return 0;
    node_wake_system_jobs(tx, node);
    batch_put(&tx->batch, &nodes_table, TAKE(node));
    return 0;
}

void node_revive(struct transaction *tx, const struct node *node)
{
    if (node->status == NODE_READY)
        return;
    node_set_status(tx, batch_edit(&tx->batch, &nodes_table, node), NODE_READY,
                    "Node reregistered by heartbeat");
    node_wake_system_jobs(tx, node);
}

int node_set_eligibility(struct transaction *tx, const char *id, enum node_eligibility eligibility,
                         struct error *err)
{
    const struct node *node = node_find(tx, id, err);
    if (!node)
        return -1;
    if (node->eligibility == eligibility)
        return 0;
    if (node->drain)
        return error_of_kind(err, ERROR_INVALID,
                             "can not set node's scheduling eligibility to eligible while it is draining");
    struct node *edited = batch_edit(&tx->batch, &nodes_table, node);
    edited->eligibility = eligibility;
    node_add_event(edited, NODE_EVENT_CLUSTER,
                   eligibility == NODE_ELIGIBLE ? "Node marked as eligible for scheduling"
                                                : "Node marked as ineligible for scheduling",
                   tx->now, tx->batch.index);
    if (node_takes_work(edited))
        node_wake_system_jobs(tx, edited);
    return 0;
}

int node_evaluate(struct transaction *tx, const char *id, struct error *err)
{
    const struct node *node = node_find(tx, id, err);
    if (!node)
        return -1;
    cursor_each (allocation, struct allocation, state_node_allocations(tx->state, id))
        if (!allocation_is_terminal(allocation))
            transaction_wake_for(tx, allocation, TRIGGER_NODE_UPDATE);
    node_wake_system_jobs(tx, node);
    return 0;
}

/* The allocation is up, so its group may have room in its budget for the next planned stop. */
static void notice_serving(struct transaction *tx, const struct allocation *allocation)
{
    deployment_notice(tx, allocation);
    drain_notice(tx, allocation);
}

static void take_verdict(struct transaction *tx, struct allocation *allocation,
                         const struct allocation_report *report)
{
    bool is_wanted = allocation->awaits_verdict || !text_is_empty(allocation->deployment_id);
    if (!is_wanted || allocation_verdict(allocation) != VERDICT_NONE)
        return;
    if (report->verdict != VERDICT_NONE && text_equal(report->deployment_id, allocation->deployment_id))
        allocation_set_verdict(allocation, report->verdict, report->verdict_reason, tx->now);
    else if (allocation_has_ended(allocation) && allocation->desired_status == DESIRED_RUN)
        allocation_set_verdict(allocation, VERDICT_UNHEALTHY, "It ended before it became healthy", tx->now);
    else
        return;
    allocation->deployment_status->modify_index = tx->batch.index;
}

/* A service is never done, so any end that nobody asked for is a failure. */
static bool needs_rescheduling(const struct allocation *allocation)
{
    const struct job *job = allocation->job;
    return allocation->desired_status == DESIRED_RUN && allocation_has_ended(allocation) &&
           !job_is_system(job) && (job->type == JOB_SERVICE || allocation->client_status == CLIENT_FAILED);
}

static void add_length(char **text, void *total)
{
    *(size_t *)total += strlen(text_or_empty(*text));
}

static bool are_surely_small(const struct task_states *states)
{
    size_t size = 0;
    vec_each (task, states)
        size += task->value.events.len * EVENT_OVERHEAD_BYTES;
    type_visit_strings(&type_task_states, (void *)states, 0, add_length, &size);
    return size <= TASK_EVENTS_MAX_BYTES / MAX(states->len, 1);
}

/* A report that no batch could hold would be sent again for ever, ahead of all others. */
static void bound_events(struct task_states *states)
{
    size_t allowance = TASK_EVENTS_MAX_BYTES / MAX(states->len, 1);
    vec_each (task, states) {
        size_t used = 0;
        for (size_t at = task->value.events.len; at-- > 0;) {
            struct task_event *event = &task->value.events.items[at];
            used += EVENT_OVERHEAD_BYTES;
            type_visit_strings(&type_task_event, event, 0, add_length, &used);
            if (used > allowance) {
                type_clear(&type_task_event, event);
                vec_remove(&task->value.events, at);
            }
        }
    }
}

/* Task states are most of a record, so they are copied only once: by packing. */
static struct allocation *edit_without_states(const struct allocation *allocation)
{
    struct allocation rest = *allocation;
    rest.task_states = (struct task_states){0};
    return record_edit(&rest);
}

static struct allocation *pack_with_states(const struct allocation *rest, const struct task_states *states)
{
    struct task_states bounded = {0};
    if (!are_surely_small(states)) {
        type_copy(&type_task_states, &bounded, states);
        bound_events(&bounded);
        states = &bounded;
    }
    struct allocation whole = *rest;
    whole.task_states = *states;
    struct allocation *packed = record_pack(&whole);
    type_clear(&type_task_states, &bounded);
    return packed;
}

void node_report(struct transaction *tx, const char *node_id, const struct allocation_report *report)
{
    AUTO(unref_record) const struct allocation *before = record_ref(transaction_allocation(tx, report->id));
    if (!before || !text_equal(before->node_id, node_id) || !allocation_holds_resources(before) ||
        allocation_is_held_back(before) || report->client_status > CLIENT_FAILED)
        return;
    if (before->may_still_run && !client_status_has_ended(report->client_status))
        return;
    bool returns = before->client_status == CLIENT_UNKNOWN;
    if (returns && state_node(tx->state, node_id)->status != NODE_READY)
        return;

    AUTO(unref_record) struct allocation *after = edit_without_states(before);
    if (after->may_still_run) {
        after->may_still_run = false; /* It stays lost, but its ports are free now. */
    } else {
        after->client_status = report->client_status;
        text_set(&after->client_description, report->client_description);
        type_copy(POINTER_TO(&type_network_status), &after->network_status, &report->network_status);
        after->lost_at = 0;
        if (report->was_given_up && allocation_has_ended(after) && after->desired_status == DESIRED_RUN) {
            allocation_mark_lost(after);
            transaction_wake_for(tx, after, TRIGGER_RECONNECT);
        }
        take_verdict(tx, after, report);
    }
    AUTO(unref_record) struct allocation *packed = pack_with_states(after, &report->task_states);
    if (type_equal(&type_allocation, before, packed))
        return;

    if (returns)
        transaction_wake_for(tx, after, TRIGGER_RECONNECT);
    else if (needs_rescheduling(after))
        transaction_wake_job(tx, after->namespace, after->job_id, TRIGGER_ALLOC_FAILURE);
    else if (allocation_is_serving(after, tx->now) && !allocation_is_serving(before, tx->now))
        notice_serving(tx, after);
    /* After a reboot, a node starts nothing that is unknown until it hears what has become of it. */
    (returns ? transaction_send_allocation : transaction_put_allocation)(tx, TAKE(packed));
}

void node_report_reasons(struct transaction *tx, const char *node_id, const struct allocation_report *report)
{
    const struct allocation *allocation =
        report->journals.len ? transaction_allocation(tx, report->id) : NULL;
    if (allocation && text_equal(allocation->node_id, node_id))
        journals_extend(&tx->batch, allocation, &report->journals);
}

/* Instances that are down for good must not forbid restarts for good, so only those that are on their way
 * up use the budget: the ones that are starting, and the ones that hold a slot. */
static int64_t count_returning(const struct transaction *tx, const struct allocation *member)
{
    int64_t returning = 0;
    cursor_each (other, struct allocation,
                 state_job_allocations(tx->state, member->namespace, member->job_id))
        returning += text_equal(other->task_group, member->task_group) && !allocation_is_canary(other) &&
                     !allocation_is_terminal(other) && allocation_verdict(other) != VERDICT_UNHEALTHY &&
                     other->client_status != CLIENT_UNKNOWN && !allocation_is_serving(other, tx->now);
    return returning;
}

bool restart_slot_take(struct transaction *tx, const struct allocation *allocation)
{
    const struct task_group *group = job_find_group(allocation->job, allocation->task_group);
    if (!group || !group->update || group->update->max_parallel <= 0 || allocation_is_canary(allocation) ||
        !allocation_is_serving(allocation, tx->now))
        return true;
    if (count_returning(tx, allocation) >= group->update->max_parallel)
        return false;
    struct allocation *edited = record_edit(allocation);
    edited->restart_slot_until = nanos_add(tx->now, group->update->healthy_deadline);
    transaction_put_allocation(tx, edited);
    return true;
}

void restart_slot_release(struct transaction *tx, const struct allocation *allocation)
{
    if (!allocation->restart_slot_until)
        return;
    struct allocation *edited = record_edit(allocation);
    edited->restart_slot_until = 0;
    transaction_put_allocation(tx, edited);
    notice_serving(tx, edited);
}
