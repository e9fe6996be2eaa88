#include "node/disk_pages.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum {
    PAGE_BYTES = 1 << 20,
    ENTRY_OVERHEAD_BYTES = 256,
    DEPTH_MAX = 128,
    ROOT_DEPTH = 2, /* Of alloc/data and <task>/local. */
};

static const char *kept_leaf(const char *branch)
{
    return text_equal(branch, "alloc") ? "data" : "local";
}

/* ---- Reading ---- */

/* In the order of names, depth first. */
struct walk {
    struct strlist resume; /* The parts of the path to start from, until that is reached. */
    int64_t offset;
    struct buf path;
    struct disk_page *page;
    int64_t room;
};

static bool is_full(const struct walk *walk)
{
    return walk->page->next.path.len > 0;
}

static void end_page(struct walk *walk, int64_t offset)
{
    buf_add_text(&walk->page->next.path, walk->path.data);
    walk->page->next.offset = offset;
}

static struct disk_entry *add_entry(struct walk *walk, enum disk_entry_kind kind, const struct stat *status)
{
    struct disk_entry *entry = vec_add(&walk->page->entries);
    *entry = (struct disk_entry){
        kind, .mode = status->st_mode & 07777, .owner = status->st_uid, .group = status->st_gid,
        .modified = nanos_add(nanos_times(SECOND, MAX(status->st_mtim.tv_sec, 0)), status->st_mtim.tv_nsec)};
    buf_add_text(&entry->path, walk->path.data);
    walk->room -= ENTRY_OVERHEAD_BYTES + (int64_t)walk->path.len;
    return entry;
}

static int read_file(struct walk *walk, int parent, const char *name, const struct stat *status,
                     struct error *err)
{
    AUTO(close_fd) int file = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    size_t wanted = (size_t)MAX(MIN(walk->room, status->st_size - walk->offset), 0);
    struct disk_entry *entry = add_entry(walk, DISK_FILE, status);
    entry->offset = walk->offset;
    ssize_t got = file < 0 ? -1 : pread(file, buf_reserve(&entry->data, wanted), wanted, walk->offset);
    if (got < 0)
        return error_errno(err, "read \"%s\"", walk->path.data);
    buf_grow(&entry->data, (size_t)got);
    walk->room -= got;
    if (got > 0 && walk->offset + got < status->st_size)
        end_page(walk, walk->offset + got);
    return 0;
}

static int read_link(struct walk *walk, int parent, const char *name, const struct stat *status,
                     struct error *err)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(parent, name, target, sizeof target);
    if (len < 0)
        return error_errno(err, "read link \"%s\"", walk->path.data);
    buf_add(&add_entry(walk, DISK_LINK, status)->data, target, (size_t)len);
    walk->room -= len;
    return 0;
}

static int walk_directory(struct walk *walk, int parent, const char *name, size_t depth, struct error *err);

/* `depth` is the number of parts in its path. */
static int visit(struct walk *walk, int parent, const char *name, size_t depth, struct error *err)
{
    if (depth == walk->resume.len)
        strlist_clear(&walk->resume);
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "look at \"%s\"", walk->path.data);
    bool is_due = depth >= ROOT_DEPTH && walk->resume.len == 0;
    if (is_due && walk->room <= 0) {
        end_page(walk, 0);
        return 0;
    }
    if (S_ISDIR(status.st_mode)) {
        if (is_due)
            add_entry(walk, DISK_DIRECTORY, &status);
        return walk_directory(walk, parent, name, depth, err);
    }
    if (!is_due || depth == ROOT_DEPTH)
        return 0;
    int result = S_ISREG(status.st_mode)   ? read_file(walk, parent, name, &status, err)
                 : S_ISLNK(status.st_mode) ? read_link(walk, parent, name, &status, err)
                                           : 0;
    walk->offset = 0;
    return result;
}

static int walk_directory(struct walk *walk, int parent, const char *name, size_t depth, struct error *err)
{
    if (depth >= DEPTH_MAX)
        return error_set(err, "directories are nested deeper than the limit of %d", DEPTH_MAX);
    AUTO(close_fd) int directory = openat(parent, name, OPEN_DIRECTORY);
    if (directory < 0)
        return error_errno(err, "open \"%s\"", text_or(walk->path.data, name));
    AUTO(free_text) char *handle = text_format("/proc/self/fd/%d", directory);
    AUTO(strlist_clear) struct strlist names = {0};
    if (directory_list(handle, &names, err) < 0)
        return -1;
    size_t own_len = walk->path.len;
    for (size_t at = 0; at < names.len && !is_full(walk); at++) {
        const char *child = names.items[at];
        int order = walk->resume.len > depth ? text_compare(child, walk->resume.items[depth]) : 0;
        if (order < 0 || (depth == 1 && !text_equal(child, kept_leaf(name))))
            continue;
        if (order > 0)
            break;
        buf_printf(&walk->path, "%s%s", depth ? "/" : "", child);
        if (visit(walk, directory, child, depth + 1, err) < 0)
            return -1;
        buf_truncate(&walk->path, own_len);
    }
    return walk->resume.len > 0 ? error_set(err, "its files changed while they were being copied") : 0;
}

int disk_page_read(const char *directory, const struct disk_position *from, struct disk_page *page,
                   struct error *err)
{
    struct walk walk = {.offset = MAX(from->offset, 0), .page = page, .room = PAGE_BYTES};
    strlist_split(&walk.resume, from->path.data, '/');
    int result = walk_directory(&walk, AT_FDCWD, directory, 0, err);
    strlist_clear(&walk.resume);
    buf_clear(&walk.path);
    if (result < 0)
        disk_page_clear(page);
    return result;
}

/* ---- Writing ---- */

static bool is_allowed(const struct disk_entry *entry, const struct strlist *parts)
{
    if (parts->len < ROOT_DEPTH || strlen(entry->path.data) != entry->path.len ||
        (parts->len == ROOT_DEPTH && entry->kind != DISK_DIRECTORY))
        return false;
    vec_each (part, parts)
        if (text_is_empty(*part) || text_equal(*part, ".") || text_equal(*part, ".."))
            return false;
    return text_equal(parts->items[1], kept_leaf(parts->items[0]));
}

/* One part at a time, since an earlier entry may have been a link. */
static int open_parent(int root, const struct strlist *parts)
{
    if (mkdirat(root, parts->items[0], 0700) < 0 && errno != EEXIST)
        return -1;
    int directory = openat(root, parts->items[0], OPEN_DIRECTORY);
    for (size_t at = 1; directory >= 0 && at + 1 < parts->len; at++) {
        AUTO(close_fd) int above = directory;
        directory = openat(above, parts->items[at], OPEN_DIRECTORY);
    }
    return directory;
}

/* An agent that is not root, or is root of a user namespace, keeps what it cannot give away. */
static bool give_away(int parent, const char *name, const struct disk_entry *entry)
{
    return fchownat(parent, name, (uid_t)entry->owner, (gid_t)entry->group, AT_SYMLINK_NOFOLLOW) == 0 ||
           errno == EPERM || errno == EINVAL;
}

static bool write_directory(int parent, const char *name, const struct disk_entry *entry)
{
    if (mkdirat(parent, name, 0700) < 0 && errno != EEXIST)
        return false;
    AUTO(close_fd) int directory = openat(parent, name, OPEN_DIRECTORY);
    mode_t to_fill_it = geteuid() == 0 ? 0 : S_IRWXU;
    return directory >= 0 && give_away(parent, name, entry) &&
           fchmod(directory, (mode_t)(entry->mode & 03777) | to_fill_it) == 0;
}

/* Set-user-ID and set-group-ID are dropped: another node's word gives no rights on this one. */
static bool write_file(int parent, const char *name, const struct disk_entry *entry, bool is_last_piece)
{
    AUTO(close_fd) int file = openat(parent, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0 || lseek(file, entry->offset, SEEK_SET) < 0 ||
        file_write_all(file, entry->data.data, entry->data.len, NULL) < 0)
        return false;
    struct timespec time = {entry->modified / SECOND, entry->modified % SECOND};
    return !is_last_piece ||
           (give_away(parent, name, entry) && fchmod(file, (mode_t)entry->mode & 0777) == 0 &&
            futimens(file, (struct timespec[]){time, time}) == 0);
}

static int write_entry(int root, const struct disk_entry *entry, bool is_last_piece, struct error *err)
{
    AUTO(strlist_clear) struct strlist parts = {0};
    strlist_split(&parts, entry->path.data, '/');
    if (!is_allowed(entry, &parts))
        return error_of_kind(err, ERROR_INVALID, "\"%s\" is not a path in an ephemeral disk",
                             buf_text(&entry->path));
    AUTO(close_fd) int parent = open_parent(root, &parts);
    const char *name = parts.items[parts.len - 1];
    bool is_written =
        parent >= 0 && (entry->kind == DISK_DIRECTORY ? write_directory(parent, name, entry)
                        : entry->kind == DISK_FILE    ? write_file(parent, name, entry, is_last_piece)
                                                   : symlinkat(buf_text(&entry->data), parent, name) == 0 &&
                                                         give_away(parent, name, entry));
    return is_written ? 0 : error_errno(err, "write \"%s\"", entry->path.data);
}

int disk_page_write(const char *directory, const struct disk_page *page, struct error *err)
{
    AUTO(close_fd) int root = open(directory, OPEN_DIRECTORY);
    if (root < 0)
        return error_errno(err, "open \"%s\"", directory);
    vec_each (entry, &page->entries)
        if (write_entry(root, entry, !buf_equal(&entry->path, &page->next.path), err) < 0)
            return -1;
    return 0;
}
