/* The exec driver's side of the keeper: two more modes of this program.
 *
 * "init" starts in new namespaces, builds the task's root, forks the task and stays as its process 1,
 * since a task that was process 1 itself would lose every signal for which it has no handler. "enter"
 * runs a command in the namespaces of such an init. Both are executed afresh, so that they hold nothing
 * of other tasks in memory, and neither is in the task's cgroup, so that its limits never end them. */
#pragma once

#include "model/keeper_protocol.h"

#include <sys/types.h>

enum {
    ISOLATION_PLAN_FD = 3,  /* A struct isolation, as JSON. */
    ISOLATION_REPORT_FD = 4 /* Of an init. It closes when the task's program is executed, or says why not. */
};

struct isolation {
    struct keeper_launch launch;
    struct strmap cgroups;
    char *exit_note; /* For init: the file in which to leave the task's wait status. */
    int64_t run_pid; /* For enter: the init. */
};

extern const struct type type_isolation;

/* Both return the exit code. */
int isolation_init(void);
int isolation_enter(void);

/* For the keeper: */
int isolation_read_report(int fd, struct error *err);
bool isolation_read_exit(const char *note, int *wait_status);
void isolation_relay_signal(pid_t init, int signal);
