#include "net/listener.h"

#include "base/file.h"
#include "base/log.h"
#include "net/loop.h"
#include "net/shortage.h"
#include "net/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A busy server's turns are long, and its nodes' heartbeats must not wait in the queue for many of them. */
#define MAX_ACCEPTS_PER_TURN 512
#define REST_TIME (100 * MILLISECOND)

struct listener {
    struct fd_watch watch;
    struct timer rest;
    char *name; /* "host:port", or the path. */
    bool is_unix;
    uint16_t port;
    nanos quiet_until;
    void (*accepted)(int fd, const struct ip *peer, void *context);
    void *context;
};

static void accept_some(struct fd_watch *watch, unsigned events);

static void wake_up(struct timer *timer)
{
    struct listener *listener = CONTAINER_OF(timer, struct listener, rest);
    fd_watch_start(&listener->watch, listener->watch.fd, FD_READABLE, accept_some);
}

/* The waiting connection keeps the socket readable, so watching it now would spin. */
static void rest(struct listener *listener, int code)
{
    nanos now = clock_monotonic();
    if (now >= listener->quiet_until) {
        log_warn("net", "cannot accept connections on %s for now: %s", listener->name, strerror(code));
        listener->quiet_until = now + MINUTE;
    }
    shortage_note(code);
    fd_watch_stop(&listener->watch);
    timer_set(&listener->rest, now + REST_TIME, wake_up);
}

static void accept_some(struct fd_watch *watch, UNUSED unsigned events)
{
    struct listener *listener = CONTAINER_OF(watch, struct listener, watch);
    /* Whoever is turned away to make room gives its descriptor back only after this turn. */
    size_t most = MIN(descriptor_limit() / 32 + 1, MAX_ACCEPTS_PER_TURN);
    for (size_t i = 0; i < most; i++) {
        struct sockaddr_storage address = {0};
        socklen_t len = sizeof address;
        int fd = accept4(watch->fd, (struct sockaddr *)&address, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR)
                rest(listener, errno);
            return;
        }
        struct ip peer = {0};
        ip_from_sockaddr((struct sockaddr *)&address, &peer, NULL);
        listener->accepted(fd, &peer, listener->context);
    }
}

static bool is_stale_socket(const char *path, const struct sockaddr_storage *address, socklen_t len)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return false;
    AUTO(close_fd) int fd = socket_open(AF_UNIX);
    return connect(fd, (const struct sockaddr *)address, len) < 0 && errno == ECONNREFUSED;
}

/* These three return -1 and errno on failure, and may leave a socket in `*fd`. */
static int bind_unix(const char *path, int *fd)
{
    struct sockaddr_storage address;
    socklen_t len = unix_to_sockaddr(path, &address);
    if (len == 0 || (*fd = socket_open(AF_UNIX)) < 0)
        return -1;
    if (is_stale_socket(path, &address, len))
        unlink(path);
    /* The file takes the socket's mode. By its path, a task could have another file's changed instead. */
    return fchmod(*fd, 0600) < 0 ? -1 : bind(*fd, (struct sockaddr *)&address, len);
}

static int bind_tcp(struct listen_address *wanted, int *fd)
{
    struct sockaddr_storage address;
    socklen_t len = ip_to_sockaddr(&wanted->ip, wanted->port, &address);
    if ((*fd = socket_open(wanted->ip.family)) < 0)
        return -1;
    setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (wanted->may_be_absent)
        setsockopt(*fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int));
    socket_keep_alive(*fd); /* Accepted sockets inherit it. */
    if (bind(*fd, (struct sockaddr *)&address, len) < 0 ||
        getsockname(*fd, (struct sockaddr *)&address, &len) < 0)
        return -1;
    ip_from_sockaddr((struct sockaddr *)&address, &(struct ip){0}, &wanted->port);
    return 0;
}

static int listen_at(struct listen_address *address, int *fd)
{
    int bound = address->unix_path ? bind_unix(address->unix_path, fd) : bind_tcp(address, fd);
    return bound < 0 ? -1 : listen(*fd, SOMAXCONN);
}

static char *address_name(const struct listen_address *address)
{
    return address->unix_path ? text_dup(address->unix_path)
                              : host_port_join(ip_text(&address->ip).text, address->port);
}

static void explain_failure(const struct listen_address *address, int code, struct error *err)
{
    if (code == EADDRINUSE)
        error_of_kind(err, ERROR_CONFLICT, "another program is using this %s",
                      address->unix_path ? "path" : "port");
    else
        error_set(err, "%s", code == EADDRNOTAVAIL ? "this machine has no such address" : strerror(code));
    AUTO(free_text) char *name = address_name(address);
    error_wrap(err, "listen on %s", name);
    if (err)
        err->system_code = code;
}

struct listener *listener_open(const struct listen_address *address,
                               void (*accepted)(int fd, const struct ip *peer, void *context), void *context,
                               struct error *err)
{
    struct listen_address bound = *address;
    AUTO(close_fd) int fd = -1;
    if (listen_at(&bound, &fd) < 0) {
        explain_failure(address, errno, err);
        return NULL;
    }
    struct listener *listener = NEW(struct listener);
    *listener = (struct listener){
        .name = address_name(&bound),
        .is_unix = bound.unix_path != NULL,
        .port = bound.port,
        .accepted = accepted,
        .context = context,
    };
    fd_watch_start(&listener->watch, take_fd(&fd), FD_READABLE, accept_some);
    return listener;
}

size_t descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return MIN(limit.rlim_cur, INT32_MAX);
}

uint16_t listener_port(const struct listener *listener)
{
    return listener->port;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    timer_stop(&listener->rest);
    fd_watch_stop(&listener->watch);
    if (listener->is_unix)
        unlink(listener->name);
    close(listener->watch.fd);
    free(listener->name);
    free(listener);
}
