#include "agent/log_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    STAMP_DIGITS = 19
};

/* The file is <directory><stem><extension>, and older ones have "-<nanoseconds since 1970>" after the stem.
 */
static struct {
    pthread_mutex_t lock;
    struct log_file_config config;
    char *directory, *stem, *extension;
    int fd;
    int64_t size;
    nanos opened;
} file = {.lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1};

static int open_current(struct error *err)
{
    int fd = open(file.config.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    if (fd < 0)
        return error_errno(err, "open \"%s\"", file.config.path);
    close_fd(&file.fd);
    file.fd = fd;
    file.size = lseek(fd, 0, SEEK_END);
    file.opened = clock_monotonic();
    return 0;
}

static bool is_older_file(const char *name)
{
    const char *rest = text_after(name, file.stem);
    return rest && *rest == '-' && strspn(rest + 1, "0123456789") == STAMP_DIGITS &&
           text_equal(rest + 1 + STAMP_DIGITS, file.extension);
}

static void remove_oldest(void)
{
    AUTO(strlist_clear) struct strlist names = {0};
    struct error ignored;
    if (file.config.rotate_max_files == 0 || directory_list(file.directory, &names, &ignored) < 0)
        return;
    int64_t seen = 0;
    for (size_t i = names.len; i-- > 0;) {
        if (is_older_file(names.items[i]) && ++seen > file.config.rotate_max_files) {
            AUTO(free_text) char *path = text_format("%s%s", file.directory, names.items[i]);
            unlink(path);
        }
    }
}

/* After a failure, which has nowhere to be reported, lines go on to the file that is open. */
static void rotate(void)
{
    AUTO(free_text)
    char *older = text_format("%s%s-%0*" PRId64 "%s", file.directory, file.stem, STAMP_DIGITS, clock_wall(),
                              file.extension);
    struct error ignored;
    if (rename(file.config.path, older) == 0)
        remove_oldest();
    open_current(&ignored);
}

static bool is_due(void)
{
    const struct log_file_config *config = &file.config;
    return (config->rotate_bytes > 0 && file.size >= config->rotate_bytes) ||
           (config->rotate_duration > 0 && clock_monotonic() - file.opened >= config->rotate_duration);
}

static void add_line(const char *line, size_t len)
{
    pthread_mutex_lock(&file.lock);
    /* Only a file that grows is rotated, which a device such as /dev/null does not. */
    if (is_due() && lseek(file.fd, 0, SEEK_END) > 0)
        rotate();
    if (file_write_all(file.fd, line, len, NULL) == 0)
        file.size += (int64_t)len;
    pthread_mutex_unlock(&file.lock);
}

int log_file_open(const struct log_file_config *config, struct error *err)
{
    if (text_is_empty(config->path))
        return 0;
    file.config = *config;
    file.config.path = text_format("%s%s%s", strchr(config->path, '/') ? "" : "./", config->path,
                                   text_ends_with(config->path, "/") ? "muster.log" : "");
    const char *name = strrchr(file.config.path, '/') + 1;
    const char *dot = strrchr(name, '.');
    file.directory = mem_dup(file.config.path, (size_t)(name - file.config.path));
    file.stem = mem_dup(name, dot ? (size_t)(dot - name) : strlen(name));
    file.extension = text_dup(text_or_empty(dot));
    if (directory_make(file.directory, 0755, err) < 0 || open_current(err) < 0)
        return error_wrap(err, "log_file");
    log_copy = add_line;
    return 0;
}
