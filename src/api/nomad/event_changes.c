/* Which events a batch makes. Nomad names an event after the operation that wrote it. A follower is not told
 * of operations, only of what they changed, so the name is worked out from that. */
#include "api/nomad/event_topics.h"

#include "state/acl_tables.h"
#include "state/catalog_tables.h"
#include "state/journals.h"
#include "state/namespace_tables.h"
#include "state/workload_tables.h"

static void add(struct change_events *out, const struct event_topic *topic, const char *type,
                const void *record, const void *related)
{
    vec_push(out, (struct change_event){topic, type, record_ref(record), record_ref(related)});
}

void change_events_clear(struct change_events *events)
{
    vec_each (event, events) {
        record_unref(event->record);
        record_unref(event->related);
    }
    vec_clear(events);
}

/* Each of these gives NULL for a change that does not tell which operation made it. */

static const char *job_operation(const void *old, const void *new)
{
    const struct listing *before = old, *after = new;
    if (after && before && before->job_index == after->job_index)
        return NULL;
    return !after || after->job->stop ? "JobDeregistered" : "JobRegistered";
}

static const char *allocation_operation(const void *old, const void *new)
{
    const struct allocation *before = old, *after = new;
    if (!before || before->job_index != after->job_index || before->desired_status != after->desired_status)
        return "PlanResult";
    if (before->desired_transition.migrate != after->desired_transition.migrate)
        return "AllocationUpdateDesiredStatus";
    return allocation_is_canary(before) && !allocation_is_canary(after) ? "DeploymentPromotion"
                                                                        : "AllocationUpdated";
}

static const char *deployment_operation(const void *old, const void *new)
{
    const struct deployment *before = old, *after = new;
    if (!before)
        return "PlanResult";
    vec_each (group, &after->groups) {
        const struct deployment_group *was = deployment_group(before, group->key);
        if (was && !was->promoted && group->value.promoted)
            return "DeploymentPromotion";
    }
    return before->status != after->status ? "DeploymentStatusUpdate" : NULL;
}

static const char *evaluation_operation(const void *old, const void *new)
{
    const struct evaluation *after = new;
    if (!old && after->triggered_by == TRIGGER_JOB_REGISTER)
        return "JobRegistered";
    return !old && after->triggered_by == TRIGGER_JOB_DEREGISTER ? "JobDeregistered" : "EvaluationUpdated";
}

static const char *node_operation(const void *old, const void *new)
{
    const struct node *before = old, *after = new;
    if (!before || !after)
        return after ? "NodeRegistration" : "NodeDeregistration";
    if (!type_equal(POINTER_TO(&type_node_drain), &before->drain, &after->drain) ||
        !type_equal(POINTER_TO(&type_drain_history), &before->last_drain, &after->last_drain))
        return "NodeDrain";
    if (before->eligibility != after->eligibility)
        return "NodeEligibility";
    return before->status != after->status ? "NodeStreamEvent" : "NodeRegistration";
}

static const struct source_table {
    const struct table *table;
    const struct event_topic *topic;
    const char *(*operation)(const void *before, const void *after);
    const char *written; /* The type when nothing in the batch tells a better one. */
    const char *deleted; /* NULL where a deletion is only housekeeping, and makes no event. */
} sources[] = {
    {&allocations_table, &allocation_topic, allocation_operation},
    {&evaluations_table, &evaluation_topic, evaluation_operation},
    {&deployments_table, &deployment_topic, deployment_operation, "DeploymentStatusUpdate"},
    {&listings_table, &job_topic, job_operation, "EvaluationUpdated", "JobDeregistered"},
    {&nodes_table, &node_topic, node_operation, NULL, "NodeDeregistration"},
    {&node_pools_table, &node_pool_topic, NULL, "NodePoolUpserted", "NodePoolDeleted"},
    {&acl_tokens_table, &acl_token_topic, NULL, "ACLTokenUpserted", "ACLTokenDeleted"},
    {&acl_policies_table, &acl_policy_topic, NULL, "ACLPolicyUpserted", "ACLPolicyDeleted"},
    {&acl_roles_table, &acl_role_topic, NULL, "ACLRoleUpserted", "ACLRoleDeleted"},
    {&variables_table, &variable_topic, NULL, "VariableUpserted", "VariableDeleted"},
};

/* A job's status and a deployment's counts follow from what happened to allocations. */
static const char *allocations_operation(const struct batch *batch)
{
    vec_each (change, &batch->changes)
        if (change->table == &allocations_table && change->after)
            return allocation_operation(change->before, change->after);
    return NULL;
}

static void add_plain(struct change_events *out, const struct source_table *source,
                      const struct change *change, const char *cause)
{
    if (!change->after) {
        if (source->deleted)
            add(out, source->topic, source->deleted, change->before, NULL);
        return;
    }
    const char *type = source->operation ? source->operation(change->before, change->after) : source->written;
    add(out, source->topic, text_or(type, text_or(cause, source->written)), change->after, NULL);
}

static void add_service(struct change_events *out, const struct state *state, const char *type,
                        const struct catalog_entry *entry)
{
    if (!text_equal(entry->service.id, CATALOG_SERVER_SERVICE))
        add(out, &service_topic, type, entry, state_get(state, &catalog_nodes_table, KEY(entry->node_id)));
}

/* Health counts as a change, because it decides whether /v1/service/:name lists the instance. */
static void add_entry(struct change_events *out, const struct state *state, const struct change *change)
{
    const struct catalog_entry *before = change->before, *after = change->after;
    if (!after)
        add_service(out, state, "ServiceDeregistration", before);
    else if (!before || before->service_index != after->service_index ||
             registration_status(&before->service) != registration_status(&after->service))
        add_service(out, state, "ServiceRegistration", after);
}

static void add_entries_of_node(struct change_events *out, const struct state *state,
                                const struct change *change)
{
    const struct catalog_node *before = change->before, *after = change->after;
    if (!before || !after ||
        (health_checks_status(&before->checks) == health_checks_status(&after->checks) &&
         text_equal(before->address, after->address)))
        return;
    cursor_each (entry, struct catalog_entry,
                 state_find(state, &catalog_entries_table, BY_KEY, KEY(after->id)))
        add_service(out, state, "ServiceRegistration", entry);
}

/* A copy without the value, so that a few large ones do not push all else out of the buffer. */
static void add_key(struct change_events *out, const struct change *change)
{
    const struct kv_pair *pair = change->after ? change->after : change->before;
    AUTO(unref_record) struct kv_pair *bare = record_new(&type_kv_pair);
    bare->record.create_index = pair->record.create_index;
    bare->record.modify_index = pair->record.modify_index;
    bare->key = text_dup(pair->key);
    bare->flags = pair->flags;
    bare->lock_index = pair->lock_index;
    add(out, &kv_topic, change->after ? "KVUpserted" : "KVDeleted", bare, NULL);
}

/* The other reasons are details that `why` gives. */
static const struct {
    const struct event_topic *topic;
    const char *type;
} reason_events[] = {
    [REASON_CHECK_RESULT] = {&check_topic, "CheckStatusChanged"},
    [REASON_CHECK_UNKNOWN] = {&check_topic, "CheckUnknown"},
    [REASON_CHECK_RESTART] = {&check_topic, "CheckRestart"},
    [REASON_REGISTERED] = {&registration_topic, "RegistrationWritten"},
    [REASON_UPDATED] = {&registration_topic, "RegistrationUpdated"},
    [REASON_WITHDRAWN] = {&registration_topic, "RegistrationWithdrawn"},
    [REASON_REPAIRED] = {&registration_topic, "RegistrationRepaired"},
    [REASON_REFUSED] = {&registration_topic, "RegistrationRefused"},
    [REASON_INVALID] = {&registration_topic, "RegistrationInvalid"},
    [REASON_BREAKER] = {&registration_topic, "RegistrationHeld"},
    [REASON_OUTAGE] = {&registration_topic, "RegistryUnavailable"},
    [REASON_RECOVERED] = {&registration_topic, "RegistryRecovered"},
};

static void add_reasons(struct change_events *out, const struct change *change)
{
    const struct journal *journal = change->after;
    if (!journal)
        return;
    uint64_t told = journal_last_sequence(change->before);
    vec_each (reason, &journal->reasons) {
        size_t kind = reason->kind;
        if (reason->sequence <= told || kind >= ARRAY_LEN(reason_events) || !reason_events[kind].topic)
            continue;
        add(out, reason_events[kind].topic, reason_events[kind].type, journal, NULL);
        out->items[out->len - 1].reason = reason;
    }
}

void events_of_batch(const struct batch *batch, const struct state *state, struct change_events *out)
{
    const char *cause = allocations_operation(batch);
    vec_each (change, &batch->changes) {
        if (change->before == change->after)
            continue;
        for (size_t i = 0; i < ARRAY_LEN(sources); i++)
            if (change->table == sources[i].table)
                add_plain(out, &sources[i], change, cause);
        if (change->table == &catalog_entries_table)
            add_entry(out, state, change);
        else if (change->table == &catalog_nodes_table)
            add_entries_of_node(out, state, change);
        else if (change->table == &journals_table)
            add_reasons(out, change);
        else if (change->table == &kv_table)
            add_key(out, change);
    }
}
