/* An allocation's directory, in Nomad's layout:
 *
 *     <id>/alloc/{data,logs,tmp}     shared by its tasks
 *     <id>/<task>/{local,secrets,tmp}
 *
 * Each job runs on a worker, may be repeated, and calls `done` on the loop, with NULL for success.
 * Tasks can write to all of it, so no link in it is ever followed. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct directory_job;
typedef void directory_done(void *context, const struct error *err);

/* With `previous`, an ended allocation's directory, its alloc/data and each of `tasks`' local move here. */
struct directory_job *directories_make_shared(const char *path, const char *previous,
                                              const struct strlist *tasks, directory_done *done,
                                              void *context);
/* With `secrets_in_memory`, and as root, `secrets` is a tmpfs. */
struct directory_job *directories_make_task(const char *path, const char *task, bool secrets_in_memory,
                                            directory_done *done, void *context);
/* Destroys every task's secrets. The rest stays for people to look at. */
struct directory_job *directories_retire(const char *path, directory_done *done, void *context);
struct directory_job *directories_remove(const char *path, directory_done *done, void *context);

/* `done` is not called, though the work may still be done. Accepts NULL. */
void directory_job_cancel(struct directory_job *job);
