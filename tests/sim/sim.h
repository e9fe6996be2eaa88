/* One node's real decisions (allocation and task machines, wanted entries, reconciler, checks and
 * check_restart) in a world with a fake clock, driver and registry. A seed decides everything. */
#pragma once

#include "lifecycle/allocation_machine.h"
#include "lifecycle/check_restart.h"
#include "lifecycle/reconciler.h"
#include "model/allocation.h"
#include "sim/fake_consul.h"
#include "state/state.h"

#define SIM_NODE_ID "node-1"

enum {
    SIM_ALLOCATIONS = 3,
    SIM_TASKS = 3
};

/* What the job says. An edit changes one of these in place. */
struct sim_job {
    unsigned tag, interval_seconds, grace_seconds, limit, shutdown_delay_seconds;
    bool has_second_check, has_sidecar, names_task;
};

/* The truth about a task's latest run. It outlives the agent. A time of 0 is "not planned". */
struct sim_process {
    uint64_t run;
    nanos starts_at, started_at, listens_at, exits_at, ended_at;
    bool is_sick; /* It fails its checks until it is restarted. */
    bool start_is_told, end_is_told;
    nanos prepared_at;
    nanos withdrawn_at;
};

struct sim_allocation {
    struct sim *sim;
    struct sim_job settings;
    struct allocation *record; /* NULL for a free place. */
    struct allocation_machine machine;
    struct sim_process processes[SIM_TASKS];
    nanos set_up_at, torn_down_at;
    bool is_told_to_stop;
};

struct sim_check {
    uint64_t id; /* A hash of it. */
    nanos run, interval, reading_asked_for;
    struct check_machine machine;
    struct restart_watch watch;
};

struct sim_entry {
    struct sim_allocation *allocation;
    struct wanted_entry wanted;
    VEC(struct sim_check) checks;
    struct registry_echo stored_echo;
};

/* A step on its way to the registry, or its outcome on the way back. */
struct sim_message {
    nanos arrives_at, answered_at;
    bool has_arrived, is_orphaned; /* Orphaned: nobody waits for the answer any more. */
    struct registry_step step;     /* It owns its ID and its registration here. */
    char *method, *target, *body;
    enum registry_verdict verdict;
    struct registration_list found;
};

struct sim {
    uint64_t seed;
    struct random random;
    nanos now;
    bool uses_consul;
    bool is_calm; /* No more faults. */
    bool is_traced;

    struct sim_allocation allocations[SIM_ALLOCATIONS];
    unsigned allocations_made;
    nanos agent_returns_at; /* 0 while the agent is up. */

    struct reconciler *reconciler;
    VEC(struct sim_entry *) entries;

    struct fake_consul consul;
    struct state *catalog;
    VEC(struct sim_message *) messages;
    nanos unreachable_until, refusing_until;
    nanos troubled_at; /* When the registry, or the way to it, last failed. */
    MAP(nanos) consul_probes;
    MAP(int) allowed_writes; /* By ID: one for each change that calls for a write. */

    struct {
        unsigned writes, removals, repairs, restarts, signals;
    } counts;
};

/* ---- world.c ---- */

/* Runs one seed to its end, and adds to `totals`. */
void sim_run(uint64_t seed, struct sim *totals);

/* Fails the test, naming the seed, unless the condition holds. */
#define sim_require(sim, condition, ...) ((condition) ? (void)0 : sim_fail(sim, __VA_ARGS__))
void sim_fail(const struct sim *sim, const char *format, ...) PRINTF(2, 3);
void sim_trace(const struct sim *sim, const char *format, ...) PRINTF(2, 3);
bool sim_chance(struct sim *sim, unsigned percent);
/* A time after now, by at most `most`. */
nanos sim_soon(struct sim *sim, nanos most);

/* Whether `time` is planned and has come. If it is still ahead, it may bring `*next` forward. */
bool sim_is_due(const struct sim *sim, nanos time, nanos *next);

/* ---- sim_tasks.c. Each `advance` does one thing that is due and returns true, or else lowers `*next`. ----
 */

void sim_allocation_place(struct sim *sim, struct sim_allocation *allocation);
void sim_allocation_edit(struct sim_allocation *allocation);
void sim_allocation_step(struct sim_allocation *allocation, struct life_event event);
bool sim_allocation_advance(struct sim_allocation *allocation, nanos *next);
/* What the agent's death loses, and the first event of the next. */
void sim_allocation_resume(struct sim_allocation *allocation);
void sim_allocation_clear(struct sim_allocation *allocation);
bool sim_process_is_alive(const struct sim_process *process);
/* Probes the task that a service of that name belongs to. */
enum health_status sim_probe(struct sim_allocation *allocation, const char *service);
size_t sim_task_of(const char *service);

/* ---- sim_services.c ---- */

void sim_services_start(struct sim *sim);
void sim_services_crash(struct sim *sim);
void sim_services_show(struct sim_allocation *allocation, const struct allocation_view *view);
bool sim_services_advance(struct sim *sim, nanos *next);
struct sim_entry *sim_services_find(const struct sim *sim, const char *id);
void sim_services_clear(struct sim *sim);

/* ---- sim_registry.c ---- */

void sim_registry_open(struct sim *sim);
void sim_registry_send(struct sim *sim, const struct registry_step *step);
bool sim_registry_advance(struct sim *sim, nanos *next);
/* Copies what it holds of this node's. */
void sim_registry_list(struct sim *sim, struct registration_list *out);
void sim_registry_allocation_ended(struct sim *sim, const char *allocation_id);
void sim_registry_orphan_messages(struct sim *sim);
void sim_registry_allow_write(struct sim *sim, const char *id);
/* Someone edits or removes an entry, or Consul restarts. */
void sim_registry_tamper(struct sim *sim);
void sim_registry_clear(struct sim *sim);
