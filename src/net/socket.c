#include "net/socket.h"

#include "base/file.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/un.h>

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

int socket_open(int family)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && family != AF_UNIX)
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return fd;
}

void socket_keep_alive(int fd)
{
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

void socket_begin_connect(struct connect_attempt *attempt)
{
    struct sockaddr *address = (struct sockaddr *)&attempt->address;
    attempt->fd = socket_open(address->sa_family);
    if (attempt->fd >= 0 && attempt->speaks_first)
        set_option(attempt->fd, IPPROTO_TCP, TCP_QUICKACK, 0);
    if (attempt->fd < 0 || (connect(attempt->fd, address, attempt->len) < 0 && errno != EINPROGRESS)) {
        attempt->code = errno;
        close_fd(&attempt->fd);
        return;
    }
    /* A peer on this machine has answered already, which spares waiting for the socket. */
    attempt->is_connected = getpeername(attempt->fd, address, &attempt->len) == 0;
}

socklen_t unix_to_sockaddr(const char *path, struct sockaddr_storage *out)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t len = strlen(path);
    if (len >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return 0;
    }
    memcpy(address.sun_path, path, len);
    memcpy(out, &address, sizeof address);
    return sizeof address;
}
