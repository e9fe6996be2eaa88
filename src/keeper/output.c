#include "keeper/output.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WIDE_PIPES_MAX = 16,
    WIDE_PIPE_BYTES = 1 << 20
};

void (*output_warn)(const char *message);

/* The logs whose files are open. Each newcomer displaces the one that has been here longest. */
static struct {
    struct rotated_log *logs[32];
    size_t next;
} cache;

static void leave_cache(struct rotated_log *log)
{
    rotated_log_rest(log);
    for (size_t i = 0; i < ARRAY_LEN(cache.logs); i++)
        if (cache.logs[i] == log)
            cache.logs[i] = NULL;
}

static void enter_cache(struct rotated_log *log)
{
    leave_cache(log);
    if (cache.logs[cache.next])
        rotated_log_rest(cache.logs[cache.next]);
    cache.logs[cache.next] = log;
    cache.next = (cache.next + 1) % ARRAY_LEN(cache.logs);
}

static void complain(struct output *output, const struct error *err)
{
    if (output->failing)
        return;
    output->failing = true;
    const struct rotated_log *log = &output->log;
    AUTO(free_text)
    char *message = text_format("%s of task \"%s\" in %s is being lost: %s", log->stream, log->settings->task,
                                log->settings->alloc_dir, err->message);
    output_warn(message);
}

/* A task that fills its pipe gets a wider one, and so wakes us less often. Few do, since the kernel counts
 * all of a user's pipes together. */
static size_t wide_pipes;

static void widen(struct output *output)
{
    if (output->is_wide || wide_pipes == WIDE_PIPES_MAX)
        return;
    fcntl(output->watch.fd, F_SETPIPE_SZ, WIDE_PIPE_BYTES);
    output->is_wide = true;
    wide_pipes++;
}

/* Output that cannot be written is dropped: holding it back would stop the task. */
static size_t move_some(struct output *output)
{
    static char data[64 * 1024];
    size_t spliced = output->is_wide ? rotated_log_splice(&output->log, output->watch.fd) : 0;
    if (spliced) {
        rotated_log_prune(&output->log);
        return spliced;
    }
    ssize_t got = read(output->watch.fd, data, sizeof data);
    if (got <= 0)
        return 0;
    if ((size_t)got == sizeof data)
        widen(output);
    if (output->log.fd < 0)
        enter_cache(&output->log);
    struct error err;
    if (rotated_log_write(&output->log, data, (size_t)got, &err) < 0)
        complain(output, &err);
    else
        output->failing = false;
    rotated_log_prune(&output->log);
    return (size_t)got;
}

static void on_readable(struct watch *watch, UNUSED uint32_t events)
{
    move_some(CONTAINER_OF(watch, struct output, watch));
}

static char *fifo_path(const struct output *output, const char *key)
{
    AUTO(free_text) char *suffix = text_format(".%s", output->log.stream);
    return run_file_path(key, suffix);
}

void output_init(struct output *output, const struct run_record *record, size_t stream)
{
    output->watch = (struct watch){.fd = -1, .ready = on_readable};
    rotated_log_init(&output->log, &record->logs, stream);
}

int output_create(struct output *output, const char *key, struct error *err)
{
    if (rotated_log_locate(&output->log, err) < 0)
        return error_wrap(err, "create the task's log");
    AUTO(free_text) char *path = fifo_path(output, key);
    unlink(path);
    int task_end = -1;
    if (mkfifo(path, 0600) < 0 || (output->watch.fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0 ||
        (task_end = open(path, O_RDWR | O_CLOEXEC)) < 0)
        return error_errno(err, "create a FIFO for the task's %s", output->log.stream);
    watch_for(&output->watch, EPOLLIN);
    return task_end;
}

void output_adopt(struct output *output, const char *key, int inherited_fd)
{
    AUTO(free_text) char *path = fifo_path(output, key);
    if (inherited_fd > 0 && fcntl(inherited_fd, F_SETFD, FD_CLOEXEC) == 0)
        output->watch.fd = inherited_fd;
    else
        output->watch.fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    struct error err;
    if (output->watch.fd >= 0 && rotated_log_locate(&output->log, &err) < 0)
        complain(output, &err);
    watch_for(&output->watch, EPOLLIN);
}

void output_finish(struct output *output)
{
    /* Only what is there now: a process that we could not kill might write for ever. */
    int waiting = 0;
    if (output->watch.fd >= 0)
        ioctl(output->watch.fd, FIONREAD, &waiting);
    for (size_t moved = 1; waiting > 0 && moved > 0; waiting -= (int)moved)
        moved = move_some(output);
    watch_close(&output->watch);
    leave_cache(&output->log);
    wide_pipes -= output->is_wide;
    output->is_wide = false;
}
