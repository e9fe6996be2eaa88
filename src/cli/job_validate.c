/* `job validate`: what a server would say of a job file. */
#include "cli/client.h"
#include "cli/job_file.h"

#include <stdio.h>

static int run_validate(const struct invocation *invocation)
{
    AUTO(job_file_clear) struct job_file file = {0};
    if (job_file_read(invocation, &file) < 0 || job_file_validate(&file) < 0)
        return 1;
    puts("Job validation successful");
    return 0;
}

const struct command job_validate_commands[] = {
    {
        .name = "job validate",
        .alias = "validate",
        .operands = "FILE",
        .least = 1,
        .most = 1,
        .summary = "Check a job file",
        .details =
            "Reports every mistake with its place in the file, and anything that muster cannot run. It "
            "needs no agent. FILE may be \"-\" for standard input. Warnings leave the exit code at 0.",
        .example = "muster job validate -var image=web:2 web.nomad.hcl",
        .flags = {job_file_flags, client_flags},
        .run = run_validate,
    },
    {0},
};
