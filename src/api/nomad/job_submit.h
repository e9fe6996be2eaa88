/* What the routes that change a job share. */
#pragma once

#include "api/nomad/writing.h"

/* Adds JobModifyIndex and Warnings. */
void answer_for_job(const struct writing *writing, struct json_writer *json);
/* Adds NextPeriodicLaunch, if the job has one. */
void write_next_launch(struct json_writer *json, const struct job *job);
/* 0 stands for the job's own. */
int check_eval_priority(int64_t priority, struct error *err);
