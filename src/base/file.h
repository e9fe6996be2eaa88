/* Files and directories. Everything here blocks, and every error names the path. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

/* For AUTO on a descriptor, where -1 is none. */
void close_fd(int *fd);

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Both append to `out`, and refuse more than `max_bytes` with ERROR_TOO_LARGE. */
int file_read(const char *path, size_t max_bytes, struct buf *out, struct error *err);
int file_read_all(int fd, size_t max_bytes, struct buf *out, struct error *err);

int file_write_all(int fd, const void *data, size_t len, struct error *err);
/* After a crash, the path has all of its old content or all of the new. */
int file_replace(const char *path, const void *data, size_t len, mode_t mode, struct error *err);

/* Opens `path` below the directory; neither ".." nor a link can lead out of it. */
int file_open_beneath(int directory, const char *path, int flags, mode_t mode, struct error *err);

/* Makes the directory and any missing parents. */
int directory_make(const char *path, mode_t mode, struct error *err);
/* Adds the entries' names, sorted. */
int directory_list(const char *path, struct strlist *names, struct error *err);
/* Follows no link and enters no other file system. A missing path is no error. */
int directory_remove(const char *path, struct error *err);
