/* One stream of a task's output, in Nomad's layout: <alloc_dir>/alloc/logs/<task>.<stream>.N, where N
 * counts up from 0 and the oldest files are removed. A file ends at a line's end where it can.
 *
 * Tasks can write to that folder, so no link in it is followed and only regular files are written.
 * Everything here blocks. */
#pragma once

#include "base/error.h"

struct log_settings {
    char *alloc_dir, *task;
    bool disabled;
    int64_t max_files, max_file_bytes;
};

struct rotated_log {
    const struct log_settings *settings; /* Borrowed. */
    const char *stream;                  /* "stdout" or "stderr" */
    int64_t index, size;                 /* Of the newest file. */
    int64_t oldest;                      /* No file has a lower index. */
    int fd;                              /* -1 while it rests. */
};

/* `stream` is 0 for standard output and 1 for standard error. Touches no file. */
void rotated_log_init(struct rotated_log *log, const struct log_settings *settings, size_t stream);
/* Finds the newest file, or makes the first. The log then rests. */
int rotated_log_locate(struct rotated_log *log, struct error *err);
/* Leaves the newest file open. Old files stay until rotated_log_prune. */
int rotated_log_write(struct rotated_log *log, const char *data, size_t len, struct error *err);
/* Moves what waits in the pipe to an open file without reading it, up to where a line's end has to be
 * looked for. Returns how much; after 0, read and write instead. */
size_t rotated_log_splice(struct rotated_log *log, int pipe);
void rotated_log_prune(struct rotated_log *log);
/* Closes the file until the next write. */
void rotated_log_rest(struct rotated_log *log);
/* How much has been written since `index` and `size` had these values. */
int64_t rotated_log_bytes_since(const struct rotated_log *log, int64_t index, int64_t size);
