/* What must come to be once the faults have ended. Each is judged from the job and the processes. */
#include "node/registry/notes.h"
#include "sim/world/judge.h"
#include "state/catalog_entries.h"

#include <inttypes.h>
#include <string.h>

/* In a function with `insists`: returns false unless the condition holds. */
#define AWAIT(check, condition, ...)                \
    do {                                            \
        if (insists)                                \
            require(check, condition, __VA_ARGS__); \
        else if (!(condition))                      \
            return false;                           \
    } while (0)

struct held {
    VEC_OF(const struct registration *);
};

/* muster's entries, in every registry. */
static struct held list_entries(void)
{
    struct held held = {0};
    cursor_each (entry, struct catalog_entry, state_all(store_durable(world.store), &catalog_entries_table))
        vec_push(&held, &entry->service);
    nodes_each(node) if (node->consul != node[-1].consul)
        vec_each (entry, &node->consul->fake.entries) if (entry_instance(entry)) vec_push(&held, entry);
    return held;
}

static bool is_declared(enum declaration declaration)
{
    return declaration == DECLARED_BY_GROUP ||
           (declaration == DECLARED_BY_TWIN ? world.setting.has_twin : world.setting.has_sidecar);
}

static bool has_left_nothing(const struct instance *instance, const struct held *held, bool insists)
{
    const char *id = instance->record->id;
    vec_each (process, &instance->processes)
        AWAIT(NOTHING_OUTLIVES, (*process)->ended_at && (*process)->is_forgotten, "%.8s/%s %s", id,
              role_task((*process)->role), (*process)->ended_at ? "was never released" : "still runs");
    bool is_listed = false;
    vec_each (entry, held)
        is_listed |= entry_instance(*entry) == instance;
    if (instance->entries[DECLARED_BY_GROUP].id)
        AWAIT(NO_STALE_ENTRY, !is_listed, "%.8s is still listed", id);
    return true;
}

/* A crash right after the signal of a restart may keep that order off the disk. */
static bool is_on_its_way_down(const struct process *process)
{
    const struct host *host = process->instance->host;
    return process->signalled_at && !(host->down_since > process->signalled_last_at &&
                                      host_was_troubled(host, process->signalled_last_at));
}

static bool is_served(const struct instance *instance, enum declaration declaration, const struct held *held,
                      bool insists)
{
    const char *id = instance->record->id, *task = role_task(role_of_declaration(declaration));
    const struct process *process = instance_process(instance, role_of_declaration(declaration));
    AWAIT(COUNT_CONVERGES, process_is_alive(process) && !is_on_its_way_down(process), "%.8s/%s does not run",
          id, task);
    if (process->sick_at)
        AWAIT(SICK_RUN_IS_RESTARTED, false, "%.8s/%s was never restarted", id, task);
    if (process->withdrawn_at)
        AWAIT(process->withdrawal_blames, false, "%.8s/%s lost its entry, and runs on", id, task);

    const struct registration *found = NULL;
    vec_each (entry, held)
        if (entry_instance(*entry) == instance && entry_declaration(*entry) == declaration)
            found = *entry;
    AWAIT(ENTRIES_FOLLOW_TASKS, found, "%.8s/%s has no entry", id, task);
    const struct service *service = &instance->record->job->groups.items[0].services.items[0];
    size_t checks = declaration == DECLARED_BY_GROUP  ? service->checks.len
                    : declaration == DECLARED_BY_TWIN ? 1
                                                      : 2;
    AWAIT(ENTRIES_FOLLOW_TASKS,
          strlist_equal(&found->tags, &service->tags) && found->checks.len == checks &&
              found->port == instance_port(instance, process->role),
          "%s is not as the job has it", found->id);
    AWAIT(ENTRIES_FOLLOW_TASKS, registration_status(found) == HEALTH_PASSING && process->passed_at,
          "%s is not passing", found->id);
    return true;
}

static bool is_running_well(const struct instance *instance, const struct held *held, bool insists)
{
    for (enum declaration declaration = 0; declaration < DECLARATION_COUNT; declaration++)
        if (is_declared(declaration) && !is_served(instance, declaration, held, insists))
            return false;
    vec_each (process, &instance->processes)
        if (insists && (*process)->sick_at && (*process)->signalled_at)
            exercise(SICK_RUN_IS_RESTARTED);
    return true;
}

bool judge_settled(bool insists)
{
    const struct state *state = store_durable(world.store);
    const struct listing *listing = state_listing(state, "default", "web");
    AWAIT(ACKNOWLEDGED_SURVIVES, listing, "the job is gone");
    AUTO(free_vec) struct held held = list_entries();
    int64_t running = 0;
    vec_each (each, &instances) {
        const struct instance *instance = *each;
        const struct allocation *record = instance->record;
        if (!(instance->is_unwanted ? has_left_nothing : is_running_well)(instance, &held, insists))
            return false;
        if (instance->is_unwanted)
            continue;
        running++;
        AWAIT(COUNT_CONVERGES, record->client_status == CLIENT_RUNNING,
              "%.8s runs, and the server has it as %s", record->id,
              enum_name(&type_client_status, (int)record->client_status));
    }
    const struct deployment *deployment = state_latest_deployment(state, listing);
    if (deployment)
        AWAIT(DEPLOYMENT_ENDS, !deployment_is_active(deployment), "%s", deployment->status_description);
    vec_each (instance, &instances)
        if (!(*instance)->is_unwanted)
            AWAIT(COUNT_CONVERGES, (*instance)->record->job_index == listing->job_index,
                  "%.8s is at version %" PRIu64, (*instance)->record->id, (*instance)->record->job->version);
    AWAIT(COUNT_CONVERGES, running == listing->job->groups.items[0].count,
          "%" PRId64 " run instead of %" PRId64, running, listing->job->groups.items[0].count);
    return true;
}

bool judge_emptied(bool insists)
{
    AUTO(free_vec) struct held held = list_entries();
    vec_each (instance, &instances)
        if (!has_left_nothing(*instance, &held, insists))
            return false;
    nodes_each(node)
    {
        const char *key = disk_any_key(node->disk, "registry-notes/" NOTE_OF_CHOICE);
        AWAIT(NOTHING_OUTLIVES, !key, "%s still stores %s", node->name, key);
    }
    return true;
}

static bool tells_of_refusal(const struct allocation *allocation)
{
    vec_each (task, &allocation->task_states)
        vec_each (event, &task->value.events)
            if (strstr(text_or_empty(event->display_message), "Permission denied"))
                return true;
    return false;
}

bool judge_refusal(bool insists)
{
    vec_each (each, &instances) {
        const struct instance *instance = *each;
        if (instance->is_unwanted || !instance->host->consul->refused_task)
            continue;
        AWAIT(REFUSAL_IS_CONTAINED, instance->entries[DECLARED_BY_TWIN].is_present, "%.8s/%s is held back",
              instance->record->id, role_task(ROLE_TWIN));
        AWAIT(REFUSAL_IS_CONTAINED, tells_of_refusal(instance->record), "no event of %.8s tells of it",
              instance->record->id);
    }
    return true;
}
