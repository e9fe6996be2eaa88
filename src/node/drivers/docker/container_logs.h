/* Copies a container's output from the engine's log to the task's rotated files.
 *
 * After each write, a checkpoint records how far the log has been read and how long the files then
 * were. A restarted agent reads on from there, and skips as many bytes as the files have grown since. */
#pragma once

#include "base/rotated_log.h"

struct container_logs;

/* Takes `settings`. */
struct container_logs *container_logs_new(const char *run_key, struct log_settings *settings,
                                          const char *container_id, bool terminal);
/* For a container that is running. Harmless when it is being followed. */
void container_logs_follow(struct container_logs *logs);
/* For one that has exited: calls `done` from the loop when all its output is in the files. */
void container_logs_finish(struct container_logs *logs, void (*done)(void *context), void *context);
/* With `forget`, the checkpoint goes too. Accepts NULL. */
void container_logs_free(struct container_logs *logs, bool forget);

/* Removes the checkpoints of runs that no longer exist. */
void container_logs_prune(void);
