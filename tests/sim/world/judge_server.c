/* Judges each of the server's durable writes, as a client of its API would see them. */
#include "base/json.h"
#include "scheduler/run.h"
#include "sim/world/judge.h"
#include "state/catalog_entries.h"

#include <inttypes.h>

/* Consul's probe, and then the node's next listing. */
#define SICKNESS_LAG (8 * SECOND)
#define DEATH_LAG (10 * MILLISECOND)

static struct store_observer observer;
static uint64_t acknowledged_index;
/* What the server that died last had shown. */
static VEC(struct change) shown;

static void note_allocation(const struct allocation *allocation)
{
    struct instance *instance = instance_find(allocation->id);
    if (!instance) {
        instance = NEW(struct instance);
        nodes_each(node) if (text_equal(node->id.text, allocation->node_id)) instance->host = node;
        vec_push(&instances, instance);
    } else if (instance->record->job_index != allocation->job_index ||
               allocation_is_canary(instance->record) != allocation_is_canary(allocation)) {
        instance->edited_at = world.now;
        /* An edit voids its verdict, and only one that runs meanwhile is still known to be up. */
        instance->was_up &= allocation->client_status == CLIENT_RUNNING;
    }
    trace("%.8s on %s: v%" PRIu64 ", %s, %s, verdict %d %s", allocation->id, instance->host->name,
          allocation->job->version, enum_name(&type_desired_status, (int)allocation->desired_status),
          enum_name(&type_client_status, (int)allocation->client_status), (int)allocation_verdict(allocation),
          text_or_empty(allocation->desired_description));
    record_assign(&instance->record, allocation);
    instance->is_unwanted |= allocation_is_terminal(allocation);
    if (allocation_verdict(allocation) != VERDICT_NONE)
        instance->was_up = allocation_verdict(allocation) == VERDICT_HEALTHY;
}

/* ---- Health ---- */

/* Until when a node may take it for well. */
static nanos seems_well_until(const struct process *process)
{
    nanos thawed_at = process->instance->host->thawed_at;
    nanos until = process->ended_at ? MAX(process->ended_at, thawed_at) + DEATH_LAG : world.now;
    bool is_blind = host_was_troubled(process->instance->host, process->sick_at);
    return process->sick_at && !is_blind ? MIN(until, process->sick_at + SICKNESS_LAG) : until;
}

/* The longest time, within those bounds, for which each main task from `role` on had one run that passed. */
static nanos longest_well(const struct instance *instance, enum role role, nanos from, nanos until)
{
    if (role > (world.setting.has_twin ? ROLE_TWIN : ROLE_WEB))
        return until - from;
    nanos longest = 0;
    vec_each (each, &instance->processes) {
        const struct process *process = *each;
        if (process->role != role || !process->passed_at)
            continue;
        nanos well = longest_well(instance, role + 1, MAX(from, process->passed_at),
                                  MIN(until, seems_well_until(process)));
        longest = MAX(longest, well);
    }
    return longest;
}

static void judge_health(const struct instance *instance)
{
    nanos well = longest_well(instance, ROLE_WEB, 0, world.now);
    require(HEALTHY_IS_EARNED, well >= world.setting.min_healthy_time, "%.8s is healthy after %s of %s",
            instance->record->id, duration_text(well).text,
            duration_text(world.setting.min_healthy_time).text);
}

/* ---- The budget ---- */

static bool is_up(const struct allocation *allocation)
{
    return !allocation_is_terminal(allocation) && allocation->client_status == CLIENT_RUNNING &&
           allocation_verdict(allocation) != VERDICT_UNHEALTHY;
}

static void judge_budget(const struct allocation *before, const struct allocation *after)
{
    const struct state *state = store_durable(world.store);
    const struct listing *listing = state_listing(state, "default", "web");
    bool is_drained =
        text_equal(after->desired_description, STOP_MIGRATED) && !before->desired_transition.migrate;
    if (!listing || !is_up(before) || !instance_find(before->id)->was_up || allocation_is_canary(before) ||
        !(is_drained || text_equal(after->desired_description, STOP_UPDATED)))
        return;
    /* Until such a deployment moves on, the count may have places that are not to be filled. */
    const struct deployment *deployment = state_latest_deployment(state, listing);
    if (is_drained && deployment &&
        (deployment->status == DEPLOYMENT_FAILED || deployment_awaits_promotion(deployment)))
        return;
    int64_t up = 0, count = listing->job->groups.items[0].count;
    cursor_each (allocation, struct allocation, state_job_allocations(state, "default", "web"))
        up += is_up(allocation);
    if (count > 1)
        require(BUDGET_HOLDS, up >= count - 1, "stopping %.8s leaves %" PRId64 " of %" PRId64 " up",
                after->id, up, count);
}

/* ---- Writes ---- */

static void judge_ending(const struct instance *instance)
{
    const struct allocation *allocation = instance->record;
    for (size_t i = 0; !world.setting.uses_consul && i < DECLARATION_COUNT; i++)
        if (instance->entries[i].is_present)
            require(CATALOG_DROPS_AT_ONCE,
                    !cursor_first(state_find(store_durable(world.store), &catalog_entries_table,
                                             ENTRIES_BY_ALLOCATION, KEY(allocation->id))),
                    "%.8s has ended, and is still listed", allocation->id);
    if (allocation->client_status == CLIENT_LOST)
        return;
    vec_each (process, &instance->processes)
        require(NOTHING_OUTLIVES, (*process)->ended_at, "%.8s has ended, and its task %s runs",
                allocation->id, role_task((*process)->role));
}

static void judge_allocation(const struct allocation *before, const struct allocation *after)
{
    const struct instance *instance = instance_find(after->id);
    if (allocation_is_terminal(before))
        require(FINISHED_STAYS_FINISHED,
                allocation_is_terminal(after) &&
                    (!allocation_has_ended(before) || after->client_status == before->client_status),
                "%.8s came back as %s", after->id, enum_name(&type_client_status, (int)after->client_status));
    if (allocation_verdict(after) == VERDICT_HEALTHY && allocation_verdict(before) != VERDICT_HEALTHY)
        judge_health(instance);
    if (allocation_has_ended(after) && !allocation_has_ended(before))
        judge_ending(instance);
    judge_budget(before, after);
}

static void judge_entry(const struct catalog_entry *before, const struct catalog_entry *after)
{
    if (after && allocation_has_ended(instance_find(after->allocation_id)->record))
        violate(CATALOG_DROPS_AT_ONCE, "%s is written after its allocation has ended", after->service.id);
    judge_write(SERVER, before ? &before->service : NULL, after ? &after->service : NULL);
}

static void on_durable(UNUSED struct store_observer *self, const struct batch *batch)
{
    vec_each (change, &batch->changes)
        if (change->table == &allocations_table && change->after)
            note_allocation(change->after);
    vec_each (change, &batch->changes)
        if (change->table == &allocations_table && change->before && change->after)
            judge_allocation(change->before, change->after);
    vec_each (change, &batch->changes)
        if (change->table == &catalog_entries_table && (change->before || change->after))
            judge_entry(change->before, change->after);
}

/* ---- Crashes ---- */

void judge_acknowledged(uint64_t index)
{
    acknowledged_index = MAX(acknowledged_index, index);
}

void judge_server_dies(void)
{
    store_unobserve(&observer);
    const struct state *state = store_durable(world.store);
    const struct table *table;
    for (size_t i = 0; (table = state_table_at(state, i)); i++)
        cursor_each (record, void, state_all(state, table))
            vec_push(&shown, (struct change){.table = table, .before = record_ref(record)});
    judge_acknowledged(state_index(state));
}

void judge_server_clear(void)
{
    vec_each (change, &shown)
        record_unref(change->before);
    vec_clear(&shown);
}

/* The write that was under way may have been made, and have changed or deleted any record. */
static void judge_survival(const struct state *state)
{
    require(ACKNOWLEDGED_SURVIVES,
            state_index(state) >= acknowledged_index && store_damaged(world.store)->len == 0,
            "it is back at index %" PRIu64 " of %" PRIu64 ", with %zu damaged records", state_index(state),
            acknowledged_index, store_damaged(world.store)->len);
    vec_each (change, &shown) {
        const struct record *found =
            state_get(state, change->table, change->table->keys[BY_KEY](change->before));
        bool is_same = found && type_equal(change->table->type, change->before, found);
        bool is_overtaken =
            found ? found->modify_index > acknowledged_index : state_index(state) > acknowledged_index;
        require(ACKNOWLEDGED_SURVIVES, is_same || is_overtaken, "%s has become %s",
                json_encode_text(change->table->type, change->before, JSON_INTERNAL),
                found ? json_encode_text(change->table->type, found, JSON_INTERNAL) : "absent");
    }
}

void judge_server_started(void)
{
    const struct state *state = store_durable(world.store);
    if (shown.len)
        judge_survival(state);
    vec_each (change, &shown)
        if (change->table == &catalog_entries_table &&
            !state_get(state, change->table, change->table->keys[BY_KEY](change->before)))
            judge_note_entry(&((const struct catalog_entry *)change->before)->service, false);
    judge_server_clear();
    cursor_each (allocation, struct allocation, state_all(state, &allocations_table))
        note_allocation(allocation);
    cursor_each (entry, struct catalog_entry, state_all(state, &catalog_entries_table))
        judge_note_entry(&entry->service, true);
    observer = (struct store_observer){.durable = on_durable};
    store_observe(world.store, &observer);
}
