#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void close_fd(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved_errno;
}

int file_read_all(int fd, size_t max_bytes, struct buf *out, struct error *err)
{
    for (size_t total = 0; total <= max_bytes;) {
        size_t room = MAX(total, 4096);
        ssize_t got = read(fd, buf_reserve(out, room), room);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return error_errno(err, "read");
        if (got > 0) {
            buf_grow(out, (size_t)got);
            total += (size_t)got;
        }
    }
    return error_of_kind(err, ERROR_TOO_LARGE, "larger than the limit of %zu bytes", max_bytes);
}

int file_read(const char *path, size_t max_bytes, struct buf *out, struct error *err)
{
    AUTO(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "open \"%s\"", path);
    if (file_read_all(fd, max_bytes, out, err) < 0)
        return error_wrap(err, "\"%s\"", path);
    return 0;
}

int file_write_all(int fd, const void *data, size_t len, struct error *err)
{
    for (size_t done = 0; done < len;) {
        ssize_t written = write(fd, (const char *)data + done, len - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return error_errno(err, "write");
    }
    return 0;
}

static int sync_parent(const char *path)
{
    AUTO(free_text) char *copy = text_dup(path);
    AUTO(close_fd) int parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent < 0 ? -1 : fsync(parent);
}

int file_replace(const char *path, const void *data, size_t len, mode_t mode, struct error *err)
{
    AUTO(free_text) char *draft = text_format("%s.XXXXXX", path);
    AUTO(close_fd) int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "create \"%s\"", path);
    if (fchmod(fd, mode) < 0 || file_write_all(fd, data, len, NULL) < 0 || fsync(fd) < 0 ||
        rename(draft, path) < 0 || sync_parent(path) < 0) {
        error_errno(err, "write \"%s\"", path);
        unlink(draft);
        return -1;
    }
    return 0;
}

int file_open_beneath(int directory, const char *path, int flags, mode_t mode, struct error *err)
{
    struct open_how how = {
        .flags = (uint64_t)(flags | O_CLOEXEC),
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS,
    };
    long fd = syscall(SYS_openat2, directory, path, &how, sizeof how);
    if (fd >= 0)
        return (int)fd;
    if (errno == EXDEV)
        return error_of_kind(err, ERROR_DENIED, "\"%s\" leads outside the directory", path);
    return error_errno(err, "open \"%s\"", path);
}

int directory_make(const char *path, mode_t mode, struct error *err)
{
    if (mkdir(path, mode) == 0)
        return 0;
    if (errno == ENOENT && *path) {
        AUTO(free_text) char *copy = text_dup(path);
        const char *parent = dirname(copy);
        if (!text_equal(parent, path) && directory_make(parent, 0755, err) < 0)
            return -1;
        if (mkdir(path, mode) == 0)
            return 0;
    }
    struct stat found;
    if (errno == EEXIST && stat(path, &found) == 0) {
        if (S_ISDIR(found.st_mode))
            return 0;
        errno = ENOTDIR;
    }
    return error_errno(err, "create directory \"%s\"", path);
}

int directory_list(const char *path, struct strlist *names, struct error *err)
{
    DIR *directory = opendir(path);
    if (!directory)
        return error_errno(err, "open directory \"%s\"", path);
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            strlist_add(names, entry->d_name);
    closedir(directory);
    strlist_sort(names);
    return 0;
}

enum {
    REMOVE_MAX_DEPTH = 512
};

static uint64_t mount_of(int directory, const char *name)
{
    struct statx found = {0};
    statx(directory, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_MNT_ID, &found);
    return found.stx_mnt_id;
}

/* Works through descriptors, so a task that swaps a directory for a link meanwhile gains nothing. */
static int remove_entry(int parent, const char *name, uint64_t mount, int depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;
    AUTO(close_fd) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (depth > REMOVE_MAX_DEPTH || mount_of(fd, "") != mount) {
        errno = depth > REMOVE_MAX_DEPTH ? ELOOP : EBUSY;
        return -1;
    }
    fchmod(fd, 0700); /* Build tools leave read-only directories. */
    DIR *directory = fdopendir(fd);
    if (!directory)
        return -1;
    take_fd(&fd);

    int failure = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..") &&
            remove_entry(dirfd(directory), entry->d_name, mount, depth + 1) < 0)
            failure = errno;
    closedir(directory);
    errno = failure;
    return failure ? -1 : unlinkat(parent, name, AT_REMOVEDIR);
}

int directory_remove(const char *path, struct error *err)
{
    if (remove_entry(AT_FDCWD, path, mount_of(AT_FDCWD, path), 0) < 0)
        return error_errno(err, "remove \"%s\"", path);
    return 0;
}
