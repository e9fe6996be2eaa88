#include "store/high_water.h"

#include "base/file.h"
#include "store/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file is part of the database's format, and has its version. */
enum {
    MARK_DIGITS = 20,
    SMALLEST_DATABASE_BYTES = 512
};

static uint64_t read_mark(const char *path)
{
    AUTO(buf_clear) struct buf text = {0};
    struct error err;
    if (file_read(path, MARK_DIGITS + 1, &text, &err) < 0)
        return err.kind == ERROR_NOT_FOUND ? 0 : 1;
    return MAX(strtoull(buf_text(&text), NULL, 10), 1U);
}

int high_water_open(struct high_water *mark, const char *database_path, struct error *err)
{
    *mark = (struct high_water){text_format("%s" HIGH_WATER_SUFFIX, database_path), .fd = -1};
    struct stat file;
    if (stat(database_path, &file) < 0) {
        if (errno == ENOENT)
            unlink(mark->path);
        return 0;
    }
    mark->found = read_mark(mark->path);
    if (mark->found && file.st_size < SMALLEST_DATABASE_BYTES)
        return error_of_kind(err, ERROR_INVALID, "the file is damaged (it was emptied). " DAMAGE_ADVICE);
    return 0;
}

int high_water_check(const struct high_water *mark, uint64_t index, struct error *err)
{
    if (index >= mark->found)
        return 0;
    return error_of_kind(
        err, ERROR_INVALID,
        "it has lost writes: it ends at index %" PRIu64 ", and had reached %" PRIu64
        ". Its \"-wal\" file was cut short or removed, or it is an older copy. Tasks run on. To "
        "go on from there, and have those that it does not know ended, remove \"%s\"",
        index, mark->found, mark->path);
}

void high_water_raise(struct high_water *mark, uint64_t index)
{
    if (!mark->path)
        return;
    if (mark->fd < 0)
        mark->fd = open(mark->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    char text[MARK_DIGITS + 2];
    snprintf(text, sizeof text, "%0*" PRIu64 "\n", MARK_DIGITS, index);
    if (mark->fd >= 0 && pwrite(mark->fd, text, MARK_DIGITS + 1, 0) < 0)
        close_fd(&mark->fd);
}

void high_water_close(struct high_water *mark)
{
    if (mark->path)
        close_fd(&mark->fd);
    text_set(&mark->path, NULL);
}
