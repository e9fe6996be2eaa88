/* Finds and kills what is left of a run or a command, without cgroups or root.
 *
 * Each is started with a tag of its own as the soft value of RLIMIT_LOCKS, which Linux has not
 * enforced since 2.4. Unlike a process group, a session or an environment variable, it is inherited
 * across setsid, exec and setuid, and anyone can read it in /proc. Orphans become the keeper's
 * children, so only those need a look. The few programs that reset their limits, such as su, are
 * still known by their session or their ancestors. */
#pragma once

#include "base/list.h"
#include "base/nanos.h"
#include "base/processes.h"
#include "base/text.h"

#include <sys/resource.h>
#include <sys/types.h>

#define TAG_RESOURCE RLIMIT_LOCKS

uint64_t tag_for_run(void);
/* A sweep for the run's tag takes in its commands, but not the reverse. */
uint64_t tag_for_command(uint64_t run_tag);
/* Looks through all processes for the run's first. False if it has none that leads a session. */
bool tag_find_leader(uint64_t tag, int64_t *pid, uint64_t *start_ticks);

struct sweep {
    uint64_t tag;
    pid_t session;                /* Or 0. */
    pid_t other_reaper;           /* An init that inherits orphans in our place; or 0. */
    bool everywhere;              /* Its orphans do not come to us, since an earlier keeper started it. */
    const struct strmap *cgroups; /* Or NULL. */
    void (*done)(struct sweep *);

    struct link link;
    nanos began;
    bool found, was_clear;
};

/* `done` is called from sweeps_advance, once nothing is left. */
void sweep_begin(struct sweep *sweep);
/* Makes one pass for all sweeps, if one is due. Returns when the next is. */
nanos sweeps_advance(void);

/* The run's processes whose parents have gone, as of a moment ago: good for measuring, not for killing. */
void sweep_list_orphans(uint64_t tag, struct pids *out);
