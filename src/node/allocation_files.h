/* Reads an allocation's files for the API. No path or link leads out of its directory, and
 * nothing in a task's `secrets` can be read. */
#pragma once

#include "base/error.h"
#include "base/fields.h"

struct file_info {
    char *name;
    bool is_directory;
    int64_t size;
    char *mode; /* "drwxr-xr-x" */
    nanos modified_at;
    char *content_type; /* Not in listings. */
};

struct file_infos {
    VEC_OF(struct file_info);
};

/* With the names of Nomad's API. */
extern const struct type type_file_info;

/* Both block. */
int allocation_file_stat(const char *directory, const char *path, struct file_info *out, struct error *err);
int allocation_file_list(const char *directory, const char *path, struct file_infos *out, struct error *err);
/* Returns a descriptor for reading a regular file. It blocks. */
int allocation_file_open(const char *directory, const char *path, struct error *err);
