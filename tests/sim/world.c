/* The clock, the faults, and what must hold once they end. */
#include "sim/sim.h"
#include "unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

#define STORM (3 * MINUTE)
#define SETTLING (3 * MINUTE)
#define REST (30 * SECOND)

enum {
    STEPS_AT_ONE_INSTANT_MAX = 10000
};

void sim_fail(const struct sim *sim, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);
    fail_msg("at %s: %s\nReplay it with: SIM_SEED=%" PRIu64 " make unit T=sim", duration_text(sim->now).text,
             message, sim->seed);
}

void sim_trace(const struct sim *sim, const char *format, ...)
{
    if (!sim->is_traced)
        return;
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);
    printf("%9.3f %s\n", (double)sim->now / SECOND, message);
}

bool sim_chance(struct sim *sim, unsigned percent)
{
    return random_below(&sim->random, 100) < percent;
}

nanos sim_soon(struct sim *sim, nanos most)
{
    return sim->now + 1 + (nanos)random_below(&sim->random, (uint64_t)most);
}

bool sim_is_due(const struct sim *sim, nanos time, nanos *next)
{
    if (time > sim->now)
        *next = MIN(*next, time);
    return time != 0 && time <= sim->now;
}

static void revive_agent(struct sim *sim)
{
    sim_trace(sim, "the agent starts");
    sim->agent_returns_at = 0;
    sim_services_start(sim);
    for (size_t i = 0; i < SIM_ALLOCATIONS; i++)
        if (sim->allocations[i].record)
            sim_allocation_resume(&sim->allocations[i]);
    reconciler_start(sim->reconciler);
}

static bool advance(struct sim *sim, nanos *next)
{
    if (sim_is_due(sim, sim->agent_returns_at, next)) {
        revive_agent(sim);
        return true;
    }
    for (size_t i = 0; i < SIM_ALLOCATIONS; i++)
        if (sim->allocations[i].record && sim_allocation_advance(&sim->allocations[i], next))
            return true;
    return sim_registry_advance(sim, next) || (!sim->agent_returns_at && sim_services_advance(sim, next));
}

static void check_strangers(struct sim *sim)
{
    static const char *const ids[] = {"by-hand", "_muster-web-of-another-node"};
    for (size_t i = 0; sim->uses_consul && i < ARRAY_LEN(ids); i++)
        sim_require(sim, fake_consul_find(&sim->consul, ids[i]), "ownership: %s was removed", ids[i]);
}

static void run_until(struct sim *sim, nanos end)
{
    for (unsigned steps = 0; sim->now < end; steps++) {
        nanos next = end;
        if (!advance(sim, &next)) {
            sim->now = next;
            steps = 0;
        }
        sim_require(sim, steps < STEPS_AT_ONE_INSTANT_MAX, "something spins without waiting");
        check_strangers(sim);
    }
}

static void disturb_allocation(struct sim *sim, struct sim_allocation *allocation)
{
    size_t task = 1 + random_below(&sim->random, SIM_TASKS - 1);
    struct sim_process *process = &allocation->processes[task];
    uint64_t dice = random_below(&sim->random, 10);
    sim_trace(sim, "fault %d for task %zu of %s", (int)dice, task,
              allocation->record ? allocation->record->id : "-");
    if (allocation->record && dice < 2 && sim_process_is_alive(process))
        process->exits_at = sim->now;
    else if (allocation->record && dice < 4)
        process->is_sick = true;
    else if (sim->agent_returns_at)
        return;
    else if (!allocation->record)
        sim_allocation_place(sim, allocation);
    else if (dice < 7)
        sim_allocation_edit(allocation);
    else if (dice < 9)
        sim_allocation_step(allocation,
                            (struct life_event){dice == 7 ? LIFE_ON_RESTART : LIFE_ON_RESTART_ALL, task});
    else
        sim_allocation_step(allocation, (struct life_event){LIFE_ON_STOP});
}

static void disturb(struct sim *sim)
{
    uint64_t dice = random_below(&sim->random, 100);
    if (dice < 70) {
        disturb_allocation(sim, &sim->allocations[random_below(&sim->random, SIM_ALLOCATIONS)]);
    } else if (dice < 82) {
        sim_registry_tamper(sim);
    } else if (dice < 87) {
        sim->unreachable_until = sim_soon(sim, 20 * SECOND);
    } else if (dice < 90) {
        sim->refusing_until = sim_soon(sim, 10 * SECOND);
    } else if (!sim->agent_returns_at) {
        sim_trace(sim, "the agent dies");
        sim_services_crash(sim);
        sim->agent_returns_at = sim_soon(sim, 8 * SECOND);
    }
}

/* Judged from the processes, and not from what the node thinks it wants. */
static void check_allocation_is_served(struct sim *sim, const struct sim_allocation *allocation,
                                       const struct registration_list *held, size_t *expected)
{
    sim_require(sim, !allocation->is_told_to_stop, "%s never stopped", allocation->record->id);
    for (size_t task = 1; task < SIM_TASKS; task++) {
        const struct sim_process *process = &allocation->processes[task];
        sim_require(sim, sim_process_is_alive(process), "task %zu of %s is down", task,
                    allocation->record->id);
        sim_require(sim, !process->is_sick, "task %zu of %s was never restarted", task,
                    allocation->record->id);
    }
    *expected += 3 + allocation->settings.has_sidecar;

    AUTO(free_text) char *tag = text_format("v%u", allocation->settings.tag);
    vec_each (entry, held) {
        if (!text_equal(strmap_get(&entry->meta, REGISTRATION_ALLOCATION_KEY), allocation->record->id))
            continue;
        sim_require(sim, entry->tags.len == 1 && strlist_has(&entry->tags, tag), "%s has wrong tags",
                    entry->id);
        sim_require(sim, registration_status(entry) == HEALTH_PASSING, "%s is not passing", entry->id);
        size_t checks = entry->kind ? 2 : 1 + allocation->settings.has_second_check;
        sim_require(sim, entry->checks.len == checks, "%s has %zu checks", entry->id, entry->checks.len);
    }
}

static void check_convergence(struct sim *sim)
{
    AUTO(registration_list_clear) struct registration_list held = {0};
    sim_registry_list(sim, &held);
    size_t expected = 0;
    for (size_t i = 0; i < SIM_ALLOCATIONS; i++)
        if (sim->allocations[i].record)
            check_allocation_is_served(sim, &sim->allocations[i], &held, &expected);
    sim_require(sim, held.len == expected, "the registry has %zu entries instead of %zu", held.len, expected);
}

void sim_run(uint64_t seed, struct sim *totals)
{
    struct sim sim = {.seed = seed, .random = {{seed, 1}}, .now = SECOND, .uses_consul = seed % 3 != 0};
    sim.is_traced = totals->is_traced;
    sim.counts = totals->counts;
    sim_registry_open(&sim);
    revive_agent(&sim);

    /* Faults come in bursts as well as alone, so that they meet writes that are under way. */
    while (sim.now < STORM) {
        disturb(&sim);
        run_until(&sim, sim_soon(&sim, sim_chance(&sim, 50) ? 30 * MILLISECOND : 8 * SECOND));
    }
    sim.is_calm = true;
    run_until(&sim, sim.now + SETTLING);
    check_convergence(&sim);

    unsigned writes = sim.counts.writes + sim.counts.removals, signals = sim.counts.signals;
    run_until(&sim, sim.now + REST);
    sim_services_crash(&sim);
    revive_agent(&sim);
    run_until(&sim, sim.now + REST);
    sim_require(&sim, sim.counts.writes + sim.counts.removals == writes,
                "quiet at rest: something was written");
    sim_require(&sim, sim.counts.signals == signals, "a task was signalled at rest");
    check_convergence(&sim);

    totals->counts = sim.counts;
    sim_services_clear(&sim);
    sim_registry_clear(&sim);
    for (size_t i = 0; i < SIM_ALLOCATIONS; i++)
        sim_allocation_clear(&sim.allocations[i]);
}
