#include "scheduler/plan_catalog.h"

#include "model/driver_config.h"
#include "model/registration_mark.h"
#include "model/registration_wanted.h"

#include <inttypes.h>

static struct task_env environment_of(void *context, const struct task *task)
{
    struct task_env_input input = *(const struct task_env_input *)context;
    input.task = task;
    return task_env_build(&input);
}

/* The entries of an allocation with all its tasks running, were it of that version. */
static struct wanted_entries entries_of(const struct run *run, const struct allocation *allocation,
                                        const struct job *job)
{
    struct allocation imagined = *allocation;
    imagined.job = job;
    struct task_env_input input = {.allocation = &imagined,
                                   .node = state_node(run->tx->state, allocation->node_id)};
    struct allocation_view view = {
        .allocation = &imagined,
        .canary = allocation_is_canary(allocation),
        .network_ready = true,
        .address = allocation->network_status ? allocation->network_status->address : NULL,
        .environment = environment_of,
        .context = &input,
    };
    /* Only the node knows a container's address, and no edit in place changes it. */
    const struct driver_network container = {.address = (char *)"192.0.2.1"};
    vec_each (task, &job_find_group(job, allocation->task_group)->tasks)
        *vec_add(&view.tasks) = (struct task_view){
            .task = task,
            .running = true,
            .started_at = 1,
            .network = text_equal(task->driver, "docker") ? &container : NULL,
        };
    struct wanted_entries wanted = {0};
    if (input.node)
        registration_derive(&view, &wanted);
    vec_clear(&view.tasks);
    return wanted;
}

static const struct wanted_entry *find_entry(const struct wanted_entries *wanted,
                                             const struct wanted_entry *like)
{
    vec_each (entry, &wanted->entries)
        if (entry->provider == like->provider && text_equal(entry->registration.id, like->registration.id))
            return entry;
    return NULL;
}

static void warn(struct job_plan *plan, const char *format, ...) PRINTF(2, 3);
static void warn(struct job_plan *plan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *warning = text_vformat(format, args);
    va_end(args);
    if (!strlist_has(&plan->catalog_warnings, warning))
        strlist_add(&plan->catalog_warnings, warning);
}

/* Whether the service goes on, but under none of the IDs that it had. */
static bool starts_over(const struct wanted_entries *before, const struct wanted_entries *after,
                        const struct wanted_entry *old)
{
    bool goes_on = false;
    vec_each (entry, &after->entries) {
        if (entry->provider != old->provider || !text_equal(entry->registration.name, old->registration.name))
            continue;
        if (find_entry(before, entry))
            return false;
        goes_on = true;
    }
    return goes_on;
}

static void warn_of_new_problems(struct job_plan *plan, const struct wanted_entries *before,
                                 const struct wanted_entries *after)
{
    vec_each (problem, &after->problems) {
        bool is_new = true;
        vec_each (old, &before->problems)
            is_new = is_new && !text_equal(old->message, problem->message);
        if (is_new)
            warn(plan, "%s. This edit reaches all allocations at once", problem->message);
    }
}

static void compare_entries(const struct run *run, const struct allocation *allocation, struct job_plan *plan,
                            struct catalog_effect *effect)
{
    AUTO(wanted_entries_clear) struct wanted_entries before = entries_of(run, allocation, allocation->job);
    AUTO(wanted_entries_clear) struct wanted_entries after = entries_of(run, allocation, run->job);
    if (allocation->client_status == CLIENT_RUNNING) /* Until then it may lack its network. */
        warn_of_new_problems(plan, &before, &after);
    effect->added += (int64_t)after.entries.len;
    vec_each (old, &before.entries) {
        const struct wanted_entry *kept = find_entry(&after, old);
        if (!kept) {
            effect->removed++;
            if (starts_over(&before, &after, old))
                warn(plan,
                     "service \"%s\" moves to another task or port, so all its instances are registered anew "
                     "at once and none passes until its checks have run. Add the new block in one edit, and "
                     "remove the old one in the next",
                     old->registration.name);
            continue;
        }
        effect->added--;
        bool is_same = text_equal(registration_fingerprint(&old->registration),
                                  registration_fingerprint(&kept->registration));
        ++*(is_same ? &effect->unchanged : &effect->updated);
    }
}

struct declared_service {
    const struct service *service;
    const struct task *task; /* NULL for the group's. */
};

struct declared_services {
    VEC_OF(struct declared_service);
};

static struct declared_services services_of(const struct task_group *group)
{
    struct declared_services all = {0};
    if (!group)
        return all;
    vec_each (service, &group->services)
        *vec_add(&all) = (struct declared_service){service, NULL};
    vec_each (task, &group->tasks)
        vec_each (service, &task->services)
            *vec_add(&all) = (struct declared_service){service, task};
    return all;
}

static int64_t count_services(const struct task_group *group)
{
    AUTO(free_vec) struct declared_services all = services_of(group);
    return (int64_t)all.len;
}

static bool has_shutdown_delay(const struct task_group *group, const struct task *owner)
{
    vec_each (task, &group->tasks)
        if (task->shutdown_delay > 0 && (!owner || task == owner))
            return true;
    return group->shutdown_delay > 0;
}

/* It is the running version that says how its instances stop. */
static void warn_of_abrupt_stops(struct job_plan *plan, const struct task_group *running)
{
    AUTO(free_vec) struct declared_services all = services_of(running);
    vec_each (declared, &all)
        if (!text_is_empty(declared->service->port_label) && !has_shutdown_delay(running, declared->task))
            warn(plan,
                 "service \"%s\" runs with no shutdown_delay, so its instances stop before load balancers "
                 "have dropped them. "
                 "Add one in an edit of its own first: that needs no restart",
                 declared->service->name);
}

static void warn_of_early_traffic(struct job_plan *plan, const struct task_group *group)
{
    AUTO(free_vec) struct declared_services all = services_of(group);
    vec_each (declared, &all)
        if (!text_is_empty(declared->service->port_label) && declared->service->checks.len == 0)
            warn(plan, "service \"%s\" has no check, so new instances get traffic before they listen",
                 declared->service->name);
}

static bool group_declares(const struct task_group *group, const struct service *like)
{
    AUTO(free_vec) struct declared_services all = services_of(group);
    vec_each (declared, &all)
        if (declared->service->provider == like->provider && text_equal(declared->service->name, like->name))
            return true;
    return false;
}

static bool group_serves(const struct run *run, const char *name, const struct service *like)
{
    vec_each (allocation, run_allocations(run, name))
        if (!allocation_is_terminal(*allocation) &&
            group_declares(job_find_group((*allocation)->job, name), like))
            return true;
    return false;
}

static void warn_of_departures(const struct run *run, struct job_plan *plan, const struct task_group *running)
{
    AUTO(free_vec) struct declared_services all = services_of(running);
    vec_each (declared, &all) {
        const struct task_group *heir = NULL;
        bool goes_on = false;
        for (size_t at = 0; run->job && at < run->job->groups.len; at++) {
            const struct task_group *group = &run->job->groups.items[at];
            if (group->count == 0 || !group_declares(group, declared->service))
                continue;
            heir = group;
            goes_on = goes_on || group_serves(run, group->name, declared->service);
        }
        if (!heir)
            warn(plan, "service \"%s\" loses all of this job's instances", declared->service->name);
        else if (!goes_on)
            warn(plan,
                 "service \"%s\" leaves group \"%s\" at once, and has no instance until those of group "
                 "\"%s\" are up. Add the new one in one edit, and remove the old one in the next",
                 declared->service->name, running->name, heir->name);
    }
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static char *summarize(const struct catalog_effect *effect)
{
    struct buf text = {0};
    if (effect->replaced > 0) {
        if (effect->canaries > 0)
            buf_printf(&text, "%" PRId64 " %s first; ", effect->canaries,
                       effect->canaries == 1 ? "canary" : "canaries");
        buf_printf(&text, "%" PRId64 " instance%s replaced", effect->replaced, plural(effect->replaced));
        if (effect->at_a_time > 0)
            buf_printf(&text, ", %" PRId64 " at a time", effect->at_a_time);
        if (effect->in_service > 0)
            buf_printf(&text, "; at least %" PRId64 " stay%s in service", effect->in_service,
                       effect->in_service == 1 ? "s" : "");
        else
            buf_add_text(&text, "; none stays in service");
    }
    if (effect->added + effect->updated + effect->removed == 0) {
        buf_add_text(&text, text.len ? "" : "no registration changes");
        return buf_take(&text);
    }
    buf_add_text(&text, text.len ? "; " : "");
    if (effect->updated > 0 || effect->added == 0)
        buf_printf(&text, "%" PRId64 " registration%s updated in place", effect->updated,
                   plural(effect->updated));
    if (effect->added > 0 && effect->updated > 0)
        buf_printf(&text, ", %" PRId64 " added", effect->added);
    else if (effect->added > 0)
        buf_printf(&text, "%" PRId64 " registration%s added", effect->added, plural(effect->added));
    buf_printf(&text, ", %" PRId64 " removed", effect->removed);
    return buf_take(&text);
}

static void plan_rollout(const struct run *run, const struct task_group *group, int64_t kept,
                         struct catalog_effect *effect)
{
    const struct deployment_group *progress =
        deployment_group(transaction_deployment(run->tx, run->deployment_id), group->name);
    effect->canaries = deployment_group_awaits_promotion(progress) ? progress->desired_canaries : 0;
    /* Each canary stands in for one, which then goes at no cost. */
    int64_t rolled = MAX(0, effect->replaced - effect->canaries);
    bool is_limited = group->update && group->update->max_parallel > 0;
    effect->at_a_time = is_limited ? MIN(rolled, group->update->max_parallel) : rolled;
    effect->in_service = kept - effect->at_a_time;
}

static const char *remedy_for_outage(const struct job *job, int64_t instances)
{
    if (job_is_batch(job))
        return "A batch job is replaced all at once";
    if (job_is_system(job))
        return instances == 1 ? "It runs on one node only"
                              : "Set update.max_parallel below the number of its nodes";
    return instances == 1 ? "Set canary = 1 in its update block, or raise its count"
                          : "Set update.max_parallel below its count";
}

static void plan_group(struct run *run, const char *name, struct job_plan *plan)
{
    const struct task_group *group = run->job ? job_find_group(run->job, name) : NULL, *running = NULL;
    struct catalog_effect effect = {0};
    int64_t kept = 0, stopped = 0;
    vec_each (entry, run_allocations(run, name)) {
        const struct allocation *before = *entry, *after = transaction_allocation(run->tx, before->id);
        if (allocation_is_terminal(before))
            continue;
        running = job_find_group(before->job, name);
        if (allocation_is_terminal(after) && text_is_empty(after->next_allocation)) {
            effect.removed += count_services(running);
            stopped++;
            continue;
        }
        kept += !run_is_unpromoted_canary(run, before);
        if (!allocation_is_terminal(after) &&
            (after->job_index == run->job->job_modify_index || run_can_update_in_place(run, after)))
            compare_entries(run, before, plan, &effect);
        else
            effect.replaced++;
    }
    run_end_group(run);
    if (count_services(group) + count_services(running) == 0)
        return;

    if (group) {
        int64_t newcomers =
            job_is_system(run->job) ? run_updates(run, name)->place : MAX(0, group->count - kept);
        effect.added += newcomers * count_services(group);
    }
    if (group && effect.replaced > 0) {
        plan_rollout(run, group, kept, &effect);
        if (effect.in_service == 0)
            warn(plan, "group \"%s\" has no instance in service while it is replaced. %s", name,
                 remedy_for_outage(run->job, kept));
        warn_of_early_traffic(plan, group);
    }
    if (effect.replaced + stopped > 0)
        warn_of_abrupt_stops(plan, running);
    warn_of_departures(run, plan, running);
    effect.summary = summarize(&effect);
    *map_put(&plan->catalog, name) = effect;
}

void plan_catalog(struct run *run, struct job_plan *plan)
{
    vec_each (group, &plan->annotations.groups)
        plan_group(run, group->key, plan);
}
