#include "base/beneath.h"

#include "base/entropy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DIRECTORY_MODE = 0755
};

char *path_normalize(const char *path)
{
    AUTO(free_text) char *copy = text_dup(text_or_empty(path));
    AUTO(buf_clear) struct buf out = {0};
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (text_equal(part, "..")) {
            if (out.len == 0)
                return NULL;
            const char *slash = strrchr(out.data, '/');
            buf_truncate(&out, slash ? (size_t)(slash - out.data) : 0);
        } else if (*part && !text_equal(part, ".")) {
            buf_printf(&out, "%s%s", out.len > 0 ? "/" : "", part);
        }
    }
    return buf_take(&out);
}

int beneath_make_parent(int root, const char *path, const char **name, struct error *err)
{
    const char *slash = strrchr(path, '/');
    AUTO(free_text) char *parent = mem_dup(path, slash ? (size_t)(slash - path) : 0);
    *name = slash ? slash + 1 : path;
    return beneath_make_directory(root, parent, err);
}

static int open_directory(int root, const char *path, struct error *err)
{
    return file_open_beneath(root, text_or(path, "."), O_RDONLY | O_DIRECTORY, 0, err);
}

int beneath_make_directory(int root, const char *path, struct error *err)
{
    AUTO(close_fd) int directory = open_directory(root, "", err);
    for (size_t start = 0, len; directory >= 0 && path[start]; start += len + (path[start + len] == '/')) {
        len = strcspn(path + start, "/");
        AUTO(free_text) char *so_far = mem_dup(path, start + len);
        bool is_new = mkdirat(directory, so_far + start, DIRECTORY_MODE) == 0;
        if (!is_new && errno != EEXIST)
            return error_errno(err, "make \"%s\"", so_far);
        close_fd(&directory);
        directory = open_directory(root, so_far, err);
        if (directory >= 0 && is_new)
            fchmod(directory, DIRECTORY_MODE); /* Whatever the umask is. */
    }
    return take_fd(&directory);
}

static int finish_draft(int fd, struct file_ownership ownership, struct error *err)
{
    /* In this order, since a change of owner clears the set-ID bits. */
    if ((ownership.uid >= 0 || ownership.gid >= 0) &&
        fchown(fd, (uid_t)ownership.uid, (gid_t)ownership.gid) < 0)
        return error_errno(err, "change its owner");
    return fchmod(fd, ownership.mode) < 0 ? error_errno(err, "change its mode") : 0;
}

int beneath_replace(int root, const char *path, struct file_ownership ownership,
                    int (*fill)(int fd, const void *context, struct error *err), const void *context,
                    struct error *err)
{
    const char *name;
    AUTO(close_fd) int parent = beneath_make_parent(root, path, &name, err);
    if (parent < 0)
        return -1;
    AUTO(free_text) char *draft = text_format(".muster-%s", entropy_uuid().text);
    AUTO(close_fd) int fd = openat(parent, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "write \"%s\"", path);
    if (fill(fd, context, err) == 0 && finish_draft(fd, ownership, err) == 0) {
        close_fd(&fd); /* A program that is open for writing cannot be run. */
        if (renameat(parent, draft, parent, name) == 0)
            return 0;
        error_errno(err, "put it in place");
    }
    unlinkat(parent, draft, 0);
    return error_wrap(err, "write \"%s\"", path);
}
