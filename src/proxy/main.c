/* muster-proxy: a Connect sidecar. It learns everything from the agent, and carries on without it. */
#include "base/file.h"
#include "base/log.h"
#include "net/loop.h"
#include "proxy/sidecar.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

#define FIRST_RETRY (2 * MILLISECOND)
#define LONGEST_RETRY (500 * MILLISECOND)

enum {
    READ_BYTES = 16 * 1024,
    SPARE_HEAP_BYTES = 512 * 1024
};

static struct {
    const char *directory, *task;
    int fd;
    struct fd_watch watch;
    struct timer retry;
    nanos delay;
    struct buf input;
} feed = {.fd = -1};

static void connect_to_agent(struct timer *retry);

static void take_line(const char *line, size_t len)
{
    AUTO(mesh_settings_clear) struct mesh_settings settings = {0};
    /* The decoder's own message could quote the key. */
    if (json_decode(&type_mesh_settings, line, len, JSON_INTERNAL, &settings, NULL) < 0 ||
        settings.version > MESH_FEED_VERSION)
        log_error("proxy", "the agent's settings are of a later version: restart this task");
    else
        sidecar_apply(&settings);
}

static void on_feed(UNUSED struct fd_watch *watch, UNUSED unsigned events)
{
    ssize_t got = read(feed.fd, buf_reserve(&feed.input, READ_BYTES), READ_BYTES);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        log_info("proxy", "the agent has gone; carrying on with what it last said");
        fd_watch_stop(&feed.watch);
        close_fd(&feed.fd);
        buf_clear(&feed.input);
        timer_set_after(&feed.retry, LONGEST_RETRY, connect_to_agent);
        return;
    }
    buf_grow(&feed.input, (size_t)MAX(got, 0));
    for (const char *end; (end = memchr(feed.input.data, '\n', feed.input.len));) {
        size_t len = (size_t)(end - feed.input.data);
        take_line(feed.input.data, len);
        buf_consume(&feed.input, len + 1);
    }
}

/* The socket's whole path may be too long for an address, so it is reached through its folder. */
static int open_feed(void)
{
    AUTO(free_text) char *name = mesh_feed_socket_name(feed.task);
    AUTO(close_fd) int folder = open(feed.directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(close_fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? take_fd(&fd) : -1;
}

static void connect_to_agent(struct timer *retry)
{
    feed.fd = open_feed();
    feed.delay = MIN(feed.delay + feed.delay / 4 + FIRST_RETRY, LONGEST_RETRY);
    if (feed.fd >= 0)
        fd_watch_start(&feed.watch, feed.fd, FD_READABLE, on_feed);
    else
        timer_set_after(retry, feed.delay, connect_to_agent);
}

static void on_stop(UNUSED struct signal_watch *watch)
{
    loop_stop();
}

int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], "--version"))
        return puts("muster-proxy " MUSTER_VERSION) < 0;
    if (argc != 3) {
        fputs("Usage: muster-proxy ALLOCATION_DIRECTORY TASK\nIt is the Connect sidecar that `muster agent` "
              "starts.\n",
              stderr);
        return 2;
    }
    feed.directory = argv[1];
    feed.task = argv[2];
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* TLS takes and frees a large buffer for each burst, which should not reach the kernel each time. */
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP_BYTES);
    mallopt(M_MMAP_THRESHOLD, SPARE_HEAP_BYTES);

    loop_init();
    static struct signal_watch terminate, interrupt;
    signal_watch_start(&terminate, SIGTERM, on_stop);
    signal_watch_start(&interrupt, SIGINT, on_stop);
    connect_to_agent(&feed.retry);
    loop_run();
    return 0;
}
