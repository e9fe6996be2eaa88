/* Help, written from the tables of commands. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

void help_for_command(const struct command *command, FILE *out);
/* `group` is the words so far, such as "job"; or "" for everything. */
void help_for_group(const char *group, FILE *out);

/* Adds the words that can follow `group`, sorted. */
void group_words(const char *group, struct strlist *words);
/* By name or alias, or NULL. */
const struct command *command_named(const char *name);
