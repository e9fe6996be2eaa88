#include "keeper/foreign_exit.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The kernel's struct pidfd_info, which Debian 12's headers lack. */
struct pidfd_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t wait_status;
};
#define GET_FACTS _IOWR(0xFF, 11, struct pidfd_facts)
#define FACT_EXIT (UINT64_C(1) << 3)

/* To anyone else, /proc shows every status as 0. This link is guarded by the same rule. */
static bool may_inspect(pid_t pid)
{
    char path[64], target[64];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
    return readlink(path, target, sizeof target) > 0;
}

bool foreign_exit_read(pid_t pid, uint64_t start_ticks, int pidfd, int *wait_status)
{
    struct process_status status;
    if (may_inspect(pid) && process_read_status(pid, &status) && status.zombie &&
        status.start_ticks == start_ticks) {
        *wait_status = status.wait_status;
        return true;
    }
    struct pidfd_facts facts = {.mask = FACT_EXIT};
    if (ioctl(pidfd, GET_FACTS, &facts) < 0 || !(facts.mask & FACT_EXIT))
        return false;
    *wait_status = facts.wait_status;
    return true;
}
