/* What the parts of job_validate share. */
#pragma once

#include "model/job.h"

/* Passed by pointer, and copied to go one level in. The last four are NULL outside such a block. */
struct validator {
    const struct job *job;
    const struct job_origin *origin;
    struct diagnostics *diagnostics;
    const struct task_group *group;
    const struct task *task;
    const struct service *service;
    const struct service_check *check;
};

/* `part` points at the member or the block at fault. The message follows the names of the blocks around. */
void validator_refuse(const struct validator *v, const void *part, const char *format, ...) PRINTF(3, 4);
void validator_warn(const struct validator *v, const void *part, const char *format, ...) PRINTF(3, 4);

/* `name` is what the file calls the member. */
void require_range(const struct validator *v, const int64_t *member, const char *name, int64_t min,
                   int64_t max);
void require_duration(const struct validator *v, const nanos *member, const char *name, nanos min);
void require_text(const struct validator *v, char *const *member, const char *name);
/* Also accepts "". `choices` ends with NULL. */
void require_choice(const struct validator *v, char *const *member, const char *name,
                    const char *const *choices);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Of the job, a group or a task: not empty, not too long, and fit for a log line. */
void require_name(const struct validator *v, char *const *member, const char *name);
/* In the validator's group. */
void require_task(const struct validator *v, char *const *member);

/* `; did you mean "x"?`, or nothing for NULL. */
struct hint {
    char text[96];
};
struct hint hint_for(const char *suggested);

/* Whether only the node will know what the text says. */
bool has_interpolation(const char *text);

void validate_placement(const struct validator *v, const struct constraints *constraints,
                        const struct affinities *affinities, const struct spreads *spreads);
void validate_restart(const struct validator *v, const struct restart_policy *restart);
/* These three take the validator's group. */
void validate_group_policies(const struct validator *v);
void validate_networks(const struct validator *v);
void validate_services(const struct validator *v);
/* The validator's task, and its service. */
void validate_task(const struct validator *v);
void validate_connect(const struct validator *v);
/* What muster cannot run, in all of the job. */
void validate_support(const struct validator *v);
