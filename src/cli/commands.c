#include "cli/command.h"

#define COMMANDS(table) extern const struct command table[];
#include "cli/commands.def"
#undef COMMANDS

static const struct command *const tables[] = {
#define COMMANDS(table) table,
#include "cli/commands.def"
#undef COMMANDS
};

const struct command *command_at(size_t at)
{
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const struct command *command = tables[i]; command->name; command++)
            if (at-- == 0)
                return command;
    return NULL;
}
