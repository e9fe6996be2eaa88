/* Reads configuration files over one struct, and remembers where each setting came from. */
#pragma once

#include "agent/config.h"
#include "lang/hcl/body.h"

struct config_file {
    char *name;
    struct buf text;
    struct source source;
    struct hcl_body body;
};

struct config_files {
    VEC_OF(struct config_file *);
    bool some_are_unread; /* Then what is missing says nothing. */
};

/* `path` is a file or a directory. */
void config_files_read(struct config_files *files, const char *path, struct agent_config *config,
                       struct diagnostics *diagnostics);
void config_files_clear(struct config_files *files);

/* The place that gave a setting ("ports.http", "plugin:docker.config.endpoint") or a block its last word. If
 * no file did, the nearest block around it, or nowhere. */
struct span config_files_where(const struct config_files *files, const char *path);
/* Drops each quotation of a line that names a secret setting, since the report goes to a log. */
void config_files_hide_secrets(const struct config_files *files, struct diagnostics *diagnostics);
