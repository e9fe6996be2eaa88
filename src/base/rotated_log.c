#include "base/rotated_log.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A file is ended early, for the sake of a whole line, by this much at most. */
    LINE_SEARCH_BYTES = 32 * 1024
};

static int open_folder(const struct rotated_log *log, struct error *err)
{
    AUTO(free_text) char *path = text_format("%s/alloc/logs", log->settings->alloc_dir);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder < 0 ? error_errno(err, "open \"%s\"", path) : folder;
}

static char *file_name(const struct rotated_log *log, int64_t index)
{
    return text_format("%s.%s.%lld", log->settings->task, log->stream, (long long)index);
}

static int open_newest(struct rotated_log *log, struct error *err)
{
    AUTO(close_fd) int folder = open_folder(log, err);
    if (folder < 0)
        return -1;
    AUTO(free_text) char *name = file_name(log, log->index);
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK;
    AUTO(close_fd) int fd = file_open_beneath(folder, name, flags, 0644, err);
    struct stat file;
    if (fd < 0)
        return -1;
    if (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
        return error_set(err, "\"%s\" is not a regular file", name);
    log->size = file.st_size;
    log->fd = take_fd(&fd);
    return 0;
}

void rotated_log_init(struct rotated_log *log, const struct log_settings *settings, size_t stream)
{
    *log = (struct rotated_log){.settings = settings, .stream = stream == 0 ? "stdout" : "stderr", .fd = -1};
}

int rotated_log_locate(struct rotated_log *log, struct error *err)
{
    int folder = open_folder(log, err);
    if (folder < 0)
        return -1;
    DIR *entries = fdopendir(folder);
    if (!entries) {
        close(folder);
        return error_errno(err, "list the logs");
    }
    AUTO(free_text) char *prefix = text_format("%s.%s.", log->settings->task, log->stream);
    int64_t oldest = INT32_MAX;
    for (struct dirent *entry; (entry = readdir(entries));) {
        int64_t index;
        if (text_to_int(text_after(entry->d_name, prefix), &index) && index >= 0 && index < INT32_MAX) {
            log->index = MAX(log->index, index);
            oldest = MIN(oldest, index);
        }
    }
    closedir(entries);
    /* A stray name with a huge number must not make pruning count up to it. */
    log->oldest = MAX(MIN(oldest, log->index), log->index - log->settings->max_files - 1000);

    int result = open_newest(log, err);
    rotated_log_rest(log);
    return result;
}

/* How much of the data belongs in the newest file. `*full` says whether that file then ends. */
static size_t part_that_fits(const struct rotated_log *log, const char *data, size_t len, bool *full)
{
    size_t room = (size_t)MAX(log->settings->max_file_bytes - log->size, 0);
    size_t usable = MIN(len, room);
    size_t search_from = room > LINE_SEARCH_BYTES ? room - LINE_SEARCH_BYTES : 0;
    const char *line_end =
        usable > search_from ? memrchr(data + search_from, '\n', usable - search_from) : NULL;
    *full = line_end || usable == room;
    return line_end ? (size_t)(line_end - data) + 1 : usable;
}

int rotated_log_write(struct rotated_log *log, const char *data, size_t len, struct error *err)
{
    while (len > 0) {
        if (log->fd < 0 && open_newest(log, err) < 0)
            return -1;
        bool full;
        size_t part = part_that_fits(log, data, len, &full);
        if (file_write_all(log->fd, data, part, err) < 0) {
            rotated_log_rest(log);
            return -1;
        }
        log->size += (int64_t)part;
        data += part;
        len -= part;
        if (full) {
            rotated_log_rest(log);
            log->index++;
            log->size = 0;
        }
    }
    return 0;
}

size_t rotated_log_splice(struct rotated_log *log, int pipe)
{
    int64_t room = log->settings->max_file_bytes - log->size - LINE_SEARCH_BYTES;
    if (log->fd < 0 || room <= 0)
        return 0;
    /* The kernel does not splice to a file that is open for appending. */
    ssize_t moved = 0;
    if (fcntl(log->fd, F_SETFL, O_NONBLOCK) == 0 && lseek(log->fd, 0, SEEK_END) >= 0)
        moved = splice(pipe, NULL, log->fd, NULL, (size_t)room, SPLICE_F_NONBLOCK);
    fcntl(log->fd, F_SETFL, O_NONBLOCK | O_APPEND);
    if (moved < 0)
        return 0;
    log->size += moved;
    return (size_t)moved;
}

void rotated_log_prune(struct rotated_log *log)
{
    int64_t newest_on_disk = log->size > 0 ? log->index : log->index - 1;
    int64_t first_kept = newest_on_disk - MAX(log->settings->max_files, 1) + 1;
    if (log->oldest >= first_kept)
        return;
    AUTO(close_fd) int folder = open_folder(log, NULL);
    for (; folder >= 0 && log->oldest < first_kept; log->oldest++) {
        AUTO(free_text) char *name = file_name(log, log->oldest);
        unlinkat(folder, name, 0);
    }
}

void rotated_log_rest(struct rotated_log *log)
{
    if (log->fd >= 0)
        close(take_fd(&log->fd));
}

int64_t rotated_log_bytes_since(const struct rotated_log *log, int64_t index, int64_t size)
{
    AUTO(close_fd) int folder = open_folder(log, NULL);
    int64_t total = -size;
    for (int64_t at = MAX(index, log->oldest); folder >= 0 && at <= log->index; at++) {
        AUTO(free_text) char *name = file_name(log, at);
        struct stat file;
        if (fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0)
            total += file.st_size;
    }
    return MAX(total, 0);
}
