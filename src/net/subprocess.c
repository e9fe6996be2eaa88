#include "net/subprocess.h"

#include "base/file.h"
#include "base/utf8.h"
#include "net/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_MAX_OUTPUT ((size_t)1024 * 1024)
#define READ_BYTES 16384
#define MAX_PIPE_BYTES (1024 * 1024)
#define QUOTED_OUTPUT_BYTES 400

struct capture {
    struct fd_watch watch;
    struct buf *into;
    struct subprocess *process;
};

struct subprocess {
    struct link link;
    pid_t pid;
    struct fd_watch exit;
    struct capture captures[2];
    struct timer timeout;
    size_t max_output;
    struct subprocess_result result;
    void (*done)(struct subprocess_result *result, void *context);
    void (*printed)(struct buf *output, void *context);
    void *context;
};

static struct list processes;

static void close_watched(struct fd_watch *watch)
{
    if (!watch->event)
        return;
    fd_watch_stop(watch);
    close(watch->fd);
}

/* False when there is no more for now. */
static bool capture_some(struct capture *capture)
{
    if (!capture->watch.event)
        return false;
    char chunk[READ_BYTES];
    ssize_t len = read(capture->watch.fd, chunk, sizeof chunk);
    if (len == 0)
        close_watched(&capture->watch);
    if (len <= 0)
        return false;
    size_t room = capture->process->max_output - capture->into->len;
    buf_add(capture->into, chunk, MIN((size_t)len, room));
    capture->process->result.truncated |= (size_t)len > room;
    return true;
}

static void on_output(struct fd_watch *watch, UNUSED unsigned events)
{
    struct capture *capture = CONTAINER_OF(watch, struct capture, watch);
    struct subprocess *process = capture->process;
    if (capture_some(capture) && capture->into == &process->result.output && process->done &&
        process->printed)
        process->printed(capture->into, process->context);
}

/* The group is killed first: until its leader is reaped, its number cannot be someone else's. */
static int kill_and_reap(pid_t pid)
{
    int status = 0;
    kill(-pid, SIGKILL);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static void on_exit_of(struct fd_watch *watch, UNUSED unsigned events)
{
    struct subprocess *process = CONTAINER_OF(watch, struct subprocess, exit);
    int status = kill_and_reap(process->pid);
    process->result.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    process->result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

    /* A descendant that left the group may hold the pipes open, so their end is not awaited. */
    for (struct capture *capture = process->captures; capture < process->captures + 2; capture++) {
        for (int reads = 0; reads < MAX_PIPE_BYTES / READ_BYTES && capture_some(capture); reads++)
            continue;
        close_watched(&capture->watch);
    }
    close_watched(&process->exit);
    timer_stop(&process->timeout);
    link_remove(&process->link);
    if (process->done)
        process->done(&process->result, process->context);
    buf_clear(&process->result.output);
    buf_clear(&process->result.errors);
    free(process);
}

static void kill_all(const struct subprocess *process)
{
    kill(-process->pid, SIGKILL);
    kill(process->pid, SIGKILL); /* It may have moved to another group. */
}

static void on_timeout(struct timer *timer)
{
    struct subprocess *process = CONTAINER_OF(timer, struct subprocess, timeout);
    process->result.timed_out = true;
    kill_all(process);
}

void subprocess_cancel(struct subprocess *process)
{
    if (!process)
        return;
    process->done = NULL;
    kill_all(process);
}

static void end_processes(UNUSED struct deferred *deferred)
{
    list_each (process, &processes, struct subprocess, link) {
        subprocess_cancel(process);
        on_exit_of(&process->exit, FD_READABLE);
    }
}

/* A file in memory holds the whole input, so nothing has to wait for the program to read it. */
static int open_input(const struct subprocess_options *options)
{
    AUTO(close_fd) int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || file_write_all(fd, options->input, options->input_len, NULL) < 0 ||
        lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return take_fd(&fd);
}

/* Returns the end that the program writes. */
static int open_capture(struct subprocess *process, struct capture *capture, struct buf *into)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *capture = (struct capture){.into = into, .process = process};
    fd_watch_start(&capture->watch, ends[0], FD_READABLE, on_output);
    return ends[1];
}

/* Returns an errno, or 0. */
static int spawn(const struct subprocess_options *options, const int standard[3], pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_adddup2(&actions, standard[fd], fd);
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    if (options->directory)
        posix_spawn_file_actions_addchdir_np(&actions, options->directory);

    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int code = posix_spawnp(pid, options->argv[0], &actions, &attributes, (char *const *)options->argv,
                            options->env ? (char *const *)options->env : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* Returns an errno, or 0. */
static int launch(struct subprocess *process, const struct subprocess_options *options)
{
    AUTO(close_fd) int input = open_input(options);
    AUTO(close_fd) int output = open_capture(process, &process->captures[0], &process->result.output);
    AUTO(close_fd) int errors = open_capture(process, &process->captures[1], &process->result.errors);
    if (input < 0 || output < 0 || errors < 0)
        return errno;
    int code = spawn(options, (int[]){input, output, options->merge_output ? output : errors}, &process->pid);
    if (code != 0)
        return code;

    int pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    if (pidfd < 0) {
        code = errno;
        kill_and_reap(process->pid);
        return code;
    }
    fd_watch_start(&process->exit, pidfd, FD_READABLE, on_exit_of);
    return 0;
}

struct subprocess *subprocess_start(const struct subprocess_options *options,
                                    void (*done)(struct subprocess_result *result, void *context),
                                    void *context, struct error *err)
{
    static struct deferred at_finish;
    struct subprocess *process = NEW(struct subprocess);
    process->printed = options->printed;
    process->max_output = options->max_output ? options->max_output : DEFAULT_MAX_OUTPUT;
    process->done = done;
    process->context = context;

    int code = launch(process, options);
    if (code != 0) {
        close_watched(&process->captures[0].watch);
        close_watched(&process->captures[1].watch);
        free(process);
        errno = code;
        error_errno(err, "run \"%s\"", options->argv[0]);
        return NULL;
    }
    if (options->timeout)
        timer_set_after(&process->timeout, options->timeout, on_timeout);
    list_append(&processes, &process->link);
    defer_to_finish(&at_finish, end_processes);
    return process;
}

int subprocess_check(const struct subprocess_result *result, struct error *err)
{
    if (result->exit_code == 0)
        return 0;
    const struct buf *printed = result->errors.len ? &result->errors : &result->output;
    AUTO(free_text)
    char *tail = text_dup(buf_text(printed) + printed->len - MIN(printed->len, QUOTED_OUTPUT_BYTES));
    AUTO(buf_clear) struct buf said = {0};
    if (*text_trim(tail)) {
        buf_add_text(&said, ": ");
        buf_add_printable(&said, text_trim(tail));
    }
    if (result->timed_out)
        return error_of_kind(err, ERROR_UNAVAILABLE, "timed out%s", buf_text(&said));
    if (result->signal)
        return error_set(err, "killed by signal %d%s", result->signal, buf_text(&said));
    return error_set(err, "exit code %d%s", result->exit_code, buf_text(&said));
}
