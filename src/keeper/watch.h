/* The keeper's event loop: descriptors, and the ends of its children. */
#pragma once

#include "base/error.h"
#include "base/nanos.h"

#include <sys/epoll.h>
#include <sys/types.h>

struct watch {
    int fd;          /* Owned; -1 for none. */
    uint32_t events; /* Being waited for. */
    void (*ready)(struct watch *, uint32_t events);
};

int watches_open(struct error *err);
/* Waits for events until `deadline` on the monotonic clock, and handles them. */
void watches_wait(nanos deadline);

/* 0 stops the watching and leaves the descriptor open. */
void watch_for(struct watch *watch, uint32_t events);
/* No callback follows, so its memory may go. Harmless when it is closed already. */
void watch_close(struct watch *watch);

struct child {
    pid_t pid;     /* 0 while it is not being watched. */
    bool is_a_run; /* The main process of a run, as opposed to a command. */
    void (*ended)(struct child *, int wait_status);
};

void child_watch(struct child *child);
/* NULL for an orphan that we have inherited. */
const struct child *child_find(pid_t pid);
