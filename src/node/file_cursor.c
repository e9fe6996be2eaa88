#include "node/file_cursor.h"

#include "base/file.h"
#include "node/allocation_files.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 64 * 1024
};

struct log_file {
    uint64_t number;
    int64_t size;
};

struct log_files {
    VEC_OF(struct log_file);
};

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(((const struct log_file *)a)->number, ((const struct log_file *)b)->number);
}

/* Oldest first. */
static int list_log(const struct file_range *range, struct log_files *out, struct error *err)
{
    struct file_infos all = {0};
    if (allocation_file_list(range->directory, LOG_DIRECTORY, &all, err) < 0)
        return -1;
    vec_each (info, &all) {
        const char *rest = text_after(info->name, range->log);
        struct log_file file = {.size = info->size};
        if (rest && *rest == '.' && text_to_uint(rest + 1, &file.number))
            vec_push(out, file);
    }
    type_clear(LIST_OF(&type_file_info), &all);
    vec_sort(out, compare_numbers);
    return 0;
}

/* A file that was rotated away since it was listed leaves the cursor as it was. */
static int enter_log_file(struct file_cursor *cursor, uint64_t number, int64_t position, struct error *err)
{
    AUTO(free_text) char *file = text_format(LOG_DIRECTORY "/%s.%" PRIu64, cursor->range.log, number);
    int fd = allocation_file_open(cursor->range.directory, file, err);
    if (fd < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    close_fd(&cursor->fd);
    cursor->fd = fd;
    cursor->number = number;
    cursor->position = position;
    text_replace(&cursor->file, TAKE(file));
    return 0;
}

static int open_log(struct file_cursor *cursor, struct error *err)
{
    const struct file_range *range = &cursor->range;
    AUTO(free_vec) struct log_files files = {0};
    if (list_log(range, &files, err) < 0)
        return -1;
    if (!files.len)
        return 0;
    /* This is what `alloc logs -f` asks for, and it expects the whole of the latest file. */
    if (range->from_end && range->offset == 0)
        return enter_log_file(cursor, files.items[files.len - 1].number, 0, err);

    int64_t size = 0;
    vec_each (file, &files)
        size += file->size;
    int64_t skip = range->from_end ? MAX(size - range->offset, 0) : MIN(range->offset, size);
    size_t at = 0;
    for (; at + 1 < files.len && skip >= files.items[at].size; at++)
        skip -= files.items[at].size;
    return enter_log_file(cursor, files.items[at].number, skip, err);
}

static int open_file(struct file_cursor *cursor, struct error *err)
{
    const struct file_range *range = &cursor->range;
    cursor->fd = allocation_file_open(range->directory, range->path, err);
    if (cursor->fd < 0)
        return -1;
    int64_t size = lseek(cursor->fd, 0, SEEK_END);
    cursor->position = range->from_end ? MAX(size - range->offset, 0) : MIN(range->offset, size);
    cursor->file = text_dup(range->path);
    return 0;
}

/* Returns how many bytes it added. */
static ssize_t read_piece(struct file_cursor *cursor, struct buf *out, struct error *err)
{
    int64_t limit = cursor->range.limit;
    size_t wanted = limit > 0 ? (size_t)MIN(limit - cursor->total, PIECE_BYTES) : PIECE_BYTES;
    ssize_t got = pread(cursor->fd, buf_reserve(out, wanted), wanted, cursor->position);
    if (got < 0)
        return error_errno(err, "%s", cursor->file);
    buf_grow(out, (size_t)got);
    cursor->position += got;
    cursor->total += got;
    return got;
}

static ssize_t read_on_in_log(struct file_cursor *cursor, struct buf *out, struct error *err)
{
    AUTO(free_vec) struct log_files files = {0};
    if (list_log(&cursor->range, &files, err) < 0)
        return -1;
    /* Only a file that has a successor is known to be whole, so this one is read once more. */
    ssize_t got = read_piece(cursor, out, err);
    vec_each (file, &files)
        if (got == 0 && file->number > cursor->number)
            got = enter_log_file(cursor, file->number, 0, err) < 0 ? -1 : read_piece(cursor, out, err);
    return got;
}

static enum file_news news_at_end(struct file_cursor *cursor)
{
    struct stat status;
    if (cursor->range.log || fstat(cursor->fd, &status) < 0)
        return FILE_NOTHING_YET;
    if (status.st_nlink == 0)
        return FILE_DELETED;
    if (status.st_size >= cursor->position)
        return FILE_NOTHING_YET;
    cursor->position = 0;
    return FILE_TRUNCATED;
}

int file_cursor_read(struct file_cursor *cursor, struct buf *out, enum file_news *news, struct error *err)
{
    if (cursor->fd < 0 && (cursor->range.log ? open_log(cursor, err) : open_file(cursor, err)) < 0)
        return -1;
    if (cursor->fd < 0 || (cursor->range.limit > 0 && cursor->total >= cursor->range.limit)) {
        *news = cursor->fd < 0 ? FILE_NOTHING_YET : FILE_LIMIT_REACHED;
        return 0;
    }
    ssize_t got = read_piece(cursor, out, err);
    if (got == 0 && cursor->range.log)
        got = read_on_in_log(cursor, out, err);
    if (got < 0)
        return -1;
    *news = got > 0 ? FILE_DATA : news_at_end(cursor);
    return 0;
}

void file_cursor_clear(struct file_cursor *cursor)
{
    close_fd(&cursor->fd);
    free(cursor->file);
    free(cursor->range.directory);
    free(cursor->range.path);
    free(cursor->range.log);
}
