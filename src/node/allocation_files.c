#include "node/allocation_files.h"

#include "base/file.h"
#include "base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define AT(member) offsetof(struct file_info, member)
static const struct field info_fields[] = {
    {"Name", NULL, &type_string, AT(name)},
    {"IsDir", NULL, &type_bool, AT(is_directory)},
    {"Size", NULL, &type_int, AT(size)},
    {"FileMode", NULL, &type_string, AT(mode)},
    {"ModTime", NULL, &type_time, AT(modified_at)},
    {"ContentType", NULL, &type_string, AT(content_type), .flags = FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
const struct type type_file_info = STRUCT_TYPE(struct file_info, info_fields);

/* An O_PATH descriptor, so that naming a FIFO or a device opens nothing. */
static int locate(const char *directory, const char *path, struct stat *status, struct error *err)
{
    AUTO(close_fd) int root = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return error_of_kind(err, ERROR_NOT_FOUND, "the allocation has no directory on this node");
    AUTO(close_fd)
    int fd = file_open_beneath(root, text_or(path + strspn(path, "/"), "."), O_PATH | O_CLOEXEC, 0, err);
    if (fd < 0 && (err->system_code == ENOENT || err->system_code == ENOTDIR))
        return error_of_kind(err, ERROR_NOT_FOUND, "%s: no such file or directory", path);
    if (fd < 0)
        return -1;
    return fstat(fd, status) < 0 ? error_errno(err, "%s", path) : take_fd(&fd);
}

/* By where the file really is, whatever links led to it. */
static bool is_secret(const char *directory, const char *by_descriptor)
{
    AUTO(free_text) char *real = realpath(by_descriptor, NULL);
    const char *inside = real ? text_after(real, directory) : NULL;
    if (!inside || *inside != '/')
        return true;
    return !text_starts_with(inside, "/alloc/") && text_starts_with(strchr(inside + 1, '/'), "/secrets/");
}

int allocation_file_open(const char *directory, const char *path, struct error *err)
{
    struct stat status = {0};
    AUTO(close_fd) int place = locate(directory, path, &status, err);
    if (place < 0)
        return -1;
    if (!S_ISREG(status.st_mode))
        return error_of_kind(err, ERROR_INVALID, "file \"%s\" is %s", path,
                             S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    AUTO(free_text) char *by_descriptor = text_format("/proc/self/fd/%d", place);
    if (is_secret(directory, by_descriptor))
        return error_of_kind(err, ERROR_DENIED, "Reading secret file prohibited: %s", path);
    int fd = open(by_descriptor, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "%s", path) : fd;
}

static struct file_info describe(const char *name, const struct stat *status)
{
    char mode[] = "-rwxrwxrwx";
    for (unsigned bit = 0; bit < 9; bit++)
        if (!(status->st_mode & (0400U >> bit)))
            mode[bit + 1] = '-';
    if (S_ISDIR(status->st_mode))
        mode[0] = 'd';
    else if (S_ISLNK(status->st_mode))
        mode[0] = 'L';
    else if (S_ISFIFO(status->st_mode))
        mode[0] = 'p';
    else if (S_ISSOCK(status->st_mode))
        mode[0] = 'S';
    return (struct file_info){text_dup(name), S_ISDIR(status->st_mode), status->st_size, text_dup(mode),
                              status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec};
}

static const char *guess_content_type(const char *directory, const char *path)
{
    struct error ignored;
    AUTO(close_fd) int fd = allocation_file_open(directory, path, &ignored);
    char start[512];
    ssize_t got = fd < 0 ? 0 : read(fd, start, sizeof start);
    size_t len = got > 0 ? (size_t)got : 0;
    /* The last character may be cut in two. */
    if (len == 0 || memchr(start, '\0', len) || utf8_valid_length(start, len) + 3 < len)
        return "application/octet-stream";
    return text_ends_with(path, ".json") ? "application/json" : "text/plain; charset=utf-8";
}

int allocation_file_stat(const char *directory, const char *path, struct file_info *out, struct error *err)
{
    struct stat status = {0};
    AUTO(close_fd) int place = locate(directory, path, &status, err);
    if (place < 0)
        return -1;
    AUTO(free_text) char *whole = text_format("%s/%s", directory, path);
    while (text_ends_with(whole, "/"))
        whole[strlen(whole) - 1] = '\0';
    *out = describe(basename(whole), &status);
    if (!out->is_directory)
        out->content_type = text_dup(guess_content_type(directory, path));
    return 0;
}

int allocation_file_list(const char *directory, const char *path, struct file_infos *out, struct error *err)
{
    struct stat status = {0};
    AUTO(close_fd) int place = locate(directory, path, &status, err);
    if (place < 0)
        return -1;
    if (!S_ISDIR(status.st_mode))
        return error_of_kind(err, ERROR_INVALID, "\"%s\" is not a directory", path);

    AUTO(free_text) char *by_descriptor = text_format("/proc/self/fd/%d/", place);
    AUTO(strlist_clear) struct strlist names = {0};
    if (directory_list(by_descriptor, &names, err) < 0)
        return error_wrap(err, "%s", path);
    vec_each (name, &names)
        if (fstatat(place, *name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            vec_push(out, describe(*name, &status));
    return 0;
}
