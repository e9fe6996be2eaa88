/* Following a change until it has had its effect. */
#pragma once

#include "cli/client.h"

extern const struct flag monitor_flags[]; /* -detach, -verbose */

enum {
    EXIT_NOT_PLACED = 2
};

/* Each returns the command's exit code, or -1. */

/* The evaluation of a write's answer, and then its deployment; with -detach, only prints the ID. */
int follow_outcome(struct client *client, const struct value *answer);
int monitor_evaluation(struct client *client, const char *id);
/* 0 if it ends as successful. */
int monitor_deployment(struct client *client, const char *id);

/* A line of progress, after the time. `is_step` marks the start or the end of a stage. */
void say_progress(bool is_step, const char *format, ...) PRINTF(2, 3);
