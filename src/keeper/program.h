/* From a task's `command` to the file that is executed. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Looks where Nomad does: in the task's local/, in its folder, and then on the PATH in `env`. A file
 * of the task's own, such as an artifact, is made executable. The caller frees the path. */
char *program_find(const char *command, const char *task_dir, const struct strlist *env, struct error *err);

/* Why execve refused a file, given errno. Returns -1. */
int program_explain(const char *path, struct error *err);

/* A vector that ends with NULL and borrows the list's strings. The caller frees it. */
char **program_vector(const struct strlist *list);
