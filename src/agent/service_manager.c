#include "agent/service_manager.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define VARIABLE "NOTIFY_SOCKET"

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static size_t path_len;

void service_manager_open(void)
{
    const char *path = text_or_empty(getenv(VARIABLE));
    if ((*path == '/' || *path == '@') && strlen(path) <= sizeof address.sun_path) {
        path_len = strlen(path);
        memcpy(address.sun_path, path, path_len);
        if (*path == '@') /* The abstract namespace. */
            address.sun_path[0] = '\0';
    } else if (*path) {
        log_warn("agent", VARIABLE " is not the address of a unix socket: \"%s\"", path);
    }
    unsetenv(VARIABLE);
}

void service_manager_notify(const char *state)
{
    if (path_len == 0)
        return;
    AUTO(close_fd) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + path_len);
    if (fd < 0 || sendto(fd, state, strlen(state), MSG_DONTWAIT, (struct sockaddr *)&address, size) < 0)
        log_warn("agent", "the service manager was not told %s: %s", state, strerror(errno));
}
