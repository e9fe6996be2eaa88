/* Task events, with the types, details and (where they are true) the words of Nomad's. */
#pragma once

#include "node/task_runner.h"

/* An event whose message is also its one detail. */
struct task_event *task_event_with(struct task_runner *task, const char *type, const char *detail,
                                   const char *message);
void task_event_fails_task(struct task_event *event);

void task_event_exited(struct task_runner *task, const struct run_exit *exit);
/* For each NOTE_ effect. */
void task_event_note(struct task_runner *task, const struct effect *note);
