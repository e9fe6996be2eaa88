/* Other processes, as /proc shows them. A process that has gone reads as nothing. */
#pragma once

#include "base/buf.h"
#include "base/nanos.h"
#include "base/vec.h"

#include <sys/types.h>

struct pids {
    VEC_OF(pid_t);
};

struct process_status {
    bool zombie;
    pid_t parent, session;
    uint64_t start_ticks;       /* Since boot. With the pid, it names one process of that boot. */
    nanos cpu_user, cpu_system; /* Its own, and that of the children that it has waited for. */
    uint64_t resident_bytes;
    int wait_status; /* Of a zombie that we may inspect. */
};

/* Replaces `out` with the content of /proc/<pid>/<name>. */
bool process_read(pid_t pid, const char *name, struct buf *out);
bool process_read_status(pid_t pid, struct process_status *out);

/* All of these add to `out`. */
void pids_parse(const char *text, struct pids *out);
void processes_list(struct pids *out);
void process_children(pid_t pid, struct pids *out);
/* The process itself, then its descendants. */
void process_tree(pid_t pid, struct pids *out);

/* SIGKILL for the process and its descendants. False if the process itself could not be signalled. */
bool process_kill_tree(pid_t pid);
