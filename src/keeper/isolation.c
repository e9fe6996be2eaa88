#include "keeper/isolation.h"

#include "base/file.h"
#include "base/json.h"
#include "keeper/account.h"
#include "keeper/cgroup.h"
#include "keeper/program.h"
#include "keeper/record.h"
#include "keeper/task_root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Its value is the signal for the task, which can then be SIGKILL or SIGSTOP too. */
#define RELAY_SIGNAL SIGRTMIN

enum {
    EXIT_NOT_STARTED = 127
};

#define AT(member) offsetof(struct isolation, member)
static const struct field isolation_fields[] = {
    {"Launch", NULL, &type_keeper_launch, AT(launch)},
    {"Cgroups", NULL, &type_strmap, AT(cgroups)},
    {"ExitNote", NULL, &type_string, AT(exit_note)},
    {"RunPID", NULL, &type_int, AT(run_pid)},
    {0},
};
#undef AT
const struct type type_isolation = STRUCT_TYPE(struct isolation, isolation_fields);

/* What has to be fetched while the host's files are still in view. These processes are short of life or
 * of work, and free nothing. */
struct preparation {
    struct isolation plan;
    struct account account;
    struct cgroup_doors doors;
};

static int prepare(struct preparation *prepared, struct error *err)
{
    /* A task that runs as root must not get at our descriptors through /proc. */
    prctl(PR_SET_DUMPABLE, 0);
    AUTO(close_fd) int plan_fd = ISOLATION_PLAN_FD;
    AUTO(buf_clear) struct buf json = {0};
    struct keeper_launch *launch = &prepared->plan.launch;
    if (file_read_all(plan_fd, KEEPER_FRAME_MAX_BYTES, &json, err) < 0 ||
        json_decode(&type_isolation, buf_text(&json), json.len, JSON_INTERNAL, &prepared->plan, err) < 0 ||
        account_find(text_or(launch->user, "nobody"), &prepared->account, err) < 0)
        return -1;
    account_adjust_env(&prepared->account, &launch->env);
    account_give_streams(&prepared->account, (int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
    return cgroups_open_doors(&prepared->plan.cgroups, &prepared->doors, err);
}

static int set_capabilities(uint64_t held, uint64_t inherited)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[2] = {
        {(uint32_t)held, (uint32_t)held, (uint32_t)inherited},
        {(uint32_t)(held >> 32), (uint32_t)(held >> 32), (uint32_t)(inherited >> 32)},
    };
    return (int)syscall(SYS_capset, &header, halves);
}

static int drop_privileges(const struct keeper_place *place, const struct account *account, struct error *err)
{
    uint64_t bounding = 0;
    for (int number = 0, present; number < 64 && (present = prctl(PR_CAPBSET_READ, number)) >= 0; number++) {
        if (place->capabilities >> number & 1)
            bounding |= (uint64_t)present << number;
        else if (prctl(PR_CAPBSET_DROP, number) < 0)
            return error_errno(err, "drop capabilities");
    }
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || account_assume(account) < 0)
        return error_errno(err, "become user %u", account->uid);

    uint64_t ambient = geteuid() == 0 ? 0 : place->ambient & bounding;
    if (set_capabilities(geteuid() == 0 ? bounding : ambient, ambient) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "set capabilities");
    for (int number = 0; number < 64; number++)
        if (ambient >> number & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) < 0)
            return error_errno(err, "keep capabilities");
    return 0;
}

/* In the forked child, inside the task's root. Returns only on failure. */
static int execute(const struct preparation *prepared, struct error *err)
{
    const struct keeper_launch *launch = &prepared->plan.launch;
    if (cgroups_join(&prepared->doors, err) < 0)
        return -1;
    AUTO(free_text) char *program = program_find(launch->argv.items[0], "/", &launch->env, err);
    if (!program || drop_privileges(&launch->place, &prepared->account, err) < 0)
        return -1;
    if (chdir(text_or(launch->place.work_dir, "/")) < 0)
        return error_errno(err, "enter the working directory \"%s\"", text_or(launch->place.work_dir, "/"));

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    AUTO(free_memory) char **argv = program_vector(&launch->argv);
    AUTO(free_memory) char **env = program_vector(&launch->env);
    argv[0] = program;
    execve(program, argv, env);
    return program_explain(program, err);
}

static sigset_t block_all_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    return all;
}

/* Passes signals on and reaps orphans, until the task ends. Returns its wait status. */
static int supervise(pid_t task, const sigset_t *signals)
{
    for (;;) {
        siginfo_t caught;
        int signal = sigwaitinfo(signals, &caught);
        if (signal > 0 && signal != SIGCHLD)
            kill(task, signal == RELAY_SIGNAL ? caught.si_value.sival_int : signal);
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == task)
                return status;
    }
}

static int start_and_supervise(struct error *err)
{
    sigset_t signals = block_all_signals();
    static struct preparation prepared;
    if (fcntl(ISOLATION_REPORT_FD, F_SETFD, FD_CLOEXEC) < 0)
        return error_errno(err, "this mode is for the keeper's own use");
    if (prepare(&prepared, err) < 0)
        return -1;
    AUTO(close_fd) int note = open(prepared.plan.exit_note, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (note < 0)
        return error_errno(err, "record the run in the data directory");
    if (task_root_enter(&prepared.plan.launch, err) < 0)
        return -1;

    pid_t task = fork();
    if (task < 0)
        return error_errno(err, "create a process");
    if (task == 0)
        return setsid() < 0 ? error_errno(err, "create a session") : execute(&prepared, err);
    close(ISOLATION_REPORT_FD);
    vec_each (door, &prepared.doors)
        close(*door);

    int status = supervise(task, &signals);
    dprintf(note, "%d", status);
    return (int)exit_from_status(status).code;
}

int isolation_init(void)
{
    struct error err = {0};
    int code = start_and_supervise(&err);
    if (code >= 0)
        return code;
    /* One write, shorter than PIPE_BUF, so that it arrives whole. */
    dprintf(ISOLATION_REPORT_FD, "%c%s", err.kind == ERROR_INVALID ? 'P' : 'T', err.message);
    return EXIT_NOT_STARTED;
}

int isolation_read_report(int fd, struct error *err)
{
    char report[sizeof err->message + 1] = "";
    if (read(fd, report, sizeof report - 1) <= 0)
        return 0;
    return error_of_kind(err, report[0] == 'P' ? ERROR_INVALID : ERROR_FAILED, "%s", report + 1);
}

static int join_run(pid_t init, struct error *err)
{
    AUTO(free_text) char *root_path = text_format("/proc/%d/root", init);
    AUTO(close_fd) int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(close_fd) int pidfd = pidfd_open(init, 0);
    if (root < 0 || pidfd < 0 || setns(pidfd, CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC) < 0 ||
        fchdir(root) < 0 || chroot(".") < 0)
        return error_errno(err, "enter the task's namespaces");
    return 0;
}

static int run_command(struct error *err)
{
    block_all_signals(); /* Those from a terminal are meant for the command. */
    static struct preparation prepared;
    if (prepare(&prepared, err) < 0 || join_run((pid_t)prepared.plan.run_pid, err) < 0)
        return -1;
    pid_t command = fork();
    if (command == 0)
        return execute(&prepared, err);
    int status;
    if (command < 0 || waitpid(command, &status, 0) < 0)
        return error_errno(err, "run the command");
    return (int)exit_from_status(status).code;
}

int isolation_enter(void)
{
    struct error err = {0};
    int code = run_command(&err);
    if (code >= 0)
        return code;
    dprintf(STDERR_FILENO, "%s\n", err.message);
    return EXIT_NOT_STARTED;
}

bool isolation_read_exit(const char *note, int *wait_status)
{
    AUTO(buf_clear) struct buf text = {0};
    int64_t status;
    if (file_read(note, 64, &text, NULL) < 0 || !text_to_int(buf_text(&text), &status))
        return false;
    *wait_status = (int)status;
    return true;
}

void isolation_relay_signal(pid_t init, int signal)
{
    sigqueue(init, RELAY_SIGNAL, (union sigval){.sival_int = signal});
}
