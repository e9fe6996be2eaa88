/* From the scratch directory, which only this program writes to, into the task's, which anything may. */
#include "fetch/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEPTH_MAX = 128,
    COPY_BYTES = 1 << 30
};

struct installation {
    const char *directory;
    int directory_fd, root;
    const char *destination;
    /* For each thing under the directory, parents first. `path` is relative to it. */
    int (*visit)(const struct installation *installation, const char *path, mode_t type, struct error *err);
};

static char *joined(const char *directory, const char *path)
{
    return text_format("%s%s%s", directory, *directory && *path ? "/" : "", path);
}

static int walk(const struct installation *installation, const char *path, unsigned depth, struct error *err)
{
    AUTO(free_text) char *whole = joined(installation->directory, path);
    AUTO(strlist_clear) struct strlist names = {0};
    struct stat status;
    if (depth > DEPTH_MAX)
        return error_set(err, "its directories are nested deeper than the limit of %d", DEPTH_MAX);
    if (lstat(whole, &status) < 0)
        return error_errno(err, "look at \"%s\"", path);
    if (installation->visit(installation, path, status.st_mode & S_IFMT, err) < 0 ||
        (S_ISDIR(status.st_mode) && directory_list(whole, &names, err) < 0))
        return -1;
    vec_each (name, &names) {
        AUTO(free_text) char *inner = joined(path, *name);
        if (walk(installation, inner, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

/* The kernel follows it, since links that each look harmless can lead out together. */
static int check_link(const struct installation *installation, const char *path, mode_t type,
                      struct error *err)
{
    if (type != S_IFLNK)
        return 0;
    AUTO(close_fd) int target = file_open_beneath(installation->directory_fd, path, O_PATH, 0, err);
    if (target < 0 && err->kind == ERROR_DENIED)
        return error_set(err, "the link \"%s\" leads outside the directory", path);
    return 0;
}

static int copy_from(int fd, const void *file, struct error *err)
{
    AUTO(close_fd) int from = open(file, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    ssize_t len = from < 0 ? -1 : 1;
    while (len > 0)
        len = sendfile(fd, from, NULL, COPY_BYTES);
    return len < 0 ? error_errno(err, "copy it") : 0;
}

/* A task's secrets are on another file system, to which nothing can be moved. */
static int move(const char *from, int root, const char *to, struct error *err)
{
    const char *name;
    AUTO(close_fd) int parent = beneath_make_parent(root, to, &name, err);
    if (parent < 0)
        return -1;
    if (renameat(AT_FDCWD, from, parent, name) == 0)
        return 0;
    struct stat status;
    if (errno != EXDEV || lstat(from, &status) < 0)
        return error_errno(err, "write \"%s\"", to);
    if (!S_ISLNK(status.st_mode))
        return beneath_replace(root, to, (struct file_ownership){status.st_mode & 0777, -1, -1}, copy_from,
                               from, err);
    char target[PATH_MAX] = "";
    unlinkat(parent, name, 0);
    if (readlink(from, target, sizeof target - 1) < 0 || symlinkat(target, parent, name) < 0)
        return error_errno(err, "link \"%s\"", to);
    return 0;
}

static int put_in_place(const struct installation *installation, const char *path, mode_t type,
                        struct error *err)
{
    AUTO(free_text) char *from = joined(installation->directory, path);
    AUTO(free_text) char *to = joined(installation->destination, path);
    if (type != S_IFDIR)
        return move(from, installation->root, to, err);
    AUTO(close_fd) int directory = beneath_make_directory(installation->root, to, err);
    return directory < 0 ? -1 : 0;
}

int fetch_install_tree(const char *directory, int root, const char *destination, struct error *err)
{
    AUTO(close_fd) int directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory_fd < 0)
        return error_set(err, "what follows \"//\" is not a directory; for one file, use mode = \"file\"");
    struct installation installation = {directory, directory_fd, root, destination, check_link};
    if (walk(&installation, "", 0, err) < 0)
        return -1;
    installation.visit = put_in_place;
    return walk(&installation, "", 0, err);
}

int fetch_install_file(const char *file, int root, const char *destination, struct error *err)
{
    struct stat status;
    if (lstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, "mode = \"file\" needs a file, and what was fetched is not one");
    return move(file, root, destination, err);
}
