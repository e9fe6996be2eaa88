/* Kills a command in a container, with all that it started, for which the engine has no call.
 *
 * Its processes are known by their ancestry and by a variable in their environment. They are killed
 * from the host where we may do that, and otherwise by a shell inside the container. */
#pragma once

#include "base/mem.h"

#include <sys/types.h>

struct exec_identity {
    char *container_id, *exec_id;
    char *marker; /* "NAME=value" */
    pid_t container_pid;
};

struct exec_kill;

/* Copies `exec`, goes on by itself, and frees itself after `done`, which may be NULL. */
struct exec_kill *exec_kill_begin(const struct exec_identity *exec, void (*done)(void *context),
                                  void *context);
/* `done` is then not called. */
void exec_kill_detach(struct exec_kill *kill);
void exec_kills_close(void);
