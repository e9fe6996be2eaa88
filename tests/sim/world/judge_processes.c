/* Judges what is done to processes. */
#include "node/drivers/driver.h"
#include "sim/world/judge.h"

#define PROMPTLY (100 * MILLISECOND)
#define SHORTEST_INTERVAL SECOND

#define NAMED "%.8s/%s"
#define NAME(process) (process)->instance->record->id, role_task((process)->role)

void judge_start(struct instance *instance, enum role role, const struct run_request *request)
{
    const char *id = instance->record->id;
    if (stillness)
        violate(*stillness, NAMED " was started", id, role_task(role));
    const struct process *previous = instance_process(instance, role);
    if (previous)
        require(ONE_COPY, previous->ended_at, NAMED " was started beside its last run", id, role_task(role));
    AUTO(free_text) char *endpoint = instance_endpoint(instance, ROLE_WEB);
    const char *given = text_or_empty(strmap_get(request->env, "NOMAD_ADDR_http"));
    require(ONE_ADDRESS, text_equal(given, endpoint), "NOMAD_ADDR_http is \"%s\" instead of %s", given,
            endpoint);
}

static bool has_failed(const struct process *process)
{
    return process->sick_at || (process->ended_at && !process->signalled_at && process->exit_code != 0);
}

/* Three failures use up a task's attempts, and take the allocation down. */
static bool may_have_failed(const struct instance *instance)
{
    int failures[ROLE_COUNT] = {0};
    vec_each (process, &instance->processes)
        if ((*process)->ended_at && ++failures[(*process)->role] >= 3)
            return true;
    return false;
}

static bool is_stop_called_for(const struct process *process)
{
    const struct instance *instance = process->instance;
    /* A crash may lose the order to restart after it has been acted on, but no later run inherits it. */
    bool is_restarted = instance->restarted_at >= process->started_at;
    bool may_give_up =
        world.setting.stop_after_disconnect &&
        (instance->host->troubled_until || instance->host->down_since || SERVER->troubled_until);
    return instance->is_unwanted || is_restarted || may_give_up || may_have_failed(instance);
}

/* The group's check probes "web", and unless it names that task, it restarts all that run. */
static bool is_check_against(const struct process *process)
{
    if (process->sick_at)
        return true;
    vec_each (other, &process->instance->processes)
        if (!world.setting.names_task && (*other)->role == ROLE_WEB && *other != process &&
            has_failed(*other) &&
            (!(*other)->ended_at || (process->role != ROLE_WEB && (*other)->ended_at > process->started_at)))
            return true;
    return false;
}

static void judge_cause(const struct process *process)
{
    const struct setting *setting = &world.setting;
    const struct instance *instance = process->instance;
    nanos age = world.now - process->started_at - setting->group_delay - setting->task_delay;
    nanos owed = setting->grace + (setting->limit - 1) * SHORTEST_INTERVAL;
    if (is_check_against(process)) {
        if (process->role <= ROLE_TWIN)
            require(EACH_RUN_HAS_GRACE, age >= owed, NAMED " is restarted after %s of %s", NAME(process),
                    duration_text(age).text, duration_text(owed).text);
        return;
    }
    if (!stillness && age < owed)
        violate(EACH_RUN_HAS_GRACE, NAMED " is stopped after %s of its grace", NAME(process),
                duration_text(age).text);
    bool is_outage = MAX(instance->host->troubled_until, SERVER->troubled_until) > process->started_at;
    violate(is_outage && !stillness ? OUTAGE_KEEPS_TASKS : instance_blame(instance, OUTAGE_KEEPS_TASKS),
            NAMED " is signalled, and nothing calls for that", NAME(process));
}

/* A group's service that names no task stays while any main task serves. */
static bool entry_may_stay(const struct process *process)
{
    const struct instance *instance = process->instance;
    if (process->role != ROLE_WEB || !world.setting.has_twin || world.setting.names_task)
        return false;
    const struct process *twin = instance_process(instance, ROLE_TWIN);
    bool both_restart =
        instance->restarts_all && !process->sick_at && twin && twin->told_at &&
        instance->restarted_at > MAX(twin->told_at, process->told_at) &&
        world.now >= instance->restarted_at + world.setting.group_delay + world.setting.task_delay;
    return !both_restart;
}

static void judge_withdrawal(const struct process *process)
{
    const struct setting *setting = &world.setting;
    const struct instance *instance = process->instance;
    nanos delay = setting->group_delay + setting->task_delay;
    if (entry_may_stay(process) || host_was_troubled(instance->host, world.now - delay))
        return;
    const struct listed *entry =
        &instance->entries[process->role == ROLE_WEB ? DECLARED_BY_GROUP : DECLARED_BY_TWIN];
    if (entry->is_present)
        violate(WITHDRAWN_BEFORE_SIGNAL, NAMED " is signalled while %s is registered", NAME(process),
                entry->id);
    if (process->withdrawn_at)
        require(WITHDRAWN_BEFORE_SIGNAL, world.now - process->withdrawn_at >= delay,
                NAMED " is signalled %s after its entry went, instead of %s", NAME(process),
                duration_text(world.now - process->withdrawn_at).text, duration_text(delay).text);
}

void judge_signal(struct process *process)
{
    struct instance *instance = process->instance;
    bool is_called_for = is_stop_called_for(process);
    if (!process->signalled_at) {
        if (!is_called_for || stillness)
            judge_cause(process);
        if (process->role <= ROLE_TWIN)
            judge_withdrawal(process);
        process->signalled_at = world.now;
    }
    process->signalled_last_at = instance->stirred_at = world.now;

    /* A check_restart of the group restarts each task by itself. */
    if (process->role == ROLE_SIDECAR && is_called_for && !is_check_against(process))
        require(SIDECAR_GOES_LAST,
                !process_is_alive(instance_process(instance, ROLE_WEB)) &&
                    !process_is_alive(instance_process(instance, ROLE_TWIN)),
                NAMED " is signalled while a main task runs", NAME(process));
}

void judge_kill(struct process *process, bool is_known)
{
    if (!is_known && is_stop_called_for(process))
        return;
    require(KILLED_AT_TIMEOUT,
            process->signalled_at &&
                world.now >= process->signalled_at + world.setting.kill_timeout - MICROSECOND,
            NAMED " is killed before its kill timeout", NAME(process));
}

void judge_end(struct process *process)
{
    const struct host *host = process->instance->host;
    if (process->role == ROLE_WEB && process->instance->entries[DECLARED_BY_TWIN].is_present)
        exercise(SIBLING_KEEPS_ENTRY);
    if (!process->signalled_at || !host->is_up || world.current != host || !process->run)
        return;
    bool spans_restart = host->up_since > process->signalled_last_at;
    /* A signal that a crash kept off the disk is sent again, so the last one counts. */
    nanos due =
        MAX(process->signalled_last_at + world.setting.kill_timeout, MAX(host->up_since, host->paused_until));
    require(spans_restart ? RESTART_KEEPS_DEADLINE : KILLED_AT_TIMEOUT, world.now <= due + PROMPTLY,
            NAMED " is killed %s late", NAME(process), duration_text(world.now - due).text);
}

void judge_unclaimed(const struct process *process)
{
    const struct instance *instance = process->instance;
    require(DAMAGE_IS_CONTAINED, instance->damaged_at >= instance->host->down_since,
            NAMED " is ended as nobody's, though its record is whole", NAME(process));
}

void judge_exposure(const struct host *host, enum check check)
{
    vec_each (instance, &instances)
        if ((host == SERVER || (*instance)->host == host) && !(*instance)->is_unwanted &&
            process_is_well(instance_process(*instance, ROLE_WEB)))
            exercise(check);
}
