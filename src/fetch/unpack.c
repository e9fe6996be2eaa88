/* libarchive only reads. Each entry is written here, beneath the directory. */
#include "base/byte_size.h"
#include "fetch/fetch.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 64 * 1024,
    PERMISSIONS = 0777 /* No set-ID bit, since the files are root's. */
};

DEFINE_CLEANUP(free_archive, struct archive, archive_read_free)

struct unpacking {
    struct archive *archive;
    int directory;
    const struct fetch_request *request;
    uint64_t bytes;
};

static int blame_archive(const struct unpacking *unpacking, struct error *err)
{
    return error_set(err, "cannot unpack it: %s",
                     text_or(archive_error_string(unpacking->archive), "it is damaged"));
}

static int write_file(struct unpacking *unpacking, struct archive_entry *entry, int parent, const char *name,
                      struct error *err)
{
    mode_t mode = archive_entry_perm(entry) & PERMISSIONS;
    AUTO(close_fd) int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fchmod(fd, mode ? mode : 0644) < 0)
        return error_errno(err, "create \"%s\"", name);
    uint64_t limit = unpacking->request->max_unpacked_bytes;
    static char chunk[CHUNK_BYTES];
    for (la_ssize_t len; (len = archive_read_data(unpacking->archive, chunk, sizeof chunk)) != 0;) {
        if (len < 0)
            return blame_archive(unpacking, err);
        unpacking->bytes += (uint64_t)len;
        if (limit > 0 && unpacking->bytes > limit)
            return error_set(err, "it unpacks to more than the node's decompression_size_limit of %s",
                             byte_size_text(limit).text);
        if (file_write_all(fd, chunk, (size_t)len, err) < 0)
            return -1;
    }
    if (archive_entry_mtime_is_set(entry))
        futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {archive_entry_mtime(entry)}});
    return 0;
}

/* NULL for a path that leads out. */
static char *path_inside(const char *path, struct error *err)
{
    char *inside = path && path[0] != '/' ? path_normalize(path) : NULL;
    if (!inside)
        error_set(err, "the entry \"%s\" leads outside the directory", text_or_empty(path));
    return inside;
}

static int write_hard_link(const struct unpacking *unpacking, const char *target, int parent,
                           const char *name, struct error *err)
{
    const char *target_name;
    AUTO(free_text) char *inside = path_inside(target, err);
    AUTO(close_fd)
    int holder = inside ? beneath_make_parent(unpacking->directory, inside, &target_name, err) : -1;
    if (holder < 0)
        return -1;
    return linkat(holder, target_name, parent, name, 0) < 0 ? error_errno(err, "link \"%s\"", name) : 0;
}

static int write_entry(struct unpacking *unpacking, struct archive_entry *entry, const char *given_path,
                       struct error *err)
{
    AUTO(free_text) char *path = path_inside(given_path, err);
    if (!path)
        return -1;
    mode_t type = archive_entry_filetype(entry);
    if (type == AE_IFDIR) {
        AUTO(close_fd) int directory = beneath_make_directory(unpacking->directory, path, err);
        return directory < 0 ? -1 : 0;
    }
    const char *name;
    AUTO(close_fd) int parent = beneath_make_parent(unpacking->directory, path, &name, err);
    if (parent < 0)
        return -1;
    unlinkat(parent, name, 0); /* Of two entries with one name, the later counts. */
    if (archive_entry_hardlink(entry))
        return write_hard_link(unpacking, archive_entry_hardlink(entry), parent, name, err);
    if (type == AE_IFREG)
        return write_file(unpacking, entry, parent, name, err);
    if (type != AE_IFLNK)
        return error_set(err, "the entry \"%s\" is neither a file, a directory nor a link", path);
    if (symlinkat(text_or_empty(archive_entry_symlink(entry)), parent, name) < 0)
        return error_errno(err, "link \"%s\"", path);
    return 0;
}

/* Only these, since each other format is more code for a stranger's bytes to reach. */
static struct archive *new_reader(bool is_stream)
{
    struct archive *archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    if (is_stream) {
        archive_read_support_format_raw(archive);
        archive_read_support_format_empty(archive);
    } else {
        archive_read_support_format_tar(archive);
        archive_read_support_format_zip_seekable(archive);
    }
    return archive;
}

int fetch_unpack(int fd, const char *stream_name, int directory, const struct fetch_request *request,
                 struct error *err)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* libarchive converts names to the locale's encoding. */
    AUTO(free_archive) struct archive *archive = new_reader(stream_name);
    struct unpacking unpacking = {archive, directory, request};
    if (lseek(fd, 0, SEEK_SET) < 0 || archive_read_open_fd(archive, fd, CHUNK_BYTES) != ARCHIVE_OK)
        return blame_archive(&unpacking, err);
    if (stream_name && archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE)
        return error_set(err, "cannot unpack it: it is not compressed");
    for (int64_t count = 1;; count++) {
        struct archive_entry *entry;
        int outcome = archive_read_next_header(archive, &entry);
        if (outcome == ARCHIVE_EOF)
            return count > 1 ? 0 : error_set(err, "cannot unpack it: it is empty");
        if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN)
            return blame_archive(&unpacking, err);
        if (request->max_entries > 0 && count > request->max_entries)
            return error_set(err, "it has more entries than the node's decompression_file_count_limit of %jd",
                             (intmax_t)request->max_entries);
        if (write_entry(&unpacking, entry, stream_name ? stream_name : archive_entry_pathname(entry), err) <
            0)
            return -1;
    }
}
