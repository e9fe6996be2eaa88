#include "node/drivers/keeper_link.h"

#include "base/file.h"
#include "base/helper_program.h"
#include "base/log.h"
#include "node/drivers/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEEPER_AGENT_FD = 3,
    /* An upgrade, or a keeper on its way out, costs one attempt without anything being wrong. */
    QUIET_ATTEMPTS = 3,
};
#define RETRY_DELAY SECOND

/* A keeper that we started, and must reap. */
struct started_keeper {
    struct fd_watch watch;
    pid_t pid;
    struct link link;
};

static struct {
    const struct keeper_link_handler *handler;
    struct stream *stream;
    bool ready, has_logged_cause;
    int failures;
    struct error problem; /* Of this attempt, where more is known than that it failed. */
    struct timer retry;
    struct list started;
} keeper;

static void attempt(struct timer *timer);

static void forget_started(struct started_keeper *started)
{
    int pidfd = started->watch.fd;
    fd_watch_stop(&started->watch);
    close(pidfd);
    link_remove(&started->link);
    free(started);
}

static void reap(struct fd_watch *watch, UNUSED unsigned events)
{
    struct started_keeper *started = CONTAINER_OF(watch, struct started_keeper, watch);
    waitpid(started->pid, NULL, WNOHANG);
    forget_started(started);
}

static void reap_eventually(pid_t pid)
{
    int pidfd = pidfd_open(pid, 0);
    if (pidfd < 0)
        return;
    struct started_keeper *started = NEW(struct started_keeper);
    started->pid = pid;
    list_append(&keeper.started, &started->link);
    fd_watch_start(&started->watch, pidfd, FD_READABLE, reap);
}

/* The keeper outlives us, so it gets none of the secrets that our environment may hold. */
static void keeper_environment(struct strlist *env)
{
    static const char *const names[] = {
        "PATH", "HOME", "USER", "LOGNAME", KEEPER_CGROUP_VARIABLE, "ASAN_OPTIONS", "UBSAN_OPTIONS"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (getenv(names[i]))
            vec_push(env, text_format("%s=%s", names[i], getenv(names[i])));
    vec_push(env, NULL);
}

static int spawn_keeper(const struct keeper_message *hello, int socket, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, KEEPER_AGENT_FD);
    posix_spawn_file_actions_addchdir_np(&actions, driver_host.state_dir);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "keeper.log", O_WRONLY | O_CREAT | O_APPEND,
                                     0600);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, KEEPER_AGENT_FD + 1);

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

    AUTO(strlist_clear) struct strlist env = {0};
    keeper_environment(&env);
    char serve[] = "serve";
    char *argv[] = {hello->program, serve, hello->identity, NULL};
    int result = posix_spawn(pid, hello->program, &actions, &attributes, argv, env.items);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return result;
}

/* Returns a socket that is connected to it from the start, so there is nothing to wait for. */
static int start_keeper(const struct keeper_message *hello, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return error_errno(err, "create a socket");
    AUTO(close_fd) int ours = ends[0];
    AUTO(close_fd) int theirs = ends[1];
    pid_t pid;
    if ((errno = spawn_keeper(hello, theirs, &pid)) != 0)
        return error_errno(err, "start %s", hello->program);
    reap_eventually(pid);
    return take_fd(&ours);
}

static int connect_socket(struct error *err)
{
    /* By way of a descriptor, since an address has room for only 107 bytes of path. */
    AUTO(close_fd) int folder = open(driver_host.state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(close_fd) int fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" KEEPER_SOCKET, folder);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return error_errno(err, "connect to %s/" KEEPER_SOCKET, driver_host.state_dir);
    return take_fd(&fd);
}

struct stream *keeper_connect(const struct stream_handler *handler, void *context, struct error *err)
{
    int fd = connect_socket(err);
    return fd < 0 ? NULL : stream_adopt(fd, NULL, handler, context);
}

void keeper_stream_send(struct stream *stream, enum keeper_frame_kind kind,
                        const struct keeper_message *message)
{
    AUTO(buf_clear) struct buf frame = {0};
    keeper_add_message(&frame, kind, message);
    stream_write(stream, frame.data, frame.len);
}

int keeper_stream_read(struct stream *stream, bool (*take)(const struct keeper_frame *frame, void *context),
                       void *context)
{
    for (;;) {
        size_t len;
        const char *input = stream_input(stream, &len);
        struct keeper_frame frame;
        int size = keeper_next_frame(input, len, &frame);
        if (size <= 0)
            return size;
        AUTO(free_text) char *data = mem_dup(frame.data, frame.len);
        frame.data = data;
        stream_consume(stream, (size_t)size);
        if (!take(&frame, context))
            return 0;
    }
}

static void give_up_connection(void)
{
    stream_free(TAKE(keeper.stream));
    if (keeper.ready)
        log_warn("drivers", "the keeper has gone; its tasks carry on, and a new one will adopt them");
    keeper.failures = keeper.ready ? 0 : keeper.failures + 1;
    keeper.ready = false;

    struct error problem = keeper.problem;
    bool knows_cause = *problem.message; /* A keeper that refuses may be gone before it has been heard. */
    if (!knows_cause)
        error_set(&problem, "it hung up; see %s/keeper.log", driver_host.state_dir);
    error_wrap(&problem, "muster-keeper is not available");
    problem.kind = ERROR_UNAVAILABLE;
    bool serious = keeper.failures >= QUIET_ATTEMPTS;
    if (keeper.failures == QUIET_ATTEMPTS || (serious && knows_cause && !keeper.has_logged_cause))
        log_error("drivers", "%s", problem.message);
    keeper.has_logged_cause = serious && (keeper.has_logged_cause || knows_cause);
    timer_set_after(&keeper.retry, serious ? RETRY_DELAY : 0, attempt);
    if (!keeper.handler->lost(serious ? &problem : NULL))
        timer_stop(&keeper.retry);
}

static int take_greeting(enum keeper_frame_kind kind, const struct keeper_message *message)
{
    if (kind != KEEPER_HELLO)
        return error_set(&keeper.problem, "%s", text_or(message->error, "it did not greet us"));
    if (message->error)
        log_warn("drivers", "%s", message->error);
    if (message->version != KEEPER_PROTOCOL_VERSION)
        return error_set(&keeper.problem, "it speaks version %lld of the protocol, and we speak %d",
                         (long long)message->version, KEEPER_PROTOCOL_VERSION);
    keeper.ready = true;
    keeper.problem.message[0] = '\0';
    keeper.handler->ready();
    return 0;
}

static bool take_frame(const struct keeper_frame *frame, UNUSED void *context)
{
    AUTO(clear_keeper_message) struct keeper_message message = {0};
    bool was_ready = keeper.ready;
    if (keeper_read_message(frame, &message, &keeper.problem) < 0 ||
        (!was_ready && take_greeting(frame->kind, &message) < 0)) {
        give_up_connection();
        return false;
    }
    if (frame->kind == KEEPER_WARNING)
        log_warn("drivers", "%s", text_or_empty(message.error));
    else if (was_ready)
        keeper.handler->message(frame->kind, &message);
    return keeper.stream != NULL;
}

static void on_readable(struct stream *stream, UNUSED void *context)
{
    if (keeper_stream_read(stream, take_frame, NULL) < 0)
        give_up_connection();
}

static void on_closed(UNUSED struct stream *stream, UNUSED const struct net_failure *failure,
                      UNUSED void *context)
{
    give_up_connection();
}

/* A keeper that is running can serve even when its program has gone from the disk. */
static void describe_program(struct keeper_message *hello, struct error *err)
{
    hello->program = helper_program_path("muster-keeper", err);
    struct stat file;
    if (hello->program && stat(hello->program, &file) == 0)
        hello->identity = text_format("%s-%llx-%llx-%llx", MUSTER_VERSION, (unsigned long long)file.st_ino,
                                      (unsigned long long)file.st_size,
                                      (unsigned long long)file.st_mtim.tv_sec * SECOND +
                                          (unsigned long long)file.st_mtim.tv_nsec);
}

static void attempt(UNUSED struct timer *timer)
{
    static const struct stream_handler handler = {.readable = on_readable, .closed = on_closed};
    AUTO(clear_keeper_message) struct keeper_message hello = {.version = KEEPER_PROTOCOL_VERSION};
    keeper.problem.message[0] = '\0';
    describe_program(&hello, &keeper.problem);

    int fd = connect_socket(NULL);
    if (fd < 0 && hello.identity)
        fd = start_keeper(&hello, &keeper.problem);
    if (fd < 0) {
        give_up_connection();
        return;
    }
    keeper.stream = stream_adopt(fd, NULL, &handler, NULL);
    keeper_stream_send(keeper.stream, KEEPER_HELLO, &hello);
}

void keeper_link_open(const struct keeper_link_handler *handler)
{
    keeper.handler = handler;
    if (!keeper.stream && !timer_is_set(&keeper.retry))
        timer_set(&keeper.retry, 0, attempt);
}

void keeper_link_close(void)
{
    stream_free(TAKE(keeper.stream));
    timer_stop(&keeper.retry);
    keeper.ready = false;
    keeper.failures = 0;
    list_each (started, &keeper.started, struct started_keeper, link)
        forget_started(started);
}

bool keeper_link_is_ready(void)
{
    return keeper.ready;
}

void keeper_link_send(enum keeper_frame_kind kind, const struct keeper_message *message)
{
    if (keeper.ready)
        keeper_stream_send(keeper.stream, kind, message);
}
