#include "keeper/watch.h"

#include "base/clock.h"
#include "base/dict.h"
#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    int epoll;
    struct epoll_event ready[64];
    int ready_count;
    struct watch child_signals;
    struct dict children; /* By pid. */
} loop;

struct pid_key {
    char text[16];
};

static struct pid_key pid_key(pid_t pid)
{
    struct pid_key key;
    snprintf(key.text, sizeof key.text, "%d", pid);
    return key;
}

static void reap_children(struct watch *watch, UNUSED uint32_t events)
{
    struct signalfd_siginfo signal;
    while (read(watch->fd, &signal, sizeof signal) > 0)
        continue;

    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        struct child *child = dict_remove(&loop.children, pid_key(pid).text);
        if (child) {
            child->pid = 0;
            child->ended(child, status);
        }
    }
}

int watches_open(struct error *err)
{
    /* We stay for as long as a task does, whoever asks us to go: its output and exit code depend on it. */
    sigset_t blocked, heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    blocked = heard;
    static const int ignored[] = {SIGPIPE, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    for (size_t i = 0; i < ARRAY_LEN(ignored); i++)
        sigaddset(&blocked, ignored[i]);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    /* posix_spawn leaves the C library's own signals ignored, which tasks would inherit, and sigaction
     * refuses to touch them. Zeroes are the default action, whatever the kernel's layout. */
    static const uint64_t default_action[8];
    for (int reserved = __SIGRTMIN; reserved < SIGRTMIN; reserved++)
        syscall(SYS_rt_sigaction, reserved, default_action, NULL, NSIG / 8);

    loop.epoll = epoll_create1(EPOLL_CLOEXEC);
    loop.child_signals =
        (struct watch){.fd = signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK), .ready = reap_children};
    if (loop.epoll < 0 || loop.child_signals.fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_errno(err, "set up the event loop");
    watch_for(&loop.child_signals, EPOLLIN);
    raise(SIGCHLD); /* A predecessor in this process may have heard of a child that it did not reap. */
    return 0;
}

void watches_wait(nanos deadline)
{
    int timeout = -1;
    if (deadline != NANOS_NEVER)
        timeout = (int)((MAX(deadline - clock_monotonic(), 0) + MILLISECOND - 1) / MILLISECOND);
    loop.ready_count = epoll_wait(loop.epoll, loop.ready, ARRAY_LEN(loop.ready), timeout);
    for (int i = 0; i < loop.ready_count; i++) {
        struct watch *watch = loop.ready[i].data.ptr;
        if (watch)
            watch->ready(watch, loop.ready[i].events);
    }
    loop.ready_count = 0;
}

void watch_for(struct watch *watch, uint32_t events)
{
    if (watch->fd < 0 || events == watch->events)
        return;
    int operation = events == 0 ? EPOLL_CTL_DEL : watch->events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
    if (epoll_ctl(loop.epoll, operation, watch->fd, &(struct epoll_event){events, {.ptr = watch}}) < 0) {
        log_error("keeper", "watch a descriptor: %s", strerror(errno));
        return;
    }
    watch->events = events;
    for (int i = 0; events == 0 && i < loop.ready_count; i++)
        if (loop.ready[i].data.ptr == watch)
            loop.ready[i].data.ptr = NULL;
}

void watch_close(struct watch *watch)
{
    watch_for(watch, 0);
    if (watch->fd >= 0)
        close(take_fd(&watch->fd));
}

void child_watch(struct child *child)
{
    dict_put(&loop.children, pid_key(child->pid).text, child);
}

const struct child *child_find(pid_t pid)
{
    return dict_get(&loop.children, pid_key(pid).text);
}
