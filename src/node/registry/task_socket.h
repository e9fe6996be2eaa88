/* A unix socket on which the agent listens to an allocation's tasks.
 *
 * It is made at the top of the allocation's directory, where no task can write, so none can swap a link in
 * while it is given its owner. */
#pragma once

#include "net/listener.h"

#include <sys/types.h>

struct task_socket_options {
    const char *directory; /* The allocation's. */
    const char *name;
    const char *user; /* Who may connect besides root. Empty for the agent's own. */
    /* If set, anyone may connect, and it also appears under that name in the tasks' alloc/tmp. */
    bool is_shared;
    void (*accepted)(int fd, const struct ip *peer, void *context);
    void (*failed)(void *context, const struct error *err); /* Never from inside task_socket_open. */
    void *context;
};

struct task_socket;

/* The ID of a task's `user` on the host; for an empty one, the agent's. Blocks. */
int task_user_find(const char *user, uid_t *id, struct error *err);

/* Copies `options`. */
struct task_socket *task_socket_open(const struct task_socket_options *options);
/* Accepts NULL. */
void task_socket_close(struct task_socket *socket);
