/* Writing under a directory that someone untrusted can also write to: neither ".." nor a link leads out
 * of it. Everything here blocks. */
#pragma once

#include "base/file.h"

/* Drops "." and empty parts, and resolves ".." by its text alone. NULL if that leads above the start. */
char *path_normalize(const char *path);

/* Opens the directory at `path`, which may be empty, and makes whatever is missing of it. */
int beneath_make_directory(int root, const char *path, struct error *err);
/* The same for the directory that holds `path`. `*name` then points at the last part of `path`. */
int beneath_make_parent(int root, const char *path, const char **name, struct error *err);

struct file_ownership {
    mode_t mode;
    int64_t uid, gid; /* -1 leaves it ours. */
};

/* Readers see all of the old content or all of the new. `fill` writes that to the descriptor. */
int beneath_replace(int root, const char *path, struct file_ownership ownership,
                    int (*fill)(int fd, const void *context, struct error *err), const void *context,
                    struct error *err);
