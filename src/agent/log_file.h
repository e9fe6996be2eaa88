/* A copy of the agent's log in a file, which is rotated by size and age. */
#pragma once

#include "base/error.h"
#include "base/nanos.h"

struct log_file_config {
    char *path; /* A file, or a directory if it ends with a slash. Empty for none. */
    int64_t rotate_bytes;
    nanos rotate_duration;
    int64_t rotate_max_files; /* 0 keeps all of the older files, and less than 0 none. */
};

/* Call it once, before other threads log. The file stays open until the process ends. */
int log_file_open(const struct log_file_config *config, struct error *err);
