/* raw_exec, exec and muster-proxy: the drivers whose runs the keeper holds. */
#pragma once

#include "node/drivers/backend.h"

extern const struct driver process_driver;

void process_driver_open(void);
void process_driver_close(void);
void process_driver_end_unclaimed(void);

/* What the keeper is to run for the request. On failure the launch is still the caller's to clear. */
int process_launch_plan(const struct run_request *request, struct keeper_launch *launch, struct error *err);
/* Adds "NAME=value" for each variable. Accepts a NULL `env`. */
void environment_to_list(const struct strmap *env, struct strlist *list);

struct command *process_command_start(struct run *run, const struct command_request *request);
