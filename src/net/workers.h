/* Blocking calls, made on a few threads that start when they are first needed. */
#pragma once

#include "base/list.h"

/* Each lane has its own threads, so nothing waits behind another lane's work. */
enum work_lane {
    WORK_SYNC,    /* The stores' writes. One thread: jobs run and complete in order. */
    WORK_LOOKUP,  /* Name look-ups. */
    WORK_SOCKETS, /* See net/errands.h. One thread. */
    WORK_SLOW,    /* All else: removing directories, mounts, making keys. Several at once. */
};

/* Embed it in a struct that holds the job's input and result. */
struct work {
    struct link link;
    void (*run)(struct work *);
    void (*done)(struct work *);
    enum work_lane lane;
    bool queued;
};

/* Calls `run` on a worker (which has a 256 KiB stack, and all signals blocked), and then `done` on the
 * loop, never before this returns. Until `done`, which may free or resubmit it, leave `work` and what
 * `run` uses alone. */
void work_submit(struct work *work, enum work_lane lane, void (*run)(struct work *),
                 void (*done)(struct work *));

/* True if the job had not begun: neither function will be called. Otherwise `done` is still to come. */
bool work_cancel(struct work *work);
