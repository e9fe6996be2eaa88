#include "net/shortage.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static nanos last_seen, quiet_until;

bool shortage_note(int code)
{
    if (code != EMFILE && code != ENFILE && code != ENOBUFS && code != ENOMEM)
        return false;
    last_seen = clock_monotonic();
    if (last_seen >= quiet_until) {
        quiet_until = last_seen + MINUTE;
        log_error(
            "net",
            "cannot open files or connections: %s (the agent's limit is %zu descriptors). Tasks run on, and "
            "checks keep their status",
            strerror(code), descriptor_limit());
    }
    return true;
}

bool shortage_is_present(void)
{
    AUTO(close_fd) int fd = open("/", O_PATH | O_CLOEXEC);
    return fd < 0 && shortage_note(errno);
}

bool shortage_was_within(nanos span)
{
    return last_seen && clock_monotonic() - last_seen < span;
}
