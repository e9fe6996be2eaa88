/* Joins the wanted entries to the real reconciler and check machines, as node/registry does with timers.
 * An entry here outlives the agent, and so stands for its note in the store too. */
#include "base/hash.h"
#include "sim/sim.h"

static const struct registry_traits consul_traits = {.parallel_steps = 2, .runs_checks = true};
static const struct registry_traits builtin_traits = {.parallel_steps = 8, .is_faithful = true};

static bool is_observed(const struct sim *sim, const struct health_check *check)
{
    return registry_runs_check(sim->uses_consul ? &consul_traits : &builtin_traits, check);
}

struct sim_entry *sim_services_find(const struct sim *sim, const char *id)
{
    vec_each (entry, &sim->entries)
        if (text_equal((*entry)->wanted.registration.id, id))
            return *entry;
    return NULL;
}

/* ---- check_restart ---- */

static void check_restart_is_earned(const struct sim_entry *entry, const struct check_role *role)
{
    const struct sim_allocation *allocation = entry->allocation;
    const struct sim *sim = allocation->sim;
    const struct sim_job *job = &allocation->settings;
    const char *id = entry->wanted.registration.id;
    const struct sim_process *probed = &allocation->processes[sim_task_of(entry->wanted.registration.name)];

    nanos owed = (job->grace_seconds + (job->limit - 1) * job->interval_seconds) * SECOND;
    for (size_t task = 1; task < SIM_TASKS; task++) {
        const struct sim_process *process = &allocation->processes[task];
        if (!role->task || task == sim_task_of(role->task))
            sim_require(sim, process->started_at && sim->now >= process->started_at + owed,
                        "timers belong to one run: %s restarts a task inside its grace", id);
    }
    /* Every process here listens within its grace. */
    sim_require(sim, probed->is_sick || !sim_process_is_alive(probed), "%s restarts a task that is well", id);
}

static void after_reading(struct sim_entry *entry, size_t at, nanos began)
{
    struct sim *sim = entry->allocation->sim;
    struct sim_check *check = &entry->checks.items[at];
    const struct health_check *wanted = wanted_entry_check(&entry->wanted, at);
    struct restart_reading reading = {&entry->wanted.roles.items[at],
                                      &wanted->definition,
                                      &check->machine,
                                      is_observed(sim, wanted),
                                      began,
                                      sim->now};
    enum restart_action action = restart_watch_step(&check->watch, &reading);
    if (action == RESTART_ASK_OPINION)
        action = restart_watch_hear(&check->watch, reading.role,
                                    sim_probe(entry->allocation, entry->wanted.registration.name));
    if (action == RESTART_NOW)
        check_restart_is_earned(entry, reading.role);
}

/* ---- What the reconciler sees ---- */

static void on_wrote(void *owner, enum write_reason reason, UNUSED const struct drift *drift)
{
    ((struct sim_entry *)owner)->allocation->sim->counts.repairs += reason == WRITE_REPAIR;
}

static void on_echoed(void *owner)
{
    struct sim_entry *entry = owner;
    type_copy(&type_registry_echo, &entry->stored_echo,
              reconciler_echo(entry->allocation->sim->reconciler, entry->wanted.registration.id));
}

static void on_listed(void *owner, const struct registration *service, const struct registration *sidecar,
                      nanos began)
{
    struct sim_entry *entry = owner;
    for (size_t at = 0; at < entry->checks.len; at++) {
        struct health_check *wanted = wanted_entry_check(&entry->wanted, at);
        const struct registration *part = at < entry->wanted.registration.checks.len ? service : sidecar;
        if (!is_observed(entry->allocation->sim, wanted))
            continue;
        check_observe(&entry->checks.items[at].machine,
                      part ? registration_find_check(part, wanted->id) : NULL, began);
        after_reading(entry, at, began);
    }
}

static void on_troubled(void *owner, const char *message)
{
    const struct sim_entry *entry = owner;
    sim_trace(entry->allocation->sim, "%s %s", entry->wanted.registration.id, message);
}

static void on_changed(UNUSED void *context, UNUSED const char *allocation_id)
{
    /* Whoever waits is asked again after every step. */
}

static void on_outage(void *context, const char *cause)
{
    struct sim *sim = context;
    sim_trace(sim, "outage: %s", text_or(cause, "over"));
    if (cause)
        vec_each (entry, &sim->entries)
            on_listed(*entry, NULL, NULL, sim->now);
}

void sim_services_start(struct sim *sim)
{
    static const struct reconciler_observer observer = {on_wrote,    on_echoed,  on_listed,
                                                        on_troubled, on_changed, on_outage};
    sim->reconciler =
        reconciler_new(SIM_NODE_ID, sim->uses_consul ? &consul_traits : &builtin_traits, &observer, sim);
    vec_each (entry, &sim->entries)
        vec_each (check, &(*entry)->checks)
            check->reading_asked_for = 0;
}

void sim_services_crash(struct sim *sim)
{
    reconciler_free(TAKE(sim->reconciler));
    sim_registry_orphan_messages(sim);
    vec_each (entry, &sim->entries) {
        if (!sim->is_calm && sim_chance(sim, 30))
            type_clear(&type_registry_echo, &(*entry)->stored_echo);
    }
}

/* ---- Following the view ---- */

static struct sim_check bind_check(struct sim_entry *entry, const struct wanted_entry *wanted, size_t at)
{
    struct sim *sim = entry->allocation->sim;
    struct health_check *declared = wanted_entry_check(wanted, at);
    const struct health_definition *definition = &declared->definition;
    nanos run = wanted->roles.items[at].run;
    struct sim_check check = {
        .id = hash_add_text(0, declared->id), .run = -1, .interval = definition->interval};
    vec_each (known, &entry->checks)
        if (known->id == check.id)
            check = *known;

    if (check.run != run || check.interval != definition->interval) {
        nanos since = check.interval == definition->interval ? run : sim->now;
        check = (struct sim_check){check.id, run, definition->interval, .machine = check.machine};
        if (is_observed(sim, declared))
            check_begin_observed(&check.machine, definition, since,
                                 reconciler_may_hold(sim->reconciler, wanted->registration.id));
        else
            check_begin(&check.machine, definition, sim->now);
    }
    if (!is_observed(sim, declared)) {
        declared->status =
            definition->kind == HEALTH_KIND_ALIAS ? HEALTH_PASSING : check.machine.state.status;
        declared->output = check.machine.state.is_evidence ? text_dup("probed") : NULL;
    }
    return check;
}

static void want(struct sim_allocation *allocation, struct wanted_entry *wanted)
{
    struct sim *sim = allocation->sim;
    const struct registration *registration = &wanted->registration;
    struct sim_entry *entry = sim_services_find(sim, registration->id);
    if (!entry) {
        entry = NEW(struct sim_entry);
        entry->allocation = allocation;
        vec_push(&sim->entries, entry);
    }
    if (!text_equal(registration_fingerprint(&entry->wanted.registration),
                    registration_fingerprint(registration)))
        sim_registry_allow_write(sim, registration->id);

    __typeof__(entry->checks) checks = {0};
    for (size_t at = 0; at < wanted->roles.len; at++)
        vec_push(&checks, bind_check(entry, wanted, at));
    vec_clear(&entry->checks);
    entry->checks = checks;
    wanted_entry_clear(&entry->wanted);
    entry->wanted = *wanted;
    *wanted = (struct wanted_entry){0};
    reconciler_want(sim->reconciler, &entry->wanted.registration, entry, &entry->stored_echo);
}

static void entry_free(struct sim_entry *entry)
{
    wanted_entry_clear(&entry->wanted);
    type_clear(&type_registry_echo, &entry->stored_echo);
    vec_clear(&entry->checks);
    free(entry);
}

void sim_services_show(struct sim_allocation *allocation, const struct allocation_view *view)
{
    struct sim *sim = allocation->sim;
    AUTO(wanted_entries_clear) struct wanted_entries wanted = {0};
    registration_derive(view, &wanted);
    sim_require(sim, wanted.problems.len == 0, "%s", wanted.problems.items[0].message);

    for (size_t i = sim->entries.len; i-- > 0;) {
        struct sim_entry *entry = sim->entries.items[i];
        bool stays = entry->allocation != allocation;
        vec_each (next, &wanted.entries)
            stays |= text_equal(next->registration.id, entry->wanted.registration.id);
        if (stays)
            continue;
        reconciler_drop(sim->reconciler, entry->wanted.registration.id);
        entry_free(entry);
        vec_remove(&sim->entries, i);
    }
    vec_each (next, &wanted.entries)
        want(allocation, next);
}

/* ---- Time ---- */

static void probe(struct sim_entry *entry, size_t at)
{
    struct sim *sim = entry->allocation->sim;
    struct sim_check *check = &entry->checks.items[at];
    struct health_check *wanted = wanted_entry_check(&entry->wanted, at);
    enum health_status result = sim_probe(entry->allocation, entry->wanted.registration.name);
    check_record(&check->machine, &wanted->definition, result, sim->now, sim->now, &sim->random);
    text_set(&wanted->output, "probed");
    if (wanted->status != check->machine.state.status) {
        wanted->status = check->machine.state.status;
        reconciler_report(sim->reconciler, entry->wanted.registration.id, wanted->id);
    }
    after_reading(entry, at, sim->now);
}

static bool advance_check(struct sim_entry *entry, size_t at, nanos *next)
{
    struct sim *sim = entry->allocation->sim;
    struct sim_check *check = &entry->checks.items[at];
    const struct check_role *role = &entry->wanted.roles.items[at];
    const struct health_check *wanted = wanted_entry_check(&entry->wanted, at);
    if (check->watch.has_fired && role->run_is_whole) {
        sim->counts.restarts++;
        size_t task = role->task ? sim_task_of(role->task) : NO_TASK;
        sim_allocation_step(entry->allocation,
                            (struct life_event){LIFE_ON_RESTART, task, .cause = CAUSE_CHECK});
        return true;
    }

    nanos deadline = MIN(check->machine.due, restart_watch_deadline(&check->watch, role, check->interval));
    if (wanted->definition.kind == HEALTH_KIND_ALIAS || !sim_is_due(sim, deadline, next))
        return false;
    if (!is_observed(sim, wanted)) {
        probe(entry, at);
        return true;
    }
    if (check->reading_asked_for == deadline)
        return false;
    check->reading_asked_for = deadline;
    reconciler_refresh(sim->reconciler);
    return true;
}

bool sim_services_advance(struct sim *sim, nanos *next)
{
    vec_each (entry, &sim->entries)
        for (size_t at = 0; at < (*entry)->checks.len; at++)
            if (advance_check(*entry, at, next))
                return true;

    struct registry_step step;
    if (reconciler_next(sim->reconciler, sim->now, &step)) {
        sim_registry_send(sim, &step);
        return true;
    }
    nanos deadline = reconciler_deadline(sim->reconciler);
    sim_require(sim, deadline > sim->now, "the reconciler is due, and has nothing to do");
    *next = MIN(*next, deadline);
    return false;
}

void sim_services_clear(struct sim *sim)
{
    reconciler_free(sim->reconciler);
    vec_each (entry, &sim->entries)
        entry_free(*entry);
    vec_clear(&sim->entries);
}
