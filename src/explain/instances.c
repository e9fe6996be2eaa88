/* The present state of an entry and its checks, which is the latest of each subject in its journal. */
#include "explain/teller.h"

#include "model/registration_mark.h"
#include "state/catalog_tables.h"

/* The breaker's longest pause, and a little. */
#define FIGHT_MEMORY (11 * MINUTE)

static enum standing standing_of(enum health_status status)
{
    return status == HEALTH_PASSING   ? STANDING_PASSING
           : status == HEALTH_WARNING ? STANDING_WARNING
                                      : STANDING_CRITICAL;
}

static struct instance_check *check_for(struct service_instance *instance, const struct reason *reason)
{
    vec_each (check, &instance->checks)
        if (text_equal(check->id, reason->check_id))
            return check;
    struct instance_check *check = vec_add(&instance->checks);
    *check = (struct instance_check){reason->check_id, reason->check, .standing = STANDING_PENDING};
    check->is_foreign = !text_starts_with(reason->check_id, text_or_empty(instance->service_id));
    return check;
}

static void follow_check(struct service_instance *instance, const struct reason *reason)
{
    if (reason->kind == REASON_CHECK_RESTART)
        return;
    struct instance_check *check = check_for(instance, reason);
    if (reason->kind == REASON_CHECK_REMOVED) {
        vec_remove(&instance->checks, (size_t)(check - instance->checks.items));
        return;
    }
    check->output = reason->text;
    if (reason->kind == REASON_CHECK_OUTPUT)
        return;
    check->since = reason->time;
    check->withholds_traffic = reason->status == HEALTH_CRITICAL;
    check->standing = reason->kind == REASON_CHECK_RESULT ? standing_of(reason->status) : STANDING_PENDING;
    if (reason->kind == REASON_CHECK_BEGAN) {
        check->began = reason;
        check->first_pass = NULL;
        return;
    }
    check->changes += 1 + reason->skipped;
    if (check->standing == STANDING_PASSING && !check->first_pass)
        check->first_pass = reason;
}

static void follow_entry(struct service_instance *instance, const struct reason *reason)
{
    if (reason->kind == REASON_REFUSED || reason->kind == REASON_INVALID)
        instance->hindrance = instance->refusal = reason;
    else if (reason->kind == REASON_OUTAGE)
        instance->hindrance = reason;
    else if (reason->kind == REASON_RECOVERED)
        instance->hindrance = instance->refusal; /* The same refusal is not recorded twice. */
    else if (reason->kind != REASON_BREAKER)
        instance->hindrance = instance->refusal = NULL;
    if (reason->entry) {
        instance->address = reason->entry->address;
        instance->port = reason->entry->port;
        instance->tags = reason->entry->tags;
    }
    if (reason->entry || reason->kind == REASON_WITHDRAWN) {
        instance->write = reason;
        instance->is_registered = reason->entry != NULL;
    }
    if (reason->kind == REASON_WITHDRAWN)
        vec_clear(&instance->checks);
}

static void add_foreign_checks(struct service_instance *instance, const struct health_checks *checks)
{
    vec_each (check, checks)
        if (check->status == HEALTH_CRITICAL && !registration_owns_check(instance->service_id, check->id))
            vec_push(&instance->checks,
                     (struct instance_check){check->id, check->name, text_or(check->output, check->notes),
                                             STANDING_CRITICAL, .withholds_traffic = true,
                                             .is_foreign = true});
}

/* Maintenance mode and a node's silence are the catalog's own knowledge. */
static void consult_catalog(const struct state *state, struct service_instance *instance)
{
    const struct catalog_entry *entry =
        state_get(state, &catalog_entries_table, KEY(instance->node_id, instance->service_id));
    const struct catalog_node *node = state_get(state, &catalog_nodes_table, KEY(instance->node_id));
    if (entry)
        add_foreign_checks(instance, &entry->service.checks);
    if (entry && node)
        add_foreign_checks(instance, &node->checks);
}

static void judge(struct service_instance *instance)
{
    instance->gets_traffic = instance->is_registered;
    instance->standing = instance->is_registered                  ? STANDING_PASSING
                         : instance->hindrance || instance->write ? STANDING_CRITICAL
                                                                  : STANDING_PENDING;
    vec_each (check, &instance->checks) {
        instance->gets_traffic &= !check->withholds_traffic;
        instance->standing = MIN(instance->standing, check->standing);
    }
    if (instance->hindrance)
        instance->trouble = instance->hindrance->text;
    else if (instance->write && !instance->is_registered)
        instance->trouble = instance->write->text;
}

/* Describes the journal's entry, live or not. Release `checks` with vec_clear. */
struct service_instance instance_of(const struct state *state, const struct journal *journal,
                                    const struct allocation *allocation)
{
    struct service_instance instance = {
        .service_id = text_or_empty(journal->service_id),
        .service = text_or_empty(journal->service),
        .allocation_id = allocation->id,
        .job_id = allocation->job_id,
        .task = journal->task,
        .node_id = allocation->node_id,
        .node_name = allocation->node_name,
        .registry = journal->registry,
        .provider = journal->is_nomad_provider ? "nomad" : "consul",
        .is_in_doubt = journal->has_lost_subjects || has_lost_reasons(state, allocation),
        .journal = journal,
        .allocation = allocation,
    };
    vec_each (reason, &journal->reasons)
        (reason_is_about_check(reason) ? follow_check : follow_entry)(&instance, reason);
    if (instance.is_registered && journal->registry == PLACE_BUILTIN_CATALOG)
        consult_catalog(state, &instance);
    judge(&instance);
    return instance;
}

/* Withdrawn, and not expected back. */
static bool is_gone(const struct service_instance *instance)
{
    if (instance->is_registered || !instance->write || instance->hindrance || instance->checks.len)
        return false;
    const struct task_state *task =
        instance->task ? map_find(&instance->allocation->task_states, instance->task) : NULL;
    return allocation_is_terminal(instance->allocation) || (task && task->state == TASK_DEAD) ||
           text_equal(instance->write->text, WITHDRAWN_FOR_GOOD);
}

void find_instances(const struct state *state, struct cursor journals, struct service_instances *out)
{
    cursor_each (journal, struct journal, journals) {
        const struct allocation *allocation = state_allocation(state, journal->allocation_id);
        if (!allocation || allocation_has_ended(allocation) || text_is_empty(journal->service))
            continue;
        struct service_instance instance = instance_of(state, journal, allocation);
        if (is_gone(&instance))
            vec_clear(&instance.checks);
        else
            vec_push(out, instance);
    }
}

bool is_being_fought_over(const struct journal *journal, nanos now)
{
    const struct reason *breaker = latest_reason(journal, REASON_BREAKER);
    const struct reason *repair = latest_reason(journal, REASON_REPAIRED);
    return breaker && now - MAX(breaker->time, repair ? repair->time : 0) < FIGHT_MEMORY;
}
