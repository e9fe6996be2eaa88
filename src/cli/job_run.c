/* `job run`. */
#include "cli/job_file.h"

static int run_job(const struct invocation *invocation)
{
    AUTO(job_file_clear) struct job_file file = {0};
    if (job_file_read(invocation, &file) < 0)
        return 1;
    if (!flag_is_on(invocation, "output"))
        return fail("this command cannot submit a job yet: pass -output, and PUT that to /v1/jobs");
    job_file_print(&file);
    return 0;
}

static const struct flag run_flags[] = {
    {"output", NULL, "Print the job as the API's JSON instead of submitting it. Needs no agent."},
    {0},
};

const struct command job_run_commands[] = {
    {
        .name = "job run",
        .alias = "run",
        .operands = "FILE",
        .least = 1,
        .most = 1,
        .summary = "Run a job, or update it",
        .example = "muster job run -output web.nomad.hcl",
        .flags = {run_flags, job_file_flags},
        .run = run_job,
    },
    {0},
};
