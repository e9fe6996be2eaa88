/* A place in one of an allocation's files, or in a task's log, which is a row of numbered files that
 * grows at one end and loses files at the other. Everything here blocks. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define LOG_DIRECTORY "alloc/logs"

struct file_range {
    char *directory; /* The allocation's. */
    char *path;      /* A file's; or NULL, and then */
    char *log;       /* "web.stdout" */
    bool from_end;
    int64_t offset;
    int64_t limit; /* 0 or less for none. */
};

/* Start with `range` filled in, `fd` -1, and the rest zeroed. It owns the range's strings. */
struct file_cursor {
    struct file_range range;
    int fd;
    char *file;       /* The one that is open, from the allocation's directory. */
    uint64_t number;  /* Its number in the log. */
    int64_t position; /* In it, after what was last read. */
    int64_t total;
};

enum file_news {
    FILE_DATA,
    FILE_NOTHING_YET,
    FILE_TRUNCATED, /* Reading goes on from its start. */
    FILE_DELETED,
    FILE_LIMIT_REACHED,
};

/* Appends the next piece, if there is one. */
int file_cursor_read(struct file_cursor *cursor, struct buf *out, enum file_news *news, struct error *err);
void file_cursor_clear(struct file_cursor *cursor);
