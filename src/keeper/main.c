/* muster-keeper: the parent of every raw_exec and exec task of one node. The agent starts it in the
 * folder that holds its state, with a connected socket as descriptor 3. */
#include "base/file.h"
#include "base/log.h"
#include "keeper/cgroup.h"
#include "keeper/commands.h"
#include "keeper/requests.h"
#include "keeper/runs.h"
#include "keeper/spawn.h"
#include "keeper/succession.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    AGENT_FD = 3,
    LOCK_ATTEMPTS = 100,
    LOCK_PAUSE_MICROSECONDS = 5000,
};

/* A predecessor may be on its way out. One that stays has a socket, which the agent tries next. */
static int take_lock(struct error *err)
{
    AUTO(close_fd) int fd = open("keeper.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || dup3(fd, KEEPER_LOCK_FD, O_CLOEXEC) < 0)
        return error_errno(err, "open \"keeper.lock\"");
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(KEEPER_LOCK_FD, LOCK_EX | LOCK_NB) == 0)
            return 0;
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return error_set(err, "another keeper is using this data directory");
}

static int prepare(const char *identity, int listener_fd, struct error *err)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (spawn_reserve_slots(err) < 0 || watches_open(err) < 0)
        return -1;
    return requests_serve(identity, listener_fd, err);
}

static int start(const char *identity, struct error *err)
{
    if (fcntl(AGENT_FD, F_SETFD, FD_CLOEXEC) < 0 || fcntl(AGENT_FD, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "the agent's socket");
    const char *cgroup = getenv(KEEPER_CGROUP_VARIABLE);
    if (!text_is_empty(cgroup) && cgroups_enter(cgroup, err) < 0)
        return error_wrap(err, KEEPER_CGROUP_VARIABLE);
    if (take_lock(err) < 0 || prepare(identity, -1, err) < 0 || succession_adopt(err) < 0)
        return -1;
    connection_open(AGENT_FD);
    return 0;
}

static int resume(const char *identity, const char *handover, const char *listener, struct error *err)
{
    int64_t handover_fd, listener_fd;
    if (!text_to_int(handover, &handover_fd) || !text_to_int(listener, &listener_fd) ||
        fcntl(KEEPER_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0)
        return error_set(err, "there is no keeper to resume");
    return prepare(identity, (int)listener_fd, err) < 0 ? -1 : succession_resume((int)handover_fd, err);
}

static void serve(void)
{
    for (;;) {
        nanos next_sweep = sweeps_advance();
        /* The exits that remain are on disk, for the next keeper to report. */
        if (kept_runs.busy == 0 && connections_count() == 0 && !kept_commands_exist())
            break;
        watches_wait(next_sweep);
    }
    unlink(KEEPER_SOCKET);

    AUTO(free_vec) struct pids unexplained = {0};
    process_children(getpid(), &unexplained);
    vec_each (pid, &unexplained)
        process_kill_tree(*pid);
}

/* Process 1 of a pause container, which only holds a network namespace open. */
static int pause_until_stopped(void)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    while (sigwaitinfo(&stops, NULL) < 0)
        continue;
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    prctl(PR_SET_NAME, "muster-keeper");
    if (argc == 2 && text_equal(mode, "init"))
        _exit(isolation_init());
    if (argc == 2 && text_equal(mode, "enter"))
        _exit(isolation_enter());
    if (argc == 2 && text_equal(mode, "pause"))
        _exit(pause_until_stopped());

    struct error err;
    int result;
    if (argc == 3 && text_equal(mode, "serve"))
        result = start(argv[2], &err);
    else if (argc == 5 && text_equal(mode, "resume"))
        result = resume(argv[2], argv[3], argv[4], &err);
    else
        result = error_set(&err, "this program is started by \"muster agent\", not by hand");
    if (result < 0) {
        /* The agent reads this from its socket, if it is the one who started us. */
        AUTO(buf_clear) struct buf last_words = {0};
        keeper_add_message(&last_words, KEEPER_WARNING, &(struct keeper_message){.error = err.message});
        if (!text_equal(mode, "serve") || file_write_all(AGENT_FD, last_words.data, last_words.len, NULL) < 0)
            fprintf(stderr, "muster-keeper: %s\n", err.message);
        return 1;
    }
    serve();
    return 0;
}
