/* Launches periodic jobs when they are due. */
#pragma once

#include "server/server.h"

struct launcher;

struct launcher *launcher_start(struct server *server);
void launcher_stop(struct launcher *launcher);

/* When the job would next launch after `now`; 0 for never, or if it is not on a schedule. Fails for a time
 * zone that this machine does not know. */
int job_next_launch(const struct job *job, nanos now, nanos *next, struct error *err);
