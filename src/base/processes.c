#include "base/processes.h"

#include "base/file.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    PROC_FILE_MAX_BYTES = 64 << 20
};

/* Columns of /proc/<pid>/stat, counted from 1 as in proc(5). */
enum stat_column {
    STAT_PARENT = 4,
    STAT_SESSION = 6,
    STAT_USER = 14,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_START = 22,
    STAT_RESIDENT = 24,
    STAT_EXIT = 52,
};

bool process_read(pid_t pid, const char *name, struct buf *out)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    buf_truncate(out, 0);
    return file_read(path, PROC_FILE_MAX_BYTES, out, NULL) == 0;
}

bool process_read_status(pid_t pid, struct process_status *out)
{
    AUTO(buf_clear) struct buf text = {0};
    /* The program's name, in parentheses, can hold anything. */
    char *name_end = process_read(pid, "stat", &text) ? strrchr(buf_text(&text), ')') : NULL;
    if (!name_end || strlen(name_end) < 3)
        return false;

    int64_t column[STAT_EXIT + 1] = {0};
    char *at = name_end + 3;
    for (size_t i = STAT_PARENT; i <= STAT_EXIT; i++)
        column[i] = strtoll(at, &at, 10);
    nanos tick = SECOND / sysconf(_SC_CLK_TCK);
    *out = (struct process_status){
        .zombie = name_end[2] == 'Z',
        .parent = (pid_t)column[STAT_PARENT],
        .session = (pid_t)column[STAT_SESSION],
        .start_ticks = (uint64_t)column[STAT_START],
        .cpu_user = (column[STAT_USER] + column[STAT_CHILDREN_USER]) * tick,
        .cpu_system = (column[STAT_SYSTEM] + column[STAT_CHILDREN_SYSTEM]) * tick,
        .resident_bytes = (uint64_t)(column[STAT_RESIDENT] * sysconf(_SC_PAGESIZE)),
        .wait_status = (int)column[STAT_EXIT],
    };
    return true;
}

void pids_parse(const char *text, struct pids *out)
{
    for (char *end;; text = end) {
        long pid = strtol(text, &end, 10);
        if (end == text)
            return;
        if (pid > 0) /* One outside our namespace is listed as 0. */
            vec_push(out, (pid_t)pid);
    }
}

static void list_numbered(const char *directory, struct pids *out)
{
    AUTO(strlist_clear) struct strlist names = {0};
    directory_list(directory, &names, NULL);
    vec_each (name, &names)
        pids_parse(*name, out);
}

void processes_list(struct pids *out)
{
    list_numbered("/proc", out);
}

/* For kernels built without CONFIG_PROC_CHILDREN. */
static void search_for_children(pid_t pid, struct pids *out)
{
    AUTO(free_vec) struct pids all = {0};
    processes_list(&all);
    struct process_status status;
    vec_each (other, &all)
        if (process_read_status(*other, &status) && status.parent == pid)
            vec_push(out, *other);
}

void process_children(pid_t pid, struct pids *out)
{
    if (access("/proc/thread-self/children", R_OK) < 0) {
        search_for_children(pid, out);
        return;
    }
    char name[64];
    snprintf(name, sizeof name, "/proc/%d/task", pid);
    AUTO(free_vec) struct pids threads = {0};
    list_numbered(name, &threads);

    AUTO(buf_clear) struct buf text = {0};
    vec_each (thread, &threads) {
        snprintf(name, sizeof name, "task/%d/children", *thread);
        if (process_read(pid, name, &text))
            pids_parse(buf_text(&text), out);
    }
}

void process_tree(pid_t pid, struct pids *out)
{
    size_t next = out->len;
    vec_push(out, pid);
    while (next < out->len)
        process_children(out->items[next++], out);
}

bool process_kill_tree(pid_t pid)
{
    if (pid <= 1)
        return false;
    /* List them first: a process that dies hands its children to another parent. */
    AUTO(free_vec) struct pids tree = {0};
    process_tree(pid, &tree);
    bool signalled = kill(pid, SIGKILL) == 0;
    for (size_t i = 1; i < tree.len; i++)
        kill(tree.items[i], SIGKILL);
    return signalled;
}
