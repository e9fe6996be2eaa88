/* Where an artifact comes from, in go-getter's notation; and what the node asks of muster-fetch. */
#pragma once

#include "base/error.h"
#include "model/job_task.h"

struct artifact_source {
    bool is_git;
    char *url;          /* With the parameters that are the server's business. It may hold a password. */
    char *shown;        /* Without credentials or parameters: for events. */
    char *file_name;    /* The last part of its path, or the `filename` option. */
    char *subdirectory; /* What follows "//", or NULL. */
    char *archive;      /* "tar.gz", "zip", "gz" and so on; NULL when it is not to be unpacked. */
    char *checksum, *ref, *depth, *ssh_key; /* Each NULL when it is not given. */
};

/* Errors are ERROR_INVALID. The caller clears `out`, whatever the outcome. */
int artifact_source_parse(const struct task_artifact *artifact, struct artifact_source *out,
                          struct error *err);
void artifact_source_clear(struct artifact_source *source);
/* Whether that kind of archive holds named files, and not one compressed stream. */
bool artifact_archive_has_entries(const char *archive);

enum {
    FETCH_PROTOCOL_VERSION = 1
};

/* muster-fetch reads this as JSON from standard input. It prints a line to standard output now and then to
 * show progress, and on failure says why on standard error and exits with 1. A limit of 0 is none. */
struct fetch_request {
    int64_t version;
    struct task_artifact artifact; /* Expanded. Its `destination` is relative to `root`. */
    char *root;
    char *scratch; /* Its own to make and remove. No task can write there. */
    uint64_t max_download_bytes, max_unpacked_bytes;
    int64_t max_entries;
};

extern const struct type type_fetch_request;
