#include "keeper/sweep.h"

#include "base/clock.h"
#include "base/entropy.h"
#include "base/log.h"
#include "keeper/cgroup.h"
#include "keeper/descriptors.h"
#include "keeper/watch.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* A tag is a mark in the top bits, the run's random number, and the number of a command. */
#define TAG_MARK (UINT64_C(1) << 62)
#define COMMAND_BITS ((UINT64_C(1) << 16) - 1)

#define SHORTEST_PAUSE (2 * MILLISECOND)
#define LONGEST_PAUSE (200 * MILLISECOND)
/* A process that SIGKILL has not ended by then is stuck in the kernel, and will never run again. */
#define PATIENCE (30 * SECOND)

/* Listing our children takes longer the more runs there are, so to do it for each run's usage would be
 * quadratic. A list serves for this many times as long as it took to make. */
#define ORPHAN_LIST_REUSE 50

struct orphan {
    pid_t pid;
    uint64_t tag;
};

static struct {
    VEC(struct orphan) all;
    nanos good_until;
} orphans;

static struct list sweeps;
static nanos next_pass = NANOS_NEVER;

uint64_t tag_for_run(void)
{
    uint64_t random;
    entropy_fill(&random, sizeof random);
    return TAG_MARK | (random & (TAG_MARK - 1) & ~COMMAND_BITS);
}

uint64_t tag_for_command(uint64_t run_tag)
{
    static uint64_t commands;
    return run_tag | (commands++ % COMMAND_BITS + 1);
}

/* 0 for a process that has none. */
static uint64_t tag_of(pid_t pid)
{
    static const char label[] = "Max file locks";
    AUTO(buf_clear) struct buf limits = {0};
    const char *line = process_read(pid, "limits", &limits) ? strstr(buf_text(&limits), label) : NULL;
    uint64_t value = line ? strtoull(line + strlen(label), NULL, 10) : 0;
    return value >= TAG_MARK ? value : 0;
}

bool tag_find_leader(uint64_t tag, int64_t *pid, uint64_t *start_ticks)
{
    AUTO(free_vec) struct pids all = {0};
    processes_list(&all);
    bool found = false;
    vec_each (each, &all) {
        struct process_status status;
        if (tag_of(*each) != tag || !process_read_status(*each, &status) || status.session != *each ||
            (found && status.start_ticks >= *start_ticks))
            continue;
        found = true;
        *pid = *each;
        *start_ticks = status.start_ticks;
    }
    return found;
}

static bool tag_covers(uint64_t wanted, uint64_t tag)
{
    return tag != 0 && (tag == wanted || (tag & ~COMMAND_BITS) == wanted);
}

static bool is_main_process(pid_t pid)
{
    const struct child *child = child_find(pid);
    return child && child->is_a_run;
}

static void list_suspects(struct pids *suspects)
{
    list_each (sweep, &sweeps, struct sweep, link) {
        if (sweep->everywhere) {
            processes_list(suspects);
            return;
        }
    }
    process_children(getpid(), suspects);
    list_each (sweep, &sweeps, struct sweep, link)
        if (sweep->other_reaper)
            process_children(sweep->other_reaper, suspects);
}

static void examine(pid_t pid)
{
    struct process_status status;
    if (pid == getpid() || is_main_process(pid) || !process_read_status(pid, &status))
        return;
    uint64_t tag = tag_of(pid);
    list_each (sweep, &sweeps, struct sweep, link) {
        if (tag_covers(sweep->tag, tag) || (sweep->session && status.session == sweep->session)) {
            /* Our own zombie counts until it is reaped: it may have forked since we made the list. */
            if (process_kill_tree(pid) && (!status.zombie || status.parent == getpid()))
                sweep->found = true;
        }
    }
}

static void kill_members(struct sweep *sweep)
{
    AUTO(free_vec) struct pids members = {0};
    cgroups_list_members(sweep->cgroups, &members);
    vec_each (pid, &members)
        kill(*pid, SIGKILL);
    sweep->found |= members.len > 0;
}

static bool is_over(struct sweep *sweep, nanos now)
{
    /* Where someone else reaps, a process can fork and vanish between the list and the look. */
    bool needs_second_look = sweep->everywhere || sweep->other_reaper;
    bool over = !sweep->found && (sweep->was_clear || !needs_second_look);
    sweep->was_clear = !sweep->found;
    sweep->found = false;
    if (over || now - sweep->began < PATIENCE)
        return over;
    log_warn("keeper", "a process has outlived SIGKILL for %s, and is left to the kernel",
             duration_text(PATIENCE).text);
    return true;
}

void sweep_begin(struct sweep *sweep)
{
    sweep->began = clock_monotonic();
    list_append(&sweeps, &sweep->link);
    next_pass = 0;
}

nanos sweeps_advance(void)
{
    nanos now = clock_monotonic();
    if (now < next_pass)
        return next_pass;
    /* A look that sees nothing would let every process go. */
    if (descriptors_are_exhausted())
        return next_pass = now + LONGEST_PAUSE;

    AUTO(free_vec) struct pids suspects = {0};
    list_suspects(&suspects);
    vec_each (pid, &suspects)
        examine(*pid);

    next_pass = NANOS_NEVER;
    list_each (sweep, &sweeps, struct sweep, link) {
        if (sweep->cgroups)
            kill_members(sweep);
        if (is_over(sweep, now)) {
            link_remove(&sweep->link);
            sweep->done(sweep);
        } else {
            nanos pause = MIN(MAX(now - sweep->began, SHORTEST_PAUSE), LONGEST_PAUSE);
            next_pass = MIN(next_pass, now + pause);
        }
    }
    return next_pass;
}

static void list_all_orphans(void)
{
    nanos began = clock_monotonic();
    vec_clear(&orphans.all);
    AUTO(free_vec) struct pids children = {0};
    process_children(getpid(), &children);
    vec_each (pid, &children)
        if (!child_find(*pid))
            vec_push(&orphans.all, (struct orphan){*pid, tag_of(*pid)});
    nanos ended = clock_monotonic();
    orphans.good_until = ended + MIN(ORPHAN_LIST_REUSE * (ended - began), 5 * SECOND);
}

void sweep_list_orphans(uint64_t tag, struct pids *out)
{
    if (clock_monotonic() >= orphans.good_until)
        list_all_orphans();
    vec_each (orphan, &orphans.all)
        if (tag_covers(tag, orphan->tag))
            vec_push(out, orphan->pid);
}
