/* Starts processes, at a cost that does not grow with the number of descriptors that we hold.
 *
 * The child shares our memory and descriptor table, and its first act is to take a private copy of
 * only the table's first few entries. So whatever it needs is first put into reserved slots there. */
#pragma once

#include "keeper/isolation.h"

enum {
    /* The keeper's lock. A child holds it too until it executes, so the next keeper never meets a
     * process that is half started. */
    KEEPER_LOCK_FD = 10,
};

/* Call before opening anything. */
int spawn_reserve_slots(struct error *err);

struct spawn_request {
    uint64_t tag;      /* See sweep.h. */
    int standard[3];   /* -1 for /dev/null. */
    bool terminal;     /* Standard input becomes its controlling terminal. */
    bool dies_with_us; /* For commands. */
    /* The child itself appends the line to that file, so it is there if and only if a process was. */
    const char *witness_path, *witness_line;
};

/* Both give the process a session of its own, and return its pid. */
pid_t spawn_plain(struct keeper_launch *launch, const struct spawn_request *request, struct error *err);
/* Runs this program again, to isolate the launch. It reports a failure on `report_fd`. */
pid_t spawn_isolated(const struct isolation *isolation, const struct spawn_request *request, int report_fd,
                     struct error *err);

/* A descriptor from which another program can read `text`. `flags` are those of memfd_create. */
int memory_file(const char *name, const char *text, unsigned flags, struct error *err);
