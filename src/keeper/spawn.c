#include "keeper/spawn.h"

#include "base/file.h"
#include "base/json.h"
#include "keeper/account.h"
#include "keeper/program.h"
#include "keeper/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OOM_SCORE_FILE "/proc/self/oom_score_adj"

enum {
    /* Slot N becomes the child's descriptor N, but for the last. */
    NETWORK_SLOT = ISOLATION_REPORT_FD + 1,
    SLOT_COUNT,
    FIRST_SLOT_FD = KEEPER_LOCK_FD + 1,
    PLACEHOLDER_FD = FIRST_SLOT_FD + SLOT_COUNT,
};

enum step {
    STEP_NONE,
    STEP_PREPARE,
    STEP_NETWORK,
    STEP_DIRECTORY,
    STEP_USER,
    STEP_EXECUTE
};

struct plan {
    const struct spawn_request *request;
    const char *program, *directory, *network_namespace;
    char *const *argv, *const *env;
    const struct account *account;
    int namespaces; /* CLONE_NEW flags. */
    int fds[SLOT_COUNT];
    struct rlimit tag_limit;
    bool drops_oom_shelter;
    long witness_len;
    sigset_t no_signals;

    enum step failed_at; /* The child sets these two. */
    int failure;
};

int spawn_reserve_slots(struct error *err)
{
    AUTO(close_fd) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = FIRST_SLOT_FD; fd <= PLACEHOLDER_FD; fd++)
        if (null < 0 || dup3(null, fd, O_CLOEXEC) < 0)
            return error_errno(err, "reserve descriptors");
    return 0;
}

/* The OOM killer may have been told to spare the agent, and so us. No task inherits that. */
static bool has_oom_shelter(void)
{
    static char first;
    if (!first) {
        AUTO(close_fd) int fd = open(OOM_SCORE_FILE, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || read(fd, &first, 1) < 0)
            return false;
    }
    return first == '-';
}

/* For the child, to which /proc/self then refers. */
__attribute__((no_sanitize("address"))) static bool append(const char *path, const char *text, long len)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND);
    errno = fd < 0 ? errno : ENOSPC; /* What a short write means. */
    return fd >= 0 && syscall(SYS_write, fd, text, len) == len && syscall(SYS_close, fd) == 0;
}

/* Runs in the child, on borrowed memory: nothing here may allocate or take a lock. */
__attribute__((no_sanitize("address"))) static enum step become_task(const struct plan *plan)
{
    if (close_range(PLACEHOLDER_FD, ~0U, CLOSE_RANGE_UNSHARE) < 0 && unshare(CLONE_FILES) < 0)
        return STEP_PREPARE;
    setrlimit(TAG_RESOURCE, &plan->tag_limit);
    if (plan->drops_oom_shelter && !append(OOM_SCORE_FILE, "0", 1))
        return STEP_PREPARE;
    if (plan->witness_len &&
        !append(plan->request->witness_path, plan->request->witness_line, plan->witness_len))
        return STEP_PREPARE;
    for (int slot = 0; slot < NETWORK_SLOT; slot++)
        if (plan->fds[slot] >= 0 && dup2(FIRST_SLOT_FD + slot, slot) < 0)
            return STEP_PREPARE;
    if (setsid() < 0 || (plan->request->terminal && syscall(SYS_ioctl, STDIN_FILENO, TIOCSCTTY, 0) < 0))
        return STEP_PREPARE;
    if (plan->fds[NETWORK_SLOT] >= 0 && setns(FIRST_SLOT_FD + NETWORK_SLOT, CLONE_NEWNET) < 0)
        return STEP_NETWORK;
    if (plan->directory && chdir(plan->directory) < 0)
        return STEP_DIRECTORY;
    if (account_assume(plan->account) < 0)
        return STEP_USER;
    if (plan->request->dies_with_us)
        syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &plan->no_signals, NULL, NSIG / 8);
    execve(plan->program, plan->argv, plan->env);
    return STEP_EXECUTE;
}

__attribute__((no_sanitize("address"))) static int child_main(void *argument)
{
    struct plan *plan = argument;
    plan->failed_at = become_task(plan);
    plan->failure = errno;
    return 127;
}

static int explain(const struct plan *plan, struct error *err)
{
    errno = plan->failure;
    switch (plan->failed_at) {
    case STEP_NETWORK:
        return error_errno(err, "join the network namespace \"%s\"", plan->network_namespace);
    case STEP_DIRECTORY:
        return error_errno(err, "enter the working directory \"%s\"", plan->directory);
    case STEP_USER:
        return error_errno(err, "become user %u", plan->account->uid);
    case STEP_EXECUTE:
        return program_explain(plan->program, err);
    default:
        return error_errno(err, "prepare a process");
    }
}

static pid_t clone_with_slots(struct plan *plan, struct error *err)
{
    static _Alignas(64) char stack[32 * 1024];
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (plan->fds[slot] >= 0)
            dup3(plan->fds[slot], FIRST_SLOT_FD + slot, O_CLOEXEC);
    int flags = CLONE_VM | CLONE_VFORK | CLONE_FILES | plan->namespaces | SIGCHLD;
    pid_t pid = clone(child_main, stack + sizeof stack, flags, plan);
    if (pid < 0)
        error_errno(err, "create a process");
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (plan->fds[slot] >= 0)
            dup3(PLACEHOLDER_FD, FIRST_SLOT_FD + slot, O_CLOEXEC);
    return pid;
}

static pid_t spawn(struct plan *plan, struct error *err)
{
    AUTO(close_fd) int network = -1;
    if (!text_is_empty(plan->network_namespace) &&
        (network = open(plan->network_namespace, O_RDONLY | O_CLOEXEC)) < 0)
        return error_errno(err, "open the network namespace \"%s\"", plan->network_namespace);
    plan->fds[NETWORK_SLOT] = network;
    for (size_t i = 0; i < ARRAY_LEN(plan->request->standard); i++)
        plan->fds[i] = plan->request->standard[i] >= 0 ? plan->request->standard[i] : PLACEHOLDER_FD;
    getrlimit(TAG_RESOURCE, &plan->tag_limit);
    plan->tag_limit.rlim_cur = plan->request->tag;
    plan->drops_oom_shelter = has_oom_shelter();
    plan->witness_len = (long)strlen(text_or_empty(plan->request->witness_line));

    pid_t pid = clone_with_slots(plan, err);
    if (pid < 0 || plan->failed_at == STEP_NONE)
        return pid;
    waitpid(pid, NULL, 0);
    return explain(plan, err);
}

pid_t spawn_plain(struct keeper_launch *launch, const struct spawn_request *request, struct error *err)
{
    AUTO(account_clear) struct account account = {0};
    if (account_find(launch->user, &account, err) < 0)
        return -1;
    AUTO(free_text)
    char *program = program_find(launch->argv.items[0], launch->place.root, &launch->env, err);
    if (!program)
        return -1;
    account_adjust_env(&account, &launch->env);
    account_give_streams(&account, request->standard);

    AUTO(free_memory) char **argv = program_vector(&launch->argv);
    AUTO(free_memory) char **env = program_vector(&launch->env);
    argv[0] = program;
    struct plan plan = {
        .request = request,
        .program = program,
        .argv = argv,
        .env = env,
        .directory = text_or(launch->place.work_dir, launch->place.root),
        .network_namespace = launch->place.network_namespace,
        .account = &account,
        .fds = {[ISOLATION_PLAN_FD] = -1, [ISOLATION_REPORT_FD] = -1},
    };
    return spawn(&plan, err);
}

pid_t spawn_isolated(const struct isolation *isolation, const struct spawn_request *request, int report_fd,
                     struct error *err)
{
    AUTO(free_text) char *json = json_encode_text(&type_isolation, isolation, JSON_INTERNAL);
    AUTO(close_fd) int plan_fd = memory_file("isolation", json, MFD_CLOEXEC, err);
    if (plan_fd < 0)
        return -1;

    const struct keeper_place *place = &isolation->launch.place;
    char name[] = "muster-keeper", init[] = "init", enter[] = "enter";
    struct plan plan = {
        .request = request,
        .program = "/proc/self/exe",
        .argv = (char *[]){name, isolation->run_pid ? enter : init, NULL},
        .env = environ,
        .network_namespace = place->network_namespace,
        .fds = {[ISOLATION_PLAN_FD] = plan_fd, [ISOLATION_REPORT_FD] = report_fd},
    };
    if (!isolation->run_pid)
        plan.namespaces =
            CLONE_NEWNS | (place->private_pid ? CLONE_NEWPID : 0) | (place->private_ipc ? CLONE_NEWIPC : 0);
    return spawn(&plan, err);
}

int memory_file(const char *name, const char *text, unsigned flags, struct error *err)
{
    AUTO(close_fd) int fd = memfd_create(name, flags);
    if (fd < 0)
        return error_errno(err, "create a file in memory");
    if (file_write_all(fd, text, strlen(text), err) < 0)
        return -1;
    lseek(fd, 0, SEEK_SET);
    return take_fd(&fd);
}
