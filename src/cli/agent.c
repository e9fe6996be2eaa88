/* The commands that need no running agent: starting one, and naming this release. */
#include "cli/command.h"

#include <stdio.h>

static int run_version(UNUSED const struct invocation *invocation)
{
    puts("muster v" MUSTER_VERSION);
    return 0;
}

const struct command agent_commands[] = {
    {
        .name = "version",
        .summary = "Print muster's version",
        .example = "muster version",
        .run = run_version,
    },
    {0},
};
