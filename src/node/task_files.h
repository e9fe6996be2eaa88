/* Files that the node puts in a task's directory, or reads there.
 *
 * A path lies under one branch of the allocation's directory (a task's, or the shared one), and is opened
 * beneath that branch, so that no link which a task has made leads to the host or to another task. */
#pragma once

#include "base/beneath.h"
#include "node/task_runner.h"

struct task_path {
    char *branch; /* Absolute. */
    char *rest;   /* Relative to it; empty for the branch itself. */
};

enum path_use {
    PATH_TO_WRITE,
    PATH_OF_SOURCE, /* `disable_file_sandbox` lets this and the next be anywhere on the host. */
    PATH_TO_READ,   /* Not in another task's branch. */
};

/* `path` is relative to the task's directory, or is absolute as the host or the task sees it. It has been
 * expanded. One that leads elsewhere is ERROR_INVALID. */
int task_path_resolve(const struct task_runner *task, const char *path, enum path_use use,
                      struct task_path *out, struct error *err);
void task_path_clear(struct task_path *path);

/* The task's `user`, or NULL if it names none or has an image, whose users the host does not know. */
const char *task_host_user(const struct task_runner *task);

/* Blocks. A missing file is ERROR_NOT_FOUND. */
int task_file_read_now(const struct task_path *path, size_t max_bytes, struct buf *out, struct error *err);

/* The same, and writing, on a worker. Arguments are copied. `done` runs on the loop, with a NULL `err` for
 * success, and may take what was read. */
struct task_file_job;
typedef void task_file_done(void *context, struct buf *content, const struct error *err);

struct task_file_job *task_file_read(const struct task_path *path, size_t max_bytes, task_file_done *done,
                                     void *context);
struct task_file_job *task_file_write(const struct task_path *path, const struct buf *content,
                                      struct file_ownership ownership, task_file_done *done, void *context);
/* For the task's `user` alone, if it names one of the host's; otherwise for whoever can reach it. */
struct task_file_job *task_file_write_private(const struct task_runner *task, const struct task_path *path,
                                              const struct buf *content, task_file_done *done, void *context);
/* `done` is not called, though the work may still be done. Accepts NULL. */
void task_file_cancel(struct task_file_job *job);
