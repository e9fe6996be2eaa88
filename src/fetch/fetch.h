/* muster-fetch gets one artifact. It works in a scratch directory, and touches the destination only once all
 * has been downloaded, verified and unpacked. Everything here blocks. */
#pragma once

#include "base/beneath.h"
#include "model/artifact_source.h"

/* Writes the body to `fd`, and prints progress. `max_bytes` may be 0. */
int fetch_http(const char *url, const struct strmap *headers, uint64_t max_bytes, int fd, struct error *err);
/* Checks the file against the source's `checksum`, if it has one. */
int fetch_verify(const struct artifact_source *source, const struct strmap *headers, int fd,
                 struct error *err);
/* Clones into `directory`, which must not exist. */
int fetch_git(const struct artifact_source *source, const char *directory, struct error *err);

/* Unpacks into an empty directory. A compressed stream becomes the file `stream_name`; for an archive with
 * entries, that is NULL. */
int fetch_unpack(int fd, const char *stream_name, int directory, const struct fetch_request *request,
                 struct error *err);

/* Moves what the directory holds to `destination` under `root`, over whatever is there. It first refuses a
 * link that leads out of the directory. */
int fetch_install_tree(const char *directory, int root, const char *destination, struct error *err);
int fetch_install_file(const char *file, int root, const char *destination, struct error *err);
