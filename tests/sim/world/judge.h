/* What is really so in the world, and the checks that hold the product to its invariants.
 *
 * A check is counted only when its premise holds, so the counts say how often it could have failed. */
#pragma once

#include "sim/world/world.h"

enum check {
#define CHECK(name, invariant, text) name,
#include "sim/world/checks.def"
#undef CHECK
    CHECK_COUNT
};

enum role {
    ROLE_WEB,
    ROLE_TWIN, /* The main tasks end here. */
    ROLE_SIDECAR,
    ROLE_PRESTART,
    ROLE_POSTSTOP,
    ROLE_COUNT
};

/* The services that the job declares. Each says which it is in its `meta`, and a sidecar by its kind. */
enum declaration {
    DECLARED_BY_GROUP,
    DECLARED_BY_TWIN,
    DECLARED_AS_SIDECAR,
    DECLARATION_COUNT
};

#define DECLARER_KEY "declarer"

/* One run of a task. It outlives the agent. */
struct process {
    struct instance *instance;
    enum role role;
    uint64_t number;
    struct run *run; /* The agent's hold on it, if any. */
    struct timer timer;
    nanos started_at, told_at, listens_at, ended_at; /* One that never ran has only the last. */
    nanos sick_at;                                   /* From then on it fails its checks. */
    nanos passed_at;                                 /* Its first passing probe. */
    nanos withdrawn_at;                              /* Its entry was removed while it ran. */
    enum check withdrawal_blames;                    /* If no stop follows. */
    nanos signalled_at, signalled_last_at;
    int exit_code;
    bool is_forgotten; /* By the driver. */
};

/* One declared service of one allocation, in whichever registry. */
struct listed {
    char *id;
    bool is_present;
    nanos passing_since;
};

/* An allocation. */
struct instance {
    const struct allocation *record; /* As the server last stored it. */
    struct host *host;
    VEC(struct process *) processes;
    struct listed entries[DECLARATION_COUNT];
    bool is_unwanted, was_up;
    bool restarts_all; /* By the latest order. */
    nanos edited_at, restarted_at, damaged_at;
    nanos stirred_at; /* One of its processes started or ended, or was told to. */
};

/* ---- judge.c ---- */

enum {
    EXIT_INVARIANT_BASE = 100 /* A seed that fails exits with this, plus its invariant. */
};

/* Counts the check, and ends the seed unless the condition holds. */
#define require(check, condition, ...) ((condition) ? exercise(check) : violate(check, __VA_ARGS__))
void exercise(enum check check);
_Noreturn void violate(enum check check, const char *format, ...) PRINTF(2, 3);

/* The counts are shared with the processes that are forked after this. */
void judge_open(void);
/* Prints them. False if one is 0. */
bool judge_report(void);

struct instances {
    VEC_OF(struct instance *);
};

extern struct instances instances;
/* While this is set, nothing has a reason to change, and whatever does breaks that check. */
extern const enum check *stillness;

struct instance *instance_find(const char *id);
/* The latest that was asked for, or NULL. */
struct process *instance_process(const struct instance *instance, enum role role);
/* The port that the servers gave that task. */
int64_t instance_port(const struct instance *instance, enum role role);
/* "[address]:port", spelt here and not by the product. The caller frees it. */
char *instance_endpoint(const struct instance *instance, enum role role);
/* The check that an unprovoked change breaks, by what happened last; or else `otherwise`. */
enum check instance_blame(const struct instance *instance, enum check otherwise);
void instances_clear(void);

const char *role_task(enum role role);
enum role role_of_declaration(enum declaration declaration);
bool process_is_alive(const struct process *process);
bool process_is_well(const struct process *process);

/* ---- processes.c ---- */

void process_end(struct process *process, int exit_code);
/* Whether it passes a probe of that URL or address now. */
bool probe_passes(struct host *host, const char *target);
void processes_lose_power(struct host *host);

/* ---- judge_processes.c ---- */

struct run_request;

void judge_start(struct instance *instance, enum role role, const struct run_request *request);
void judge_signal(struct process *process);
/* `is_known` unless the agent has yet to hear that it started. */
void judge_kill(struct process *process, bool is_known);
void judge_unclaimed(const struct process *process);
void judge_end(struct process *process);
/* Counts what a fault is about to put at stake. */
void judge_exposure(const struct host *host, enum check check);

/* ---- judge_entries.c ---- */

/* A write by muster. Either entry may be NULL; `writer` is the server for the catalog. */
void judge_write(const struct host *writer, const struct registration *before,
                 const struct registration *after);
/* A change by Consul itself, or by a stranger. */
void judge_note_entry(const struct registration *entry, bool is_present);
enum declaration entry_declaration(const struct registration *entry);
struct instance *entry_instance(const struct registration *entry);

/* ---- judge_server.c ---- */

void judge_server_started(void);
void judge_server_dies(void);
void judge_acknowledged(uint64_t index);
void judge_server_clear(void);

/* ---- judge_rest.c ---- */

/* Whether all is as the job says. With `insists`, whatever is not breaks its check. */
bool judge_settled(bool insists);
/* The same for "nothing of the job is left". */
bool judge_emptied(bool insists);
/* The same for "all but the refused entries are back, and the user is told of those". */
bool judge_refusal(bool insists);
