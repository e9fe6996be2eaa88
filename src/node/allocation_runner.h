/* One allocation on this node. It feeds events to the allocation's machine, carries out what that
 * decides, and passes each new state on: to the disk, the registry and the servers. */
#pragma once

#include "net/loop.h"
#include "node/allocation_reasons.h"
#include "node/context.h"
#include "node/records.h"
#include "node/restart_slot.h"
#include "node/session.h"
#include "node/task_runner.h"

struct allocation_runner {
    struct node_context *node;
    struct allocation_record *state; /* The runner's own. The store gets copies. */
    char *directory;
    VEC(struct task_runner) tasks;        /* In the machine's order. They never move. */
    struct allocation_services *services; /* NULL once it has ended. */
    struct allocation_site *site;         /* NULL unless something is being done to it. */
    struct directory_job *removal;

    VEC(struct life_event) events; /* Those that come during a step wait here. */
    bool is_stepping;
    bool view_is_shown;    /* Its entries have been derived from what it is now. */
    bool is_restoring;     /* A task is unconfirmed, so the registry is not shown anything yet. */
    bool stop_is_due;      /* Once the order is on disk. */
    nanos checks_known_at; /* After a restore, a check without a result means nothing until then. */
    struct timer timer, save_timer;
    struct report_slot report;
    struct reason_pacing reasons;
    size_t slot_requests; /* Restart slots that its tasks are waiting for. */
    struct slot_request slot_release;
};

/* For one that the node has no record of. `allocation` has its job, and that has its group. */
struct allocation_runner *allocation_runner_new(struct node_context *node,
                                                const struct allocation *allocation);
struct allocation_runner *allocation_runner_restore(struct node_context *node,
                                                    const struct allocation_record *stored);
/* Its tasks, directory and record stay. */
void allocation_runner_free(struct allocation_runner *runner);

/* The servers have changed it. */
void allocation_runner_update(struct allocation_runner *runner, const struct allocation *allocation);
void allocation_runner_step(struct allocation_runner *runner, struct life_event event);
/* A step for which nothing is new but the time, or what its registry and checks say. */
void allocation_runner_review(struct allocation_runner *runner);
void allocation_runner_step_soon(struct allocation_runner *runner);
/* All in one step, so that a service which any of them keeps up is withdrawn before the first is signalled.
 */
void allocation_runner_restart_running(struct allocation_runner *runner, const char *reason,
                                       enum restart_cause cause);
/* Has `state` stored and reported. */
void allocation_runner_changed(struct allocation_runner *runner);
/* Has it stored only. */
void allocation_runner_save(struct allocation_runner *runner);
/* Commits now what would have been committed soon. */
void allocation_runner_flush(struct allocation_runner *runner);
/* It is now known that this unconfirmed task has not started; or with NULL, that none is worth waiting for.
 */
void allocation_runner_confirm(struct allocation_runner *runner, struct task_runner *task);
/* For one that has ended. Harmless to repeat. */
void allocation_runner_remove_directory(struct allocation_runner *runner);

/* Whether any of its tasks has ever been started. */
bool allocation_runner_has_run(const struct allocation_runner *runner);
bool allocation_runner_has_ended(const struct allocation_runner *runner);
const struct task_group *allocation_runner_group(const struct allocation_runner *runner);
/* NULL, with ERROR_INVALID, when it has no such task. */
struct task_runner *allocation_runner_task(const struct allocation_runner *runner, const char *name,
                                           struct error *err);
/* For what belongs to the group and to no task. */
struct task_env allocation_runner_env(const struct allocation_runner *runner);
/* Its network's `hostname`, or else its short ID. The caller frees it. */
char *allocation_runner_hostname(const struct allocation_runner *runner);
