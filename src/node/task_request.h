/* Turns a task, as the job declares it and the servers placed it, into a request to its driver. */
#pragma once

#include "node/task_runner.h"

/* NULL when the task cannot be run as it is declared, which no restart will change. */
struct run *task_request_start(struct task_runner *task, const struct run_observer *observer,
                               struct error *err);
struct run *task_request_recover(struct task_runner *task, const struct run_observer *observer);
